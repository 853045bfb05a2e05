package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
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

// Help gives examples.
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
		return printJSON(status)
	}
	return printStatus(os.Stdout, &status)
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
			holders = append(holders, fmt.Sprintf("%s (%s)", h.Service, formatHolder(h)))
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

func formatHolder(h cluster.HolderStatus) string {
	switch h.State {
	case "live":
		return formatLag(h.Lag)
	case "building":
		return "building, " + humanize.Comma(h.Backfilled) + " items read"
	}
	return h.State
}

func formatLag(lag cluster.Lag) string {
	return time.Duration(lag.LagSeconds * float64(time.Second)).Round(time.Millisecond).String()
}
