// Package auth checks that a request comes from the holder of an access key.
//
// Invariants:
//  1. A signature is accepted only if it covers the host, the operation, the body and a recent time.
//  2. Secrets are compared in constant time, and appear in no error.
package auth

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"os"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/ini.v1"
)

// The settings of a profile.
const (
	idSetting       = "aws_access_key_id"
	secretSetting   = "aws_secret_access_key"
	readOnlySetting = "millrace_read_only"
)

// cachedSigningKeys bounds the cache, which needs one entry for each key, region and day in use.
const cachedSigningKeys = 1024

// Keys is the set of access keys that may use a service.
type Keys struct {
	byID    map[string]key
	signing *lru.Cache[string, []byte] // by credential; only those that have signed a request
}

type key struct {
	secret   string
	readOnly bool
}

// Load reads a file in the AWS shared-credentials format. Each profile that has a key gives it
// access, for reading alone if the profile says `millrace_read_only = true`.
func Load(path string) (*Keys, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read credentials: %w", err)
	}
	keys, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("read credentials from %s: %w", path, err)
	}
	return keys, nil
}

func parse(text []byte) (*Keys, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, err
	}
	file, err := ini.LoadSources(ini.LoadOptions{
		InsensitiveKeys:          true,
		IgnoreContinuation:       true,
		SpaceBeforeInlineComment: true, // a secret may hold # or ;
		AllowNonUniqueSections:   true, // merging two profiles could drop a key or its restriction
	}, text)
	if err != nil {
		return nil, withoutSecrets(err, text)
	}
	keys := &Keys{byID: map[string]key{}}
	for _, profile := range file.Sections() {
		if err := keys.add(profile.KeysHash()); err != nil {
			return nil, fmt.Errorf("profile [%s]: %w", profile.Name(), err)
		}
	}
	if len(keys.byID) == 0 {
		return nil, fmt.Errorf("no profile has an %s", idSetting)
	}
	keys.signing, err = lru.New[string, []byte](cachedSigningKeys)
	return keys, err
}

// withoutSecrets replaces the line that the parser's error quotes with its number.
func withoutSecrets(err error, text []byte) error {
	cause, line, _ := strings.Cut(err.Error(), ": ")
	before, _, found := bytes.Cut(text, []byte(strings.TrimSpace(line)))
	if !found || line == "" {
		return errors.New("a quoted value is not closed")
	}
	return fmt.Errorf("line %d: %s", 1+bytes.Count(before, []byte("\n")), cause)
}

func (k *Keys) add(settings map[string]string) error {
	for name := range settings {
		if strings.HasPrefix(name, "millrace") && name != readOnlySetting {
			return fmt.Errorf("unknown setting %s; did you mean %s?", name, readOnlySetting)
		}
	}
	id, secret := settings[idSetting], settings[secretSetting]
	readOnly, restricted := settings[readOnlySetting]
	_, taken := k.byID[id]
	switch {
	case id == "" && secret == "" && !restricted:
		return nil
	case id == "":
		return fmt.Errorf("%s is missing", idSetting)
	case secret == "":
		return fmt.Errorf("%s is missing", secretSetting)
	case strings.ContainsAny(id, "/,: \t"):
		return fmt.Errorf("%s must not hold a slash, comma, colon or space", idSetting)
	case taken:
		return fmt.Errorf("another profile has the access key %s", id)
	case restricted && !strings.EqualFold(readOnly, "true") && !strings.EqualFold(readOnly, "false"):
		return fmt.Errorf("%s must be true or false, not %q", readOnlySetting, readOnly)
	}
	k.byID[id] = key{secret: secret, readOnly: strings.EqualFold(readOnly, "true")}
	return nil
}

// Has reports whether secret belongs to the access key id.
func (k *Keys) Has(id, secret string) bool {
	key, known := k.byID[id]
	want, got := sha256.Sum256([]byte(key.secret)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1 && known
}
