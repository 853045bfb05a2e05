package api

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/millrace-db/millrace/internal/op"
)

// MaxBodyBytes is DynamoDB's limit on a request. It applies before and after decompression.
const MaxBodyBytes = 16 << 20

// Limits on reading a refused body only to throw it away.
const (
	maxDiscardBytes = 16 * MaxBodyBytes
	discardTimeout  = 10 * time.Second
)

var errTooLarge = &Exception{"RequestEntityTooLargeException", fmt.Sprintf("Request size exceeded %d bytes", MaxBodyBytes)}

// readBody fills Body with the request's body as sent.
func (x *exchange) readBody() (err error) {
	stream, size := x.http.RequestBodyStream(), x.Header.ContentLength()
	if stream == nil {
		return nil
	}
	if size < 0 { // chunked
		x.allowTimeFor(MaxBodyBytes)
		x.Body, err = x.readAll(x.Body, stream)
		return asUnreadable(err, unreadable)
	}
	if size > MaxBodyBytes {
		return errTooLarge
	}
	if err := x.reserve(size); err != nil {
		return err
	}
	x.allowTimeFor(size)
	x.Body = slices.Grow(x.Body, size)[:size]
	_, err = io.ReadFull(stream, x.Body)
	return asUnreadable(err, unreadable)
}

func (x *exchange) allowTimeFor(size int) {
	if size > slowestRate {
		_ = x.http.SetReadDeadline(transferDeadline(size)) // if it fails, so does the read
	}
}

// readAll reads a body of unknown size into dst, reserving memory before it grows.
func (x *exchange) readAll(dst []byte, r io.Reader) ([]byte, error) {
	for room := 4 << 10; ; room *= 2 {
		room = min(room, MaxBodyBytes+1)
		if err := x.reserve(room); err != nil {
			return nil, err
		}
		for dst = slices.Grow(dst, room-len(dst)); len(dst) < room; {
			n, err := r.Read(dst[len(dst):room])
			dst = dst[:len(dst)+n]
			switch {
			case len(dst) > MaxBodyBytes:
				return nil, errTooLarge
			case errors.Is(err, io.EOF):
				return dst, nil
			case err != nil:
				return nil, err
			}
		}
	}
}

// decodeBody undoes the request's Content-Encoding.
func (x *exchange) decodeBody() error {
	encoding := x.Header.ContentEncoding()
	if len(encoding) == 0 || bytes.EqualFold(encoding, []byte("identity")) {
		return nil
	}
	if !bytes.EqualFold(encoding, []byte("gzip")) {
		return &Exception{"SerializationException", fmt.Sprintf("Content-Encoding %.40q is not supported; use gzip", encoding)}
	}
	x.Body, x.spare = x.spare, x.Body
	inflater, err := gzip.NewReader(bytes.NewReader(x.spare))
	if err == nil {
		x.Body, err = x.readAll(x.Body, inflater)
	}
	return asUnreadable(err, func(err error) error {
		return &Exception{"SerializationException", "The request's body is not valid gzip: " + err.Error()}
	})
}

// asUnreadable describes a reader's failure, and leaves the server's own refusals as they are.
func asUnreadable(err error, describe func(error) error) error {
	if err == nil || errors.Is(err, errTooLarge) || op.Is(err, op.Overloaded) {
		return err
	}
	return describe(err)
}

// discardBody reads what is left of a refused request. Most clients send all of it before they
// look for an answer, and would see a reset connection instead of the refusal.
func (x *exchange) discardBody() {
	stream := x.http.RequestBodyStream()
	if stream == nil {
		return
	}
	x.server.budget.release(x.held)
	x.held, x.Body, x.spare = 0, nil, nil
	_ = x.http.SetReadDeadline(time.Now().Add(discardTimeout)) // if it fails, so does the read
	if _, err := io.CopyN(io.Discard, stream, maxDiscardBytes); !errors.Is(err, io.EOF) {
		x.http.SetConnectionClose()
	}
}
