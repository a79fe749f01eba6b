package server

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics have no label that a caller chooses, so their number is bounded.
type metrics struct {
	handler  http.Handler
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	verdicts *prometheus.CounterVec
	cards    prometheus.Gauge
	reloads  *prometheus.CounterVec
	stale    prometheus.Gauge
}

func newMetrics(q *queue) *metrics {
	m := &metrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "wapgate_http_requests_total", Help: "Requests answered."}, []string{"route", "status"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "wapgate_http_request_duration_seconds", Help: "Time to answer a request.",
			Buckets: prometheus.ExponentialBuckets(0.01, 3, 11)}, []string{"route"}),
		verdicts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "wapgate_outcomes_total", Help: "Audits, publishes and rollbacks, by verdict or error code."}, []string{"action", "outcome"}),
		cards: prometheus.NewGauge(prometheus.GaugeOpts{Name: "wapgate_cards_pending", Help: "Cards in the outbox."}),
		reloads: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "wapgate_config_reloads_total", Help: "Reloads of the config, as ok or failed."}, []string{"outcome"}),
		stale: prometheus.NewGauge(prometheus.GaugeOpts{Name: "wapgate_config_stale", Help: "1 while the files are refused, and an older config is served."}),
	}
	// A counter that first appears at 1 shows no increase.
	m.reloads.WithLabelValues("ok")
	m.reloads.WithLabelValues("failed")
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.requests, m.seconds, m.verdicts, m.cards, m.reloads, m.stale,
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "wapgate_jobs_running", Help: "Jobs that have a worker."},
			func() float64 { return float64(len(q.workers)) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "wapgate_jobs_waiting", Help: "Jobs that wait for a worker."},
			func() float64 { return float64(max(len(q.places)-len(q.workers), 0)) }),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return m
}

// exchange is what the log keeps of one request.
type exchange struct {
	http.ResponseWriter
	status int
	actor  string
}

func (x *exchange) WriteHeader(status int) {
	x.status = cmp.Or(x.status, status)
	x.ResponseWriter.WriteHeader(status)
}

func (x *exchange) Write(p []byte) (int, error) {
	x.status = cmp.Or(x.status, http.StatusOK)
	return x.ResponseWriter.Write(p)
}

// Unwrap lets http.ResponseController flush and set deadlines.
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

type exchangeKey struct{}

func noteCaller(r *http.Request, c caller) {
	if x, ok := r.Context().Value(exchangeKey{}).(*exchange); ok {
		x.actor = c.name
	}
}

// observe logs and counts each request by its route. Paths, queries and headers
// stay out of the log, since a caller may have put a secret in any of them.
func (s *generation) observe(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start, x := time.Now(), &exchange{ResponseWriter: w}
		r = r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x))
		next.ServeHTTP(x, r)

		route, status, took := cmp.Or(r.Pattern, "none"), cmp.Or(x.status, http.StatusOK), time.Since(start)
		s.metrics.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
		s.metrics.seconds.WithLabelValues(route).Observe(took.Seconds())
		if quiet := route == "GET /healthz" || route == "GET /metrics" || route == "GET /assets/{file}"; !quiet || status >= 400 {
			s.log.Info("request", "route", route, "status", status, "actor", x.actor, "from", hostOf(r.RemoteAddr), "ms", took.Milliseconds())
		}
	})
}
