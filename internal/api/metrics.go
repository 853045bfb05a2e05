package api

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"
)

// result is how a request ended, as far as metrics care.
type result int

const (
	succeeded result = iota
	refused          // the caller's fault, or a failed condition
	throttled
	failed // the server's fault
)

var resultNames = [...]string{succeeded: "ok", refused: "refused", throttled: "throttled", failed: "failed"}

type meters struct {
	requests *prometheus.CounterVec
	latency  *prometheus.HistogramVec
}

func newMeters(registry *prometheus.Registry) meters {
	factory := promauto.With(registry)
	return meters{
		requests: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "millrace_requests_total",
			Help: "Requests answered, by operation and result.",
		}, []string{"operation", "result"}),
		latency: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "millrace_request_duration_seconds",
			Help:    "Time from a request's headers to its finished reply.",
			Buckets: []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5},
		}, []string{"operation"}),
	}
}

// meter is one operation's series. They are all made at the start, so no request can add one.
type meter struct {
	requests [len(resultNames)]prometheus.Counter
	latency  prometheus.Observer
}

func (m meters) of(operation string) *meter {
	one := &meter{latency: m.latency.WithLabelValues(operation)}
	for result, name := range resultNames {
		one.requests[result] = m.requests.WithLabelValues(operation, name)
	}
	return one
}

func (m *meter) observe(result result, took time.Duration) {
	m.requests[result].Inc()
	m.latency.Observe(took.Seconds())
}

func scraper(registry *prometheus.Registry) fasthttp.RequestHandler {
	return fasthttpadaptor.NewFastHTTPHandler(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
}
