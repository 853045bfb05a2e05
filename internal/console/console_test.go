package console

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"
)

func request(method, path, tag string) *fasthttp.Response {
	var http fasthttp.RequestCtx
	http.Request.Header.SetMethod(method)
	http.Request.SetRequestURI(path)
	http.Request.Header.Set(fasthttp.HeaderIfNoneMatch, tag)
	serveFile(&http)
	return &http.Response
}

func TestEveryFileHasItsTypeAndThePolicy(t *testing.T) {
	require.NoError(t, fs.WalkDir(web, "web", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		path := root + strings.TrimPrefix(name, "web")
		reply := request("GET", path, "")
		require.Equal(t, fasthttp.StatusOK, reply.StatusCode(), path)
		require.Regexp(t, "html|css|javascript|svg", string(reply.Header.ContentType()), path)
		require.Equal(t, policy, string(reply.Header.Peek(fasthttp.HeaderContentSecurityPolicy)), path)
		require.Equal(t, fasthttp.StatusNotModified, request("GET", path, string(reply.Header.Peek(fasthttp.HeaderETag))).StatusCode(), path)
		return nil
	}))
}

func TestNothingElseIsServed(t *testing.T) {
	for _, path := range []string{"x", "/lib", "/missing.js", "/../console.go", "/%2e%2e/console.go"} {
		require.Equal(t, fasthttp.StatusNotFound, request("GET", root+path, "").StatusCode(), path)
	}
	require.Equal(t, fasthttp.StatusMethodNotAllowed, request("POST", root, "").StatusCode())
}
