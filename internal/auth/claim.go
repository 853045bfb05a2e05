package auth

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	algorithm  = "AWS4-HMAC-SHA256"
	service    = "dynamodb"
	terminator = "aws4_request"
	dayLayout  = "20060102"
	timeLayout = "20060102T150405Z"

	maxSkew     = 15 * time.Minute
	maxLifetime = 7 * 24 * time.Hour // of a presigned URL
)

// Refusal is a failure to authenticate, under the name that DynamoDB gives it.
type Refusal struct{ Name, Message string }

func (r *Refusal) Error() string { return r.Message }

func incomplete(format string, args ...any) error {
	return &Refusal{"IncompleteSignatureException", fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error {
	return &Refusal{"InvalidSignatureException", fmt.Sprintf(format, args...)}
}

// Claim is a request's signature, well formed, timely and naming a known key, but not yet verified.
type Claim struct {
	keys       *Keys
	key        key
	credential string // id/day/region/service/terminator
	headers    string // the names of those signed, joined by semicolons
	signature  string
	signed     time.Time
	lifetime   time.Duration
	presigned  bool
}

// Region returns the region that a request is signed for, or nothing. It verifies nothing.
func Region(request *fasthttp.Request) []byte {
	credential := request.Header.PeekCanonical([]byte(fasthttp.HeaderAuthorization))
	if credential == nil {
		credential = request.URI().QueryArgs().Peek("X-Amz-Credential")
	}
	_, scope, _ := bytes.Cut(credential, []byte("/"))
	_, scope, _ = bytes.Cut(scope, []byte("/"))
	region, _, _ := bytes.Cut(scope, []byte("/"))
	return region
}

// Claim checks all that can be checked without the body, so that a stranger's is never held.
func (k *Keys) Claim(request *fasthttp.Request, now time.Time) (Claim, error) {
	c := Claim{keys: k, lifetime: maxSkew}
	var err error
	switch {
	case len(request.Header.Peek(fasthttp.HeaderAuthorization)) > 0:
		err = c.readHeader(&request.Header)
	case request.URI().QueryArgs().Has("X-Amz-Algorithm"):
		err = c.readQuery(request.URI().QueryArgs())
	default:
		err = &Refusal{"MissingAuthenticationTokenException", "Request is missing Authentication Token"}
	}
	if err == nil {
		err = c.checkCredential()
	}
	if err == nil {
		err = c.checkCoverage(&request.Header)
	}
	if err == nil {
		err = c.checkTime(now.UTC())
	}
	return c, err
}

func (c *Claim) readHeader(header *fasthttp.RequestHeader) error {
	parameters, ok := strings.CutPrefix(string(header.Peek(fasthttp.HeaderAuthorization)), algorithm+" ")
	if !ok {
		return incomplete("Authorization header requires the algorithm '%s'.", algorithm)
	}
	for parameter := range strings.FieldsFuncSeq(parameters, func(r rune) bool { return r == ',' || r == ' ' }) {
		switch name, value, _ := strings.Cut(parameter, "="); name {
		case "Credential":
			c.credential = value
		case "SignedHeaders":
			c.headers = value
		case "Signature":
			c.signature = value
		}
	}
	if name := c.missing(); name != "" {
		return incomplete("Authorization header requires '%s' parameter.", name)
	}
	if stamp := header.Peek("X-Amz-Date"); stamp != nil {
		return c.readTime(stamp)
	}
	stamp := header.Peek(fasthttp.HeaderDate)
	if stamp == nil {
		return incomplete("Authorization header requires existence of either a 'X-Amz-Date' or a 'Date' header.")
	}
	if date, err := fasthttp.ParseHTTPDate(stamp); err == nil {
		c.signed = date.UTC()
		return nil
	}
	return c.readTime(stamp)
}

func (c *Claim) readQuery(query *fasthttp.Args) error {
	if string(query.Peek("X-Amz-Algorithm")) != algorithm {
		return incomplete("AWS query-string parameters require the algorithm '%s'.", algorithm)
	}
	c.presigned = true
	c.credential = string(query.Peek("X-Amz-Credential"))
	c.headers = string(query.Peek("X-Amz-SignedHeaders"))
	c.signature = string(query.Peek("X-Amz-Signature"))
	if name := c.missing(); name != "" {
		return incomplete("AWS query-string parameters must include 'X-Amz-%s'.", name)
	}
	if expires := query.Peek("X-Amz-Expires"); expires != nil {
		seconds, err := strconv.ParseUint(string(expires), 10, 32)
		if c.lifetime = time.Duration(seconds) * time.Second; err != nil || c.lifetime > maxLifetime {
			return incomplete("X-Amz-Expires must be a number of seconds, at most %.0f.", maxLifetime.Seconds())
		}
	}
	return c.readTime(query.Peek("X-Amz-Date"))
}

func (c *Claim) missing() string {
	switch {
	case c.credential == "":
		return "Credential"
	case c.signature == "":
		return "Signature"
	case c.headers == "":
		return "SignedHeaders"
	}
	return ""
}

func (c *Claim) readTime(stamp []byte) (err error) {
	if c.signed, err = time.Parse(timeLayout, string(stamp)); err != nil {
		return incomplete("Date must be in ISO-8601 'basic format'. Got '%s'.", stamp)
	}
	return nil
}

func (c *Claim) checkCredential() error {
	parts := strings.Split(c.credential, "/")
	if len(parts) != 5 {
		return incomplete("Credential must have exactly 5 slash-delimited elements, e.g. keyid/date/region/service/term, got '%s'", c.credential)
	}
	var known bool
	switch c.key, known = c.keys.byID[parts[0]]; {
	case !known:
		return &Refusal{"UnrecognizedClientException", "The security token included in the request is invalid."}
	case parts[1] != c.signed.Format(dayLayout):
		return invalid("Date in Credential scope does not match YYYYMMDD from ISO-8601 version of date from HTTP: '%s' != '%s'.", parts[1], c.signed.Format(dayLayout))
	case parts[3] != service:
		return invalid("Credential should be scoped to correct service: '%s'.", service)
	case parts[4] != terminator:
		return invalid("Credential should be scoped with a valid terminator: '%s', not '%s'.", terminator, parts[4])
	}
	return nil
}

// checkCoverage makes sure that the signature cannot be replayed elsewhere or as another
// operation: DescribeTable and DeleteTable have the same body.
func (c *Claim) checkCoverage(header *fasthttp.RequestHeader) error {
	names := strings.Split(c.headers, ";")
	switch {
	case !slices.Contains(names, "host"):
		return incomplete("'Host' or ':authority' must be a 'SignedHeader' in the AWS Authorization.")
	case !slices.Contains(names, "x-amz-target") && header.Peek("X-Amz-Target") != nil:
		return incomplete("'X-Amz-Target' must be a 'SignedHeader' in the AWS Authorization.")
	}
	for i := 1; i < len(names); i++ {
		if names[i-1] >= names[i] {
			return incomplete("SignedHeaders must name each header once, in order.")
		}
	}
	return nil
}

func (c *Claim) checkTime(now time.Time) error {
	if earliest := now.Add(-c.lifetime); c.signed.Before(earliest) {
		return invalid("Signature expired: %s is now earlier than %s (%s - %.0f min.)",
			c.signed.Format(timeLayout), earliest.Format(timeLayout), now.Format(timeLayout), c.lifetime.Minutes())
	}
	if latest := now.Add(maxSkew); c.signed.After(latest) {
		return invalid("Signature not yet current: %s is still later than %s (%s + %.0f min.)",
			c.signed.Format(timeLayout), latest.Format(timeLayout), now.Format(timeLayout), maxSkew.Minutes())
	}
	return nil
}
