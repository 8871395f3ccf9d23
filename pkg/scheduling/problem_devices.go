package scheduling

import (
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/devices"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// groupDevices is what each pod of a group asks of a node's devices.
type groupDevices struct {
	// needs and affinities are those of the first pod.
	needs      *cluster.DeviceNeeds
	affinities []constraints.ClaimAffinity
	// own is what each pod takes. shared is what a node gives once, to all the pods that name a claim.
	own    *offerindex.DeviceDemand
	shared []sharedClaim
	// order is the group's place in the problem.
	order int
}

type sharedClaim struct {
	name   types.NamespacedName
	demand *offerindex.DeviceDemand
}

// demands returns own, and then the shared ones. d may be nil.
func (d *groupDevices) demands() []*offerindex.DeviceDemand {
	if d == nil {
		return nil
	}
	all := []*offerindex.DeviceDemand{d.own}
	for _, claim := range d.shared {
		all = append(all, claim.demand)
	}
	return all
}

// selectors returns what the affinities add to the pods' node rules. d may be nil.
func (d *groupDevices) selectors() []constraints.Selector {
	if d == nil {
		return nil
	}
	return lo.FilterMap(d.affinities, func(affinity constraints.ClaimAffinity, _ int) (constraints.Selector, bool) {
		return affinity.Selector, !affinity.Selector.Everywhere()
	})
}

func (g *group) sharesClaims() bool { return g.devices != nil && len(g.devices.shared) > 0 }

// claimTime is how long a pod's claims and their templates get to be created, before the pod is told what is missing.
const claimTime = 30 * time.Second

// waitsForClaim reports whether a pending pod has long had a broken claim. kube-scheduler does not try such a pod, so it never refuses it.
func (p *Planner) waitsForClaim(pod *cluster.Pod) bool {
	return len(pod.Shape.Claims) > 0 && p.snapshot.Now.Sub(pod.Created) >= claimTime && p.brokenClaim(pod) != ""
}

// brokenClaim says why no node's devices could serve a pod, or returns "".
func (p *Planner) brokenClaim(pod *cluster.Pod) string {
	if needs := p.state.DeviceNeeds(pod); needs != nil {
		return needs.Problem
	}
	return ""
}

// countClaimUsers fills in claimUsers.
func (p *problem) countClaimUsers(requests []podRequest) {
	p.claimUsers = map[types.NamespacedName]int{}
	for _, r := range requests {
		if len(r.pod.Shape.Claims) == 0 {
			continue
		}
		for _, claim := range p.state.DeviceNeeds(r.pod).Claims {
			if claim.Object != nil {
				p.claimUsers[claim.Name]++
			}
		}
	}
}

func (p *problem) isShared(claim cluster.PodClaim) bool { return p.claimUsers[claim.Name] > 1 }

// devicesKey is equal for pods whose claims place them alike, if they have the same Needs.
func (p *problem) devicesKey(pod *cluster.Pod) string {
	if len(pod.Shape.Claims) == 0 {
		return ""
	}
	needs := p.state.DeviceNeeds(pod)
	key := constraints.CacheKey(needs.Key())
	for _, claim := range needs.Claims {
		if key = key.Text(claim.Node); p.isShared(claim) {
			key = key.Text(claim.Name.Name)
		}
	}
	for _, affinity := range p.state.ClaimAffinities(pod) {
		key = key.Selectors(affinity.Selector)
	}
	return string(key)
}

// devicesOfPod returns nil for a pod that needs none.
func (p *problem) devicesOfPod(pod *cluster.Pod) *groupDevices {
	needs := p.state.DeviceNeeds(pod)
	if needs == nil {
		return nil
	}
	own, shared := needs.Split(p.isShared)
	d := &groupDevices{needs: needs, affinities: p.state.ClaimAffinities(pod), own: p.index.DeviceDemand(own)}
	for _, claim := range needs.Claims {
		if part := shared[claim.Name]; part != nil {
			d.shared = append(d.shared, sharedClaim{claim.Name, p.index.DeviceDemand(part)})
		}
	}
	return d
}

// withClaimedHardware adds to some requests one of each resource under which a device plugin would offer what some demands get.
func withClaimedHardware(requests catalog.Resources, demands []*offerindex.DeviceDemand) catalog.Resources {
	for _, demand := range demands {
		for _, driver := range demand.Drivers {
			for _, name := range devices.PluginResources(driver) {
				requests = requests.With(name, max(requests.Get(name), 1))
			}
		}
	}
	return requests
}

// measureDevices adds the groups' devices to their sizes, and to what the problem wants of accelerators.
func (p *problem) measureDevices() {
	for i, g := range p.groups {
		demands := g.devices.demands()
		g.wants, p.wants = withClaimedHardware(g.shape.Requests, demands), withClaimedHardware(p.wants, demands)
		for _, demand := range demands {
			g.devices.order = i
			p.space.AddDevices(g.size, demand, 1)
		}
	}
}

// sizeWithout returns a group's size, less those of its shared claims that a node has already.
func (p *problem) sizeWithout(g *group, has func(types.NamespacedName) bool) []int64 {
	if !g.sharesClaims() {
		return g.size
	}
	size := slices.Clone(g.size)
	for _, claim := range g.devices.shared {
		if has(claim.name) {
			p.space.AddDevices(size, claim.demand, -1)
		}
	}
	return size
}
