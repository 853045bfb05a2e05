package auth

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"
)

var errMismatch = invalid("The request signature we calculated does not match the signature you provided. " +
	"Check your AWS Secret Access Key and signing method. Consult the service documentation for details.")

// Verify checks the signature against the request and its body as sent, and says what the key may do.
func (c *Claim) Verify(request *fasthttp.Request, body []byte) (readOnly bool, err error) {
	_, scope, _ := strings.Cut(c.credential, "/")
	text := c.appendCanonical(make([]byte, 0, 1024), request, body)
	digest := sha256.Sum256(text)
	text = append(text[:0], algorithm+"\n"...)
	text = append(c.signed.AppendFormat(text, timeLayout), '\n')
	text = append(append(text, scope...), '\n')
	text = hex.AppendEncode(text, digest[:])

	signingKey, cached := c.keys.signing.Peek(c.credential)
	if !cached {
		signingKey = []byte("AWS4" + c.key.secret)
		for part := range strings.SplitSeq(scope, "/") {
			signingKey = sign(signingKey, []byte(part))
		}
	}
	if !hmac.Equal(hex.AppendEncode(text[:0], sign(signingKey, text)), []byte(c.signature)) {
		return false, errMismatch
	}
	if !cached {
		c.keys.signing.Add(c.credential, signingKey)
	}
	return c.key.readOnly, nil
}

func sign(key, text []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(text)
	return mac.Sum(nil)
}

// appendCanonical appends what Signature Version 4 calls the canonical request.
func (c *Claim) appendCanonical(dst []byte, request *fasthttp.Request, body []byte) []byte {
	dst = append(append(dst, request.Header.Method()...), '\n')
	// Every service but S3 escapes the path as sent once more.
	path := cmp.Or(string(request.URI().PathOriginal()), "/")
	for segment := range strings.SplitSeq(path, "/") {
		dst = append(append(dst, escape(segment)...), '/')
	}
	dst[len(dst)-1] = '\n'
	dst = append(c.appendQuery(dst, request.URI().QueryArgs()), '\n')
	for name := range strings.SplitSeq(c.headers, ";") {
		dst = append(append(dst, name...), ':')
		dst = append(appendValues(dst, request.Header.PeekAll(name)), '\n')
	}
	dst = append(append(append(dst, '\n'), c.headers...), '\n')
	digest := sha256.Sum256(body)
	return hex.AppendEncode(dst, digest[:])
}

func (c *Claim) appendQuery(dst []byte, query *fasthttp.Args) []byte {
	var pairs [][2]string
	for name, value := range query.All() {
		if !c.presigned || string(name) != "X-Amz-Signature" {
			pairs = append(pairs, [2]string{escape(string(name)), escape(string(value))})
		}
	}
	slices.SortFunc(pairs, func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })
	for i, pair := range pairs {
		if i > 0 {
			dst = append(dst, '&')
		}
		dst = append(dst, pair[0]+"="+pair[1]...)
	}
	return dst
}

// appendValues joins a header's values with commas, and turns each run of spaces into one.
func appendValues(dst []byte, values [][]byte) []byte {
	for i, value := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		for _, b := range bytes.TrimSpace(value) {
			if b != ' ' || dst[len(dst)-1] != ' ' {
				dst = append(dst, b)
			}
		}
	}
	return dst
}

func escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }
