package scheduling

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// While demand grows steadily, a node for just the few pods that are pending would soon be followed by another. Small nodes
// lose much of their size to overhead, and every pod waits for a boot. So the planned nodes are made larger.

// withRoomForGrowth repeats the best attempt with larger nodes, unless that would leave a pod out.
func withRoomForGrowth(p *problem, best *outcome) *outcome {
	grows := func(machine *Machine) bool {
		return lo.HasKey(p.snapshot.Growth, machine.Source.Name) && !lo.EveryBy(machine.Pods, onePerNode)
	}
	if !lo.SomeBy(best.machines, grows) {
		return best
	}
	params := best.params
	params.forGrowth = true
	if larger := attempt(p, params); larger != nil && larger.placesAsMany(best) && len(shortGangs(larger)) == 0 {
		return larger
	}
	return best
}

// onePerNode reports whether a pod keeps its own replicas off its node, so that more of them could not use a larger one.
func onePerNode(pod *cluster.Pod) bool {
	shape := pod.Shape
	repelsItself := func(term corev1.PodAffinityTerm) bool {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		return err == nil && term.TopologyKey == corev1.LabelHostname && selector.Matches(shape.Labels)
	}
	antiAffinity := lo.FromPtr(lo.FromPtr(shape.Affinity).PodAntiAffinity)
	return len(shape.HostPorts) > 0 || lo.SomeBy(antiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, repelsItself)
}

// enlarge shares out among the bins the room that their NodeSource's growth calls for, less what it has or gets anyway.
func enlarge(p *problem, bins []offerindex.PackedBin) {
	if p.index.ShortOfAddresses() {
		return
	}
	limitsLeft := p.index.Remaining()
	for source, indexes := range lo.GroupBy(lo.Range(len(bins)), func(i int) *cluster.NodeSource { return bins[i].Source() }) {
		growth := p.snapshot.Growth[source.Name]
		room := growth.Room()
		if room.MilliCPU == 0 {
			continue
		}
		share := 1 - p.planner.FreeRoom(source.Name, room)
		nodes := 0
		for _, i := range indexes {
			share -= float64(bins[i].Copies) * bins[i].InVCPUs() / cluster.InVCPUs(room.MilliCPU, room.Memory)
			nodes += bins[i].Copies
		}
		extra := cluster.Scaled(room, max(share, 0)/float64(nodes))
		for _, i := range indexes {
			bins[i].Enlarge(extra, growth.Total, limitsLeft)
		}
	}
}
