package scheduling

import (
	"fmt"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/devices"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// dynamicResources keeps a pod where its resource claims have their devices, or can get some. For new nodes it keeps the offerings that
// could serve one such pod. How many they serve is left to the packer, whose nodes the allocator then checks (stage4_devices.go).
var dynamicResources = filter{
	usedBy: func(pod *cluster.Pod) bool { return len(pod.Shape.Claims) > 0 },
	fits: func(p *podInfo, node *constraints.NodeInfo) bool {
		if p.state.DeviceNeeds(p.Pod) == nil {
			return true
		}
		_, elsewhere := p.unmetClaimAffinity(node)
		return !elsewhere && p.takeDevices(node) == nil
	},
	refusal: func(p *podInfo, node *constraints.NodeInfo) *Refusal {
		if affinity, elsewhere := p.unmetClaimAffinity(node); elsewhere {
			return refuseClaimAffinity(affinity)
		}
		why := p.takeDevices(node)
		if why.Short {
			return refuse(RuleResourceClaim, "%s; the node has %d free", why.Message(), why.Free)
		}
		return refuse(RuleResourceClaim, "%s", why.Message())
	},
	offerings: func(q newNodeQuery, set *offerindex.Set) *offerindex.Set {
		if q.devices == nil {
			return set
		}
		return set.And(q.problem.index.Serving(q.devices.needs))
	},
	// It must run before the step for accelerators, which would blame a pod for not requesting what it claims.
	stage:   atLabels,
	explain: (*explainer).devices,
}

func (p *podInfo) unmetClaimAffinity(node *constraints.NodeInfo) (constraints.ClaimAffinity, bool) {
	return lo.Find(p.state.ClaimAffinities(p.Pod), func(affinity constraints.ClaimAffinity) bool {
		return !affinity.Selector.Matches(node.Node.Name, node.Labels)
	})
}

func (p *podInfo) takeDevices(node *constraints.NodeInfo) *cluster.DeviceRefusal {
	room := p.state.DeviceRoom(node)
	for _, other := range p.nominated {
		room = room.Occupy(p.state.DeviceNeeds(other))
	}
	_, refusal := room.Take(p.state.DeviceNeeds(p.Pod))
	return refusal
}

func refuseClaimAffinity(affinity constraints.ClaimAffinity) *Refusal {
	switch {
	case affinity.Node == "":
		return refuse(RuleResourceClaim, "its %s has devices that only a node with %s can use",
			affinity.Claim, lo.FirstOrEmpty(affinity.Selector))
	case affinity.Node[0] == '(': // No real node's name begins so.
		return refuse(RuleResourceClaim, "it shares its %s with the pods of a new node, and cannot be on that node too",
			affinity.Claim)
	default:
		return refuse(RuleResourceClaim, "its %s has its devices on node %s, so it can run only there", affinity.Claim, affinity.Node)
	}
}

// devices keeps the offerings whose devices could serve the pod.
func (e *explainer) devices() *Refusal {
	d, index := e.group.devices, e.problem.index
	if d == nil {
		return nil
	}
	for _, affinity := range d.affinities {
		if kept := e.narrow(e.left.And(index.Matching(affinity.Selector))); !kept {
			return refuseClaimAffinity(affinity)
		}
	}
	if kept := e.narrow(e.left.And(index.Serving(d.needs))); kept {
		return nil
	}
	nearest, why := index.NearestDevices(e.left, d.needs)
	hasDevices := lo.SomeBy(e.source.Offerings, func(o cluster.Offering) bool { return o.Devices != nil })
	// A NodeSource with devices is the one that the pod was meant for, so its reason must come before those of the others.
	if hasDevices {
		e.reached = atResources
	}
	if why.Short {
		e.lacking = 1 / float64(1+why.Free)
	}
	switch {
	case !why.Short:
		return refuse(RuleResourceClaim, "%s, on a type such as %s", why.Message(), nearest.Type.Name)
	case why.Free > 0:
		return refuse(RuleResourceClaim, "%s; the most that a type which %s allows has is %d (%s)",
			why.Message(), e.source.Name, why.Free, nearest.Type.Name)
	case hasDevices:
		return refuse(RuleResourceClaim, "%s; no type that %s allows is known to have any", why.Message(), e.source.Name)
	default:
		return refuse(RuleResourceClaim, "%s; no driver is known to publish devices on the types that %s allows%s",
			why.Message(), e.source.Name, e.absentGPUDriver())
	}
}

// absentGPUDriver names NVIDIA's DaemonSet if there is one, and a NodeSource whose nodes get no devices has such GPUs.
func (e *explainer) absentGPUDriver() string {
	daemon, found := lo.Find(e.problem.snapshot.Daemons, func(d *cluster.Daemon) bool { return d.DeviceDriver == devices.NVIDIADriver })
	if !found || !lo.SomeBy(e.source.Offerings, func(o cluster.Offering) bool { return o.Type.GPUManufacturer == "nvidia" }) {
		return ""
	}
	return fmt.Sprintf(", whose labels or taints would keep the DaemonSet %s/%s off", daemon.Shape.Namespace, daemon.Name)
}

// devicesInPlan blames what the plan's other pods have done with the pod's claims or with its node's devices.
func (e *explainer) devicesInPlan() *Refusal {
	q := e.queue
	if affinities := e.problem.state.ClaimAffinities(q.pods[0]); q.unassigned > 0 {
		if affinity, found := lo.Find(affinities, func(affinity constraints.ClaimAffinity) bool { return affinity.Node != "" }); found {
			return refuseClaimAffinity(affinity)
		}
	}
	if q.lacksDevices {
		return refuse(RuleResourceClaim, "the other pods of its new node leave its claims no devices, so it waits for the next plan")
	}
	return nil
}
