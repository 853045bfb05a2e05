package bench

import (
	"fmt"
	"io"
	"math"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// Report is the outcome of a run.
type Report struct {
	Seconds   float64   `json:"seconds"`
	Items     int       `json:"items"`
	ItemSize  int       `json:"item_size"`
	Keys      Keys      `json:"keys"`
	Interface Interface `json:"interface"`
	Results   []Result  `json:"results"`
}

// Result is the outcome of one workload on one endpoint.
type Result struct {
	Workload   string  `json:"workload"`
	Endpoint   string  `json:"endpoint"`
	Clients    int     `json:"clients"`
	Rate       float64 `json:"per_second,omitempty"`
	P50        float64 `json:"p50_ms,omitempty"`
	P99        float64 `json:"p99_ms,omitempty"`
	Ratio      float64 `json:"ratio,omitempty"`
	Against    string  `json:"against,omitempty"`     // what Ratio compares with
	TurnedAway int64   `json:"turned_away,omitempty"` // throttled or in conflict, and not in Rate
	Lacking    string  `json:"lacking,omitempty"`
	Failure    string  `json:"failure,omitempty"`
}

// WriteTable writes the report for a person to read.
func (r *Report) WriteTable(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(table, "%s items of %d bytes, %s keys, %s interface, %g s a workload\n\n",
		humanize.Comma(int64(r.Items)), r.ItemSize, r.Keys, r.Interface, r.Seconds)
	const line = "%s\t%7v\t%s\t%10s\t%8s\t%8s\t%s\n"
	_, _ = fmt.Fprintf(table, line, "WORKLOAD", "CLIENTS", "ENDPOINT", "PER SECOND", "P50 MS", "P99 MS", "RATIO")
	for _, result := range r.Results {
		rate := "-"
		if result.Rate > 0 {
			rate = humanize.Comma(int64(math.Round(result.Rate)))
		}
		if result.Rate > 0 && result.Rate < 10 {
			rate = fmt.Sprintf("%.2f", result.Rate)
		}
		_, _ = fmt.Fprintf(table, line, result.Workload, result.Clients, result.Endpoint, rate, latency(result.P50), latency(result.P99), result.remark())
	}
	return table.Flush() // which does all the writing
}

func latency(milliseconds float64) string {
	if milliseconds == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f", milliseconds)
}

func (r Result) remark() (text string) {
	switch {
	case r.Failure != "":
		return "FAILED: " + r.Failure
	case r.Lacking != "":
		return "not run: " + r.Lacking
	case r.Ratio > 0:
		text = fmt.Sprintf("%.2fx %s ", r.Ratio, r.Against)
	}
	if r.TurnedAway > 0 {
		text += fmt.Sprintf("(%s more throttled or in conflict)", humanize.Comma(r.TurnedAway))
	}
	return text
}
