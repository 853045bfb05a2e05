package cli

import (
	"fmt"
	"log/slog"
	"net/url"
	"os"

	"github.com/dustin/go-humanize"
)

// Size is a flag that counts bytes, such as 512MiB or 2GB.
type Size uint64

// UnmarshalText parses a size.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	*s = Size(bytes)
	return err
}

func checkHTTP(name string, address *url.URL) error {
	if address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return fmt.Errorf("%s must be a URL such as http://127.0.0.1:9000/", name)
	}
	return nil
}

// LogFlags is how a server reports on itself.
type LogFlags struct {
	LogFormat string     `default:"text" enum:"text,json" help:"Format of the records on standard error: text or json."`
	LogLevel  slog.Level `default:"info" help:"Least level to log: debug, info, warn or error."`
}

func (f *LogFlags) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: f.LogLevel}
	if f.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
