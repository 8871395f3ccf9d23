package metrics

import "github.com/prometheus/client_golang/prometheus"

// Sums is a gauge that adds up the values of one pass and then publishes them together. A scrape never sees a partial sum, and a
// deleted Provisioner leaves no series behind.
type Sums struct {
	vector          *prometheus.GaugeVec
	next, published map[series]float64
}

type series struct {
	values [2]string
	count  int
}

// Sums registers a gauge with at most two labels.
func (r *Registry) Sums(name, help string, labels ...string) *Sums {
	return &Sums{vector: r.Gauge(name, help, labels...)}
}

// Add counts a value towards the next Publish.
func (g *Sums) Add(value float64, labelValues ...string) {
	var s series
	s.count = copy(s.values[:], labelValues)
	if g.next == nil {
		g.next = map[series]float64{}
	}
	g.next[s] += value
}

// Publish replaces the gauge's series with those added since the last call.
func (g *Sums) Publish() {
	for s, value := range g.next {
		g.vector.WithLabelValues(s.values[:s.count]...).Set(value)
	}
	for s := range g.published {
		if _, current := g.next[s]; !current {
			g.vector.DeleteLabelValues(s.values[:s.count]...)
		}
	}
	g.published, g.next = g.next, nil
}
