package state

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

const (
	sampleInterval = 5 * time.Second
	// Growth is looked for over spans that double from the shortest to the longest.
	shortestSpan = 45 * time.Second
	longestSpan  = 256 * shortestSpan
	// A span is cut into parts, and its growth counts for at most unevenness times what its slowest part would add up to.
	parts      = 3
	unevenness = 1.5
	// The requests at each end of a part are the mean of some readings over half a part, or autoscalers' noise would hide a slow rise.
	readings = 8
)

// demandHistory remembers what each NodeSource's pods have requested. It is kept in memory only, so after a restart nodes are
// launched for the pending pods alone until growth shows again.
type demandHistory struct {
	sampled time.Time
	// samples has the oldest first, and gets a new one only when the requests have changed.
	samples map[string][]demandSample
	// growth and lastLaunch are replaced, never changed, since snapshots share them.
	growth     map[string]cluster.Growth
	lastLaunch map[string]time.Time
}

type demandSample struct {
	at               time.Time
	milliCPU, memory int64
}

// update takes a sample if one is due.
func (h *demandHistory) update(nodes []*cluster.Node, now time.Time) {
	if now.Sub(h.sampled) < sampleInterval {
		return
	}
	earlier := *h
	*h = demandHistory{
		sampled: now, samples: map[string][]demandSample{}, growth: map[string]cluster.Growth{}, lastLaunch: map[string]time.Time{},
	}
	for _, node := range nodes {
		if node.Machine != nil {
			h.lastLaunch[node.Source] = lo.Latest(h.lastLaunch[node.Source], earlier.lastLaunch[node.Source], node.LaunchedForPods())
		}
	}
	for source, demand := range demandBySource(nodes) {
		samples := earlier.samples[source]
		samples = samples[max(indexAt(samples, now.Add(-withReadings(longestSpan))), 0):]
		if n := len(samples); n == 0 || samples[n-1].milliCPU != demand.MilliCPU || samples[n-1].memory != demand.Memory {
			samples = append(samples, demandSample{now, demand.MilliCPU, demand.Memory})
		}
		h.samples[source] = samples
		if growth, grows := growthOf(samples, now); grows {
			growth.Total = demand
			h.growth[source] = growth
		}
	}
}

// demandBySource counts a pod from when a node is launched for it. A replacement's pods still count where they are.
func demandBySource(nodes []*cluster.Node) map[string]catalog.Resources {
	demand := map[string]catalog.Resources{}
	for _, node := range nodes {
		if !node.OwnsInstance() {
			continue
		}
		sum := demand[node.Source]
		if len(node.Machine.Spec.Replaces) == 0 {
			sum = sum.Add(node.ExpectedRequests())
		}
		for _, pod := range node.Pods {
			if pod.Moves() {
				sum.MilliCPU += pod.Shape.Requests.MilliCPU
				sum.Memory += pod.Shape.Requests.Memory
			}
		}
		demand[node.Source] = sum
	}
	return demand
}

// indexAt returns the index of the sample that held at a time, or -1 if that was before the first.
func indexAt(samples []demandSample, at time.Time) int {
	i, _ := slices.BinarySearchFunc(samples, at, func(s demandSample, at time.Time) int {
		if s.at.After(at) {
			return 1
		}
		return -1
	})
	return i - 1
}

// readingTime is the time over which a span's readings are taken.
func readingTime(span time.Duration) time.Duration { return span / parts / 2 }

// withReadings is how far back a span looks.
func withReadings(span time.Duration) time.Duration { return span + readingTime(span) }

// meanUntil returns the mean of the readings over a time that ends at another.
func meanUntil(samples []demandSample, end time.Time, over time.Duration) catalog.Resources {
	var milliCPU, memory int64
	for i := range time.Duration(readings) {
		sample := samples[indexAt(samples, end.Add(-over*i/readings))]
		milliCPU, memory = milliCPU+sample.milliCPU, memory+sample.memory
	}
	return catalog.Resources{MilliCPU: milliCPU / readings, Memory: memory / readings}
}

// growthOf returns the growth that calls for the most room. Requests must have risen in each part of a span, so
// one burst is no growth, however large it is, and growth ends soon after a peak.
func growthOf(samples []demandSample, now time.Time) (best cluster.Growth, grows bool) {
	size := func(r catalog.Resources) float64 { return cluster.InVCPUs(r.MilliCPU, r.Memory) }
	for span := shortestSpan; span <= longestSpan && indexAt(samples, now.Add(-withReadings(span))) >= 0; span *= 2 {
		rise := func(from, to time.Duration) catalog.Resources {
			return meanUntil(samples, now.Add(-to), readingTime(span)).Sub(meanUntil(samples, now.Add(-from), readingTime(span)))
		}
		whole := rise(span, 0)
		least := size(whole)
		for part := range time.Duration(parts) {
			least = min(least, parts*size(rise((part+1)*span/parts, part*span/parts)))
		}
		if least <= 0 || whole.MilliCPU <= 0 || whole.Memory <= 0 {
			continue
		}
		added := cluster.Scaled(whole, min(unevenness*least/size(whole), 1))
		if growth := (cluster.Growth{Added: added, Span: span}); size(growth.Room()) > size(best.Room()) {
			best, grows = growth, true
		}
	}
	return best, grows
}
