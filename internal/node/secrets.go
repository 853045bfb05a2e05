package node

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/millrace-db/millrace/internal/broker"
)

// Secret is a password, or the file that holds it.
type Secret struct{ Text, File string }

// Read returns the password, which is empty if none was given.
func (s Secret) Read() (string, error) {
	if s.File == "" {
		return s.Text, nil
	}
	if s.Text != "" {
		return "", fmt.Errorf("a password is given twice, once in %s", s.File)
	}
	text, err := os.ReadFile(s.File)
	if err != nil {
		return "", fmt.Errorf("read a password: %w", err)
	}
	password := strings.TrimSpace(string(text))
	if password == "" {
		return "", fmt.Errorf("%s holds no password", s.File)
	}
	return password, nil
}

// Login identifies a NATS user.
type Login struct {
	User      string
	Password  Secret
	CredsFile string
}

func (l Login) load(into *broker.Login) (err error) {
	into.User, into.CredsFile = l.User, l.CredsFile
	if into.Password, err = l.Password.Read(); err == nil && l.CredsFile != "" {
		_, err = os.Stat(l.CredsFile) // NATS opens it only on connecting, which is retried for ever
	}
	return err
}

// TLSFiles names a process's certificate, its key and the authorities that it trusts. All are optional.
type TLSFiles struct{ Cert, Key, CA string }

// Load returns the settings for listening, which are nil without a certificate, and for dialing.
func (f TLSFiles) Load() (listen, dial *tls.Config, err error) {
	dial = &tls.Config{MinVersion: tls.VersionTLS12}
	if f.CA != "" {
		authorities, err := os.ReadFile(f.CA)
		if err != nil {
			return nil, nil, fmt.Errorf("--tls-ca: %w", err)
		}
		if dial.RootCAs = x509.NewCertPool(); !dial.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, nil, errors.New("--tls-ca holds no PEM certificate")
		}
	}
	if f.Cert == "" {
		return nil, dial, nil
	}
	certificate, err := tls.LoadX509KeyPair(f.Cert, f.Key)
	if err != nil {
		return nil, nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	dial.Certificates = []tls.Certificate{certificate} // for a NATS that asks its clients for one
	return dial.Clone(), dial, nil
}
