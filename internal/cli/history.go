package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-db/millrace/internal/history"
)

// History is `millrace history`.
type History struct {
	Client
	Table string   `arg:"" help:"Table of the item."`
	Key   []string `arg:"" sep:"none" help:"Its partition key and any sort key (binary ones in base64), or the whole key in DynamoDB's JSON."`
	Since string   `placeholder:"TIME" help:"Only versions after this time, or within a duration such as 15m."`
	Limit int      `default:"100" help:"Versions to show, or 0 for all."`
	JSON  bool     `help:"Print a line of JSON for each version, with its whole images."`
}

// Help gives examples.
func (c *History) Help() string {
	return `Lists an item's versions, newest first, with what each changed. The table needs no stream.

Examples:

  millrace history orders customer-7 1042
  millrace history orders '{"customer":{"S":"customer-7"},"id":{"N":"1042"}}' --since 1h`
}

// Run prints the versions.
func (c *History) Run(ctx context.Context) error {
	query, err := c.query()
	if err != nil {
		return err
	}
	for shown := 0; ; {
		query.Set("limit", strconv.Itoa(history.MaxLimit))
		if c.Limit > 0 {
			query.Set("limit", strconv.Itoa(min(c.Limit-shown, history.MaxLimit)))
		}
		timeline, err := c.fetch(ctx, query)
		if err != nil {
			return err
		}
		more := timeline.Next != 0
		if c.Limit > 0 && shown+len(timeline.Versions) > c.Limit {
			timeline.Versions, more = timeline.Versions[:c.Limit-shown], true
		}
		for _, version := range timeline.Versions {
			if err := c.print(version); err != nil {
				return err
			}
		}
		if shown += len(timeline.Versions); !more || c.Limit > 0 && shown == c.Limit {
			c.conclude(timeline, shown, more)
			return nil
		}
		query.Set("cursor", strconv.FormatInt(timeline.Next, 10))
	}
}

func (c *History) query() (url.Values, error) {
	query := url.Values{"table": {c.Table}}
	switch {
	case c.Limit < 0:
		return nil, usageError("--limit cannot be negative")
	case len(c.Key) > 2:
		return nil, usageError("a key has at most two values; quote one that holds spaces")
	case len(c.Key) == 2:
		query["pk"], query["sk"] = c.Key[:1], c.Key[1:]
	case strings.HasPrefix(c.Key[0], "{"):
		query["key"] = c.Key
	default:
		query["pk"] = c.Key
	}
	if ago, err := time.ParseDuration(c.Since); err == nil {
		query.Set("since", history.Format(time.Now().Add(-ago.Abs())))
	} else if c.Since != "" {
		query.Set("since", c.Since)
	}
	return query, nil
}

func (c *History) fetch(ctx context.Context, query url.Values) (timeline history.Timeline, err error) {
	reply, err := c.Request(ctx, http.MethodGet, "history", query, nil)
	if err != nil {
		return timeline, err
	}
	defer reply.Close()
	err = json.NewDecoder(reply).Decode(&timeline)
	return timeline, err
}

func (c *History) print(version history.Version) error {
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(version)
	}
	var text strings.Builder
	text.WriteString(history.Format(version.Time) + "  " + version.Action)
	if version.Expired {
		text.WriteString(" by time to live")
	}
	for _, change := range version.Changes {
		path, before, after := printable(strings.Join(change.Path, ".")), showValue(change.Old), showValue(change.New)
		switch {
		case change.Old == nil:
			fmt.Fprintf(&text, "\n  + %s: %s", path, after)
		case change.New == nil:
			fmt.Fprintf(&text, "\n  - %s: %s", path, before)
		default:
			fmt.Fprintf(&text, "\n  ~ %s: %s -> %s", path, before, after)
		}
	}
	_, err := fmt.Println(text.String())
	return err
}

// showValue spells a value in DynamoDB's JSON for a person.
func showValue(value json.RawMessage) string {
	var scalar struct {
		S, N *string
		BOOL *bool
	}
	_ = json.Unmarshal(value, &scalar) // what is not a scalar is shown as it is
	switch {
	case scalar.S != nil:
		return strconv.Quote(*scalar.S)
	case scalar.N != nil:
		return *scalar.N
	case scalar.BOOL != nil:
		return strconv.FormatBool(*scalar.BOOL)
	}
	return printable(string(value))
}

// conclude says where the list ends, and why.
func (c *History) conclude(timeline history.Timeline, shown int, more bool) {
	out := os.Stdout
	if c.JSON {
		out = os.Stderr
	}
	if shown == 0 {
		fmt.Fprintln(out, "The item has no versions in this window.")
	} else if more {
		fmt.Fprintln(out, "There may be older versions: raise --limit.")
	}
	why := "when the table was made"
	if timeline.Trimmed {
		why = "and older changes are no longer kept"
	}
	fmt.Fprintf(out, "History begins at %s, %s.\n", history.Format(timeline.KeptSince), why)
}
