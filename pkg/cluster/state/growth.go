package state

import (
	"slices"
	"time"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

const (
	sampleInterval = 5 * time.Second
	// Growth is looked for over spans that double from the shortest to the longest.
	shortestSpan = 45 * time.Second
	longestSpan  = 128 * shortestSpan
	// A span is cut into parts, and its growth counts for at most unevenness times what its slowest part would add up to.
	parts      = 3
	unevenness = 1.5
)

// demandHistory remembers what each NodeSource's pods have requested. It is kept in memory only, so after a restart nodes are
// launched for the pending pods alone until growth shows again.
type demandHistory struct {
	sampled time.Time
	// samples has the oldest first, and gets a new one only when the requests have changed.
	samples map[string][]demandSample
	// growth is replaced, never changed, since snapshots share it.
	growth map[string]cluster.Growth
}

type demandSample struct {
	at               time.Time
	milliCPU, memory int64
}

// update takes a sample if one is due, and returns the growth of each NodeSource that has any.
func (h *demandHistory) update(nodes []*cluster.Node, now time.Time) map[string]cluster.Growth {
	if now.Sub(h.sampled) < sampleInterval {
		return h.growth
	}
	earlier := h.samples
	*h = demandHistory{sampled: now, samples: map[string][]demandSample{}, growth: map[string]cluster.Growth{}}
	for source, demand := range demandBySource(nodes) {
		samples := earlier[source]
		samples = samples[max(indexAt(samples, now.Add(-longestSpan)), 0):]
		if n := len(samples); n == 0 || samples[n-1].milliCPU != demand.MilliCPU || samples[n-1].memory != demand.Memory {
			samples = append(samples, demandSample{now, demand.MilliCPU, demand.Memory})
		}
		h.samples[source] = samples
		if growth, grows := growthOf(samples, now); grows {
			h.growth[source] = growth
		}
	}
	return h.growth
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

// growthOf returns the growth that calls for the most room. Requests must have risen in each part of a span, so
// one burst is no growth, however large it is, and growth ends soon after a peak.
func growthOf(samples []demandSample, now time.Time) (best cluster.Growth, grows bool) {
	size := func(r catalog.Resources) float64 { return cluster.InVCPUs(r.MilliCPU, r.Memory) }
	for span := shortestSpan; span <= longestSpan && indexAt(samples, now.Add(-span)) >= 0; span *= 2 {
		rise := func(from, to time.Duration) catalog.Resources {
			start, end := samples[indexAt(samples, now.Add(-from))], samples[indexAt(samples, now.Add(-to))]
			return catalog.Resources{MilliCPU: end.milliCPU - start.milliCPU, Memory: end.memory - start.memory}
		}
		whole := rise(span, 0)
		least := size(whole)
		for part := range time.Duration(parts) {
			least = min(least, parts*size(rise((part+1)*span/parts, part*span/parts)))
		}
		if least <= 0 || whole.MilliCPU <= 0 || whole.Memory <= 0 {
			continue
		}
		share := min(unevenness*least/size(whole), 1)
		added := catalog.Resources{MilliCPU: int64(share * float64(whole.MilliCPU)), Memory: int64(share * float64(whole.Memory))}
		if growth := (cluster.Growth{Added: added, Span: span}); size(growth.Room()) > size(best.Room()) {
			best, grows = growth, true
		}
	}
	return best, grows
}
