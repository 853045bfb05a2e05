package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/millrace-db/millrace/internal/cluster"
)

// Status shows who holds what.
type Status struct {
	Client
	JSON bool `help:"Print JSON, not tables."`
}

// Help is the command's long help.
func (*Status) Help() string {
	return `Any service answers for the whole database. Sizes and rates are estimates.

Examples:

  millrace status
  millrace status --json`
}

// Run prints the status.
func (c *Status) Run(ctx context.Context) error {
	var status cluster.Status
	if err := c.exchange(ctx, http.MethodGet, "status", nil, &status); err != nil {
		return err
	}
	if c.JSON {
		out := json.NewEncoder(os.Stdout)
		out.SetIndent("", "  ")
		return out.Encode(status)
	}
	return printStatus(os.Stdout, &status)
}

// exchange sends a request to /millrace/PATH as JSON, and reads the reply likewise.
func (c *Client) exchange(ctx context.Context, method, path string, request, reply any) (err error) {
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return err
		}
	}
	response, err := c.Request(ctx, method, path, nil, body)
	if err != nil {
		return err
	}
	defer response.Close()
	return json.NewDecoder(response).Decode(reply)
}

func printStatus(out io.Writer, status *cluster.Status) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(cells ...any) {
		texts := make([]string, len(cells))
		for i, cell := range cells {
			texts[i] = printable(cmp.Or(fmt.Sprint(cell), "-"))
		}
		fmt.Fprintln(w, strings.Join(texts, "\t"))
	}
	fmt.Fprintf(w, "Policy: %s\n\n", status.Policy)
	row("SERVICE", "ROLE", "URL", "WEIGHT", "STATE")
	for _, s := range status.Services {
		row(s.ID, s.Role, s.URL, s.Weight, cmp.Or(s.Fault, s.State))
	}
	fmt.Fprintln(w)
	row("PARTITION", "FROM", "STATE", "OWNER", "POSITION", "SIZE", "REQUESTS/S", "FOLLOWERS (LAG)")
	for _, p := range status.Partitions {
		var followers []string
		for _, r := range p.Replicas {
			if r.Service != p.Owner || r.Fault != "" {
				followers = append(followers, fmt.Sprintf("%s (%s)", r.Service, cmp.Or(r.Fault, formatLag(r.Lag))))
			}
		}
		row(p.ID, p.Start, p.State, p.Owner, p.Position, humanize.IBytes(p.Bytes), int(p.Rate), strings.Join(followers, ", "))
	}
	if len(status.IndexRanges) > 0 {
		fmt.Fprintln(w)
		row("INDEX RANGE", "TABLE", "INDEX", "FROM", "SIZE", "HOLDERS (LAG)")
	}
	for _, r := range status.IndexRanges {
		var holders []string
		for _, h := range r.Holders {
			state := map[string]string{"live": formatLag(h.Lag), "building": "building, " + humanize.Comma(h.Backfilled) + " items read"}
			holders = append(holders, fmt.Sprintf("%s (%s)", h.Service, cmp.Or(state[h.State], h.State)))
		}
		row(r.ID, r.Table, r.Index, r.Start, humanize.IBytes(r.Bytes), strings.Join(holders, ", "))
	}
	if len(status.HotKeys) > 0 {
		fmt.Fprintln(w)
		row("HOT KEY", "TABLE", "REQUESTS/S")
	}
	for _, key := range status.HotKeys {
		row(key.Key, key.Table, int(key.Rate))
	}
	return w.Flush()
}

func formatLag(lag cluster.Lag) string {
	return time.Duration(lag.LagSeconds * float64(time.Second)).Round(time.Millisecond).String()
}

// printable quotes text that could steer a terminal, as a user's key might.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
