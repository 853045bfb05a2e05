package api

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/millrace-db/millrace/internal/auth"
)

// Access says who may make a request when the server has keys.
type Access byte

// The kinds of access.
const (
	Reading Access = iota // any key
	Writing               // any key that is not read-only
	Open                  // anyone: the handler authenticates by itself, or has nothing to hide. It gets no body.
)

// ErrReadOnly refuses a write to a read-only key.
var ErrReadOnly = denied("This access key is read-only")

func denied(format string, args ...any) error {
	return &Exception{"AccessDeniedException", fmt.Sprintf(format, args...)}
}

// admit checks the caller and fills in the Call.
func (x *exchange) admit(access Access) error {
	signed := x.server.keys != nil && access != Open
	var claim auth.Claim
	var err error
	if signed {
		claim, err = x.server.keys.Claim(&x.http.Request, time.Now())
	} else if x.server.keys == nil {
		err = x.refuseWebPages()
	}
	if err == nil && access == Open {
		x.discardBody() // strangers get no share of the memory
		return nil
	} else if err == nil {
		err = x.readBody()
	}
	if err != nil {
		if e, ok := errors.AsType[*Exception](err); ok && brokenRequests[e.Name] {
			x.http.SetConnectionClose()
		} else {
			x.discardBody()
		}
		return err
	}
	if signed {
		if x.ReadOnly, err = claim.Verify(&x.http.Request, x.Body); err != nil {
			return err
		}
	}
	if access == Writing {
		if err := x.BeginWrite(); err != nil {
			return err
		}
	}
	x.noteRegion()
	return x.decodeBody()
}

// brokenRequests are the failures after which nothing more can be read from a connection.
var brokenRequests = map[string]bool{"RequestTimeoutException": true, "MalformedHttpRequestException": true}

const defaultRegion = "us-east-1"

var regionPattern = regexp.MustCompile(`^[\w-]{1,64}$`)

// noteRegion sets Region, which the exchange's last request has usually left right.
func (x *exchange) noteRegion() {
	switch region := auth.Region(&x.http.Request); {
	case len(region) > 0 && string(region) == x.Region:
	case regionPattern.Match(region):
		x.Region = string(region)
	default:
		x.Region = defaultRegion
	}
}

// refuseWebPages guards a server without keys. A page on another site betrays itself by Origin;
// one whose name has been rebound to this machine, by Host.
func (x *exchange) refuseWebPages() error {
	host := x.Header.Host()
	if string(host) != x.localHost {
		if !isLocal(string(host)) {
			return denied("Without credentials Millrace answers only to localhost and loopback addresses, not to the Host %.100q", host)
		}
		x.localHost = string(host)
	}
	if origin := x.Header.PeekCanonical([]byte(fasthttp.HeaderOrigin)); origin != nil {
		if _, originHost, _ := bytes.Cut(origin, []byte("://")); len(host) == 0 || !bytes.EqualFold(originHost, host) {
			return denied("Without credentials Millrace does not answer web pages from the Origin %.100q", origin)
		}
	}
	return nil
}

func isLocal(host string) bool {
	name := strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
	if address, err := netip.ParseAddr(name); err == nil {
		return address.IsLoopback() || address.IsUnspecified()
	}
	// No browser omits Host, and none asks DNS about names under localhost.
	return host == "" || name == "localhost" || strings.HasSuffix(name, ".localhost")
}

// hasPassword reports whether the request names a key by HTTP basic authentication, which is all
// that most metrics scrapers can do.
func (x *exchange) hasPassword() bool {
	encoded, ok := strings.CutPrefix(string(x.Header.Peek(fasthttp.HeaderAuthorization)), "Basic ")
	pair, err := base64.StdEncoding.DecodeString(encoded)
	id, secret, _ := strings.Cut(string(pair), ":")
	return ok && err == nil && x.server.keys.Has(id, secret)
}
