package cluster

import (
	"math"
	"time"

	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// Growth is a steady rise in what the pods of one NodeSource request.
type Growth struct {
	// Added is how far the requests have risen over the last Span. It has only CPU and memory.
	Added catalog.Resources
	Span  time.Duration
	// Total is what they have risen to.
	Total catalog.Resources
}

const (
	// nodeOverhead is what one more node wastes, in vCPUs: its reserved resources, its daemons, and a gap that no pod fits.
	nodeOverhead = 1.5
	// unusableGap is the part of that which is free room.
	unusableGap = 1
	// A node that is launched during growth is taken to run for lifeSpans times as long as that has lasted, and at least minLife.
	lifeSpans = 4
	minLife   = 10 * time.Minute
	// maxRoom is the most that is launched ahead of demand, as a multiple of the growth so far. It bounds the loss if that ends.
	maxRoom = 1.5
)

// GiBPerVCPU is how much memory costs as much as one vCPU, roughly, across EC2's families.
const GiBPerVCPU = 9

// InVCPUs adds CPU and memory up by what they cost, in vCPUs.
func InVCPUs(milliCPU, memory int64) float64 {
	return float64(milliCPU)/1000 + float64(memory)/(GiBPerVCPU<<30)
}

// Scaled returns a multiple of an amount's CPU and memory, and nothing of its other resources.
func Scaled(amount catalog.Resources, times float64) catalog.Resources {
	return catalog.Resources{MilliCPU: int64(times * float64(amount.MilliCPU)), Memory: int64(times * float64(amount.Memory))}
}

// TimesIn is how many times an amount of CPU and memory fits into some room.
func TimesIn(amount catalog.Resources, milliCPU, memory int64) float64 {
	return min(float64(milliCPU)/float64(max(amount.MilliCPU, 1)), float64(memory)/float64(max(amount.Memory, 1)))
}

// Room is how much to launch at a time while the growth lasts. Small nodes waste their overhead for as long as they run, and
// large ones stand partly idle until they fill. The economic order quantity makes the sum of the two least.
func (g Growth) Room() catalog.Resources {
	added := InVCPUs(g.Added.MilliCPU, g.Added.Memory)
	if added <= 0 {
		return catalog.Resources{}
	}
	life := max(minLife.Seconds(), lifeSpans*g.Span.Seconds())
	share := min(math.Sqrt(2*nodeOverhead*life*added/g.Span.Seconds())/added, maxRoom)
	return Scaled(g.Added, share)
}

// FreeRoom adds up the room of a NodeSource's nodes that pods of a certain mix of CPU and memory could use, as a multiple of
// that mix. It includes the nodes that are starting, and leaves out the gap that each node is bound to have.
func (s *Snapshot) FreeRoom(source string, mix catalog.Resources) (times float64) {
	gap := unusableGap / InVCPUs(mix.MilliCPU, mix.Memory)
	for node := range s.Machines() {
		if node.Source != source || !node.TakesPods() {
			continue
		}
		free := node.Free().Sub(node.ExpectedRequests())
		times += max(TimesIn(mix, free.MilliCPU, free.Memory)-gap, 0)
	}
	return times
}

// ExpectedRequests adds up the CPU and memory of the pods that a node keeps room for.
func (n *Node) ExpectedRequests() (sum catalog.Resources) {
	for _, expected := range n.ExpectedPods {
		if expected.Shape != nil {
			sum.MilliCPU += int64(expected.Count) * expected.Shape.Requests.MilliCPU
			sum.Memory += int64(expected.Count) * expected.Shape.Requests.Memory
		}
	}
	return sum
}

// LaunchedForPods returns when a node's Machine was created, and zero if that was to replace other nodes.
func (n *Node) LaunchedForPods() time.Time {
	if len(n.Machine.Spec.Replaces) > 0 {
		return time.Time{}
	}
	return n.Machine.CreationTimestamp.Time
}
