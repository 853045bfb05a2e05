// Package console is the web page at /millrace/console: plain ES modules and CSS, embedded as written.
//
// Invariants:
//  1. The page is an ordinary client. It has no way in but the API, and no rights but those of the
//     key that its user gives it, so its own files are open to anyone.
//  2. Data never becomes markup, and nothing is loaded from or sent to another origin. The policy
//     below has the browser enforce both.
package console

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/millrace-db/millrace/internal/api"
)

const root = "/millrace/console"

// Trusted Types with no policy make every use of innerHTML and its kin throw.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed web
var web embed.FS

// The system's own table is not used: where it is wrong, browsers refuse to run modules.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Routes serves the page.
func Routes() []api.Route {
	return []api.Route{
		{Prefix: root, Access: api.Open, Serve: serveFile},
		// Whether and how this is refused tells the page if it needs a login, and if its key is read-only.
		{Prefix: root + "/may-write", Access: api.Writing, Serve: func(http *fasthttp.RequestCtx) {
			http.Response.Header.Set(fasthttp.HeaderCacheControl, "no-store")
			http.SetStatusCode(fasthttp.StatusNoContent)
		}},
	}
}

func serveFile(http *fasthttp.RequestCtx) {
	if !http.IsGet() && !http.IsHead() {
		http.Error("The console takes GET", fasthttp.StatusMethodNotAllowed)
		http.Response.Header.Set(fasthttp.HeaderAllow, "GET, HEAD")
		return
	}
	name := strings.TrimPrefix(string(http.Path()), root)
	if name == "" || name == "/" {
		name = "/index.html"
	}
	content, err := fs.ReadFile(web, "web"+name)
	if err != nil {
		http.NotFound()
		return
	}
	tag := fmt.Sprintf(`"%x"`, sha256.Sum256(content))
	header := &http.Response.Header
	header.SetContentType(mediaTypes[path.Ext(name)])
	header.Set(fasthttp.HeaderContentSecurityPolicy, policy)
	header.Set(fasthttp.HeaderXContentTypeOptions, "nosniff")
	header.Set(fasthttp.HeaderReferrerPolicy, "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set(fasthttp.HeaderCacheControl, "no-cache") // an upgrade must not mix old modules with new
	header.Set(fasthttp.HeaderETag, tag)
	if string(http.Request.Header.Peek(fasthttp.HeaderIfNoneMatch)) == tag {
		http.SetStatusCode(fasthttp.StatusNotModified)
		return
	}
	http.SetBody(content)
}
