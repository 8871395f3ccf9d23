package scheduling

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// Most unbound PersistentVolumeClaims only narrow the nodes that their pod can use. A claim is tracked when it also bears on
// other pods, because it could take a static volume or because they share it. It then gets its volume as its pod is placed.

const claimInUse = "its PersistentVolumeClaim %q is ReadWriteOncePod, and another pod is to use it"

// nodesAwaitingCapacity selects the nodes that are taken to have room for a volume although no CSIStorageCapacity says so.
// If a driver publishes none that a new node would match, each node has its own, which appears once the node has started.
func (p *Planner) nodesAwaitingCapacity(published constraints.Selector) constraints.Selector {
	if !p.index.Matching(published).Empty() {
		return nil
	}
	names := []string{constraints.NewNode}
	for node := range p.snapshot.Machines() {
		if node.Unopened() && !published.Matches(node.Name, node.Labels) {
			names = append(names, node.Name)
		}
	}
	return constraints.In(constraints.NameField, names...)
}

// unsatisfiableClaim says why one of a pod's claims gets no volume on any node, or returns "".
func (p *problem) unsatisfiableClaim(pod *cluster.Pod) string {
	if pod.Volumes == nil {
		return ""
	}
	for _, claim := range pod.Volumes.Claims {
		switch options := p.state.ClaimOptions(claim); {
		case len(options.Static)+len(options.Provisioning) > 0:
		case claim.Provisioning == nil:
			return fmt.Sprintf("its PersistentVolumeClaim %q matches no available PersistentVolume, and has the StorageClass %q, "+
				"which makes no volumes", claim.Name.Name, claim.Class)
		default:
			return fmt.Sprintf("its PersistentVolumeClaim %q needs %s, and no CSIStorageCapacity of the StorageClass %q has that much",
				claim.Name.Name, quantity(corev1.ResourceEphemeralStorage, claim.Size), claim.Class)
		}
	}
	return ""
}

// withoutClaimConflicts keeps only the most important of the pods that want one ReadWriteOncePod claim.
func (p *problem) withoutClaimConflicts(requests []podRequest) []podRequest {
	exclusive := lo.Filter(requests, func(r podRequest, _ int) bool { return r.pod.Volumes != nil && len(r.pod.Volumes.Exclusive) > 0 })
	if len(exclusive) < 2 {
		return requests
	}
	slices.SortStableFunc(exclusive, func(a, b podRequest) int {
		return cmp.Or(cmp.Compare(b.pod.Shape.Priority, a.pod.Shape.Priority), cmp.Compare(a.entitlement, b.entitlement))
	})
	users := map[types.NamespacedName]string{}
	lost := map[*cluster.Pod]bool{}
	for _, r := range exclusive {
		isTaken := func(claim types.NamespacedName) bool { return users[claim] != "" && users[claim] != r.pod.Name }
		if claim, taken := lo.Find(r.pod.Volumes.Exclusive, isTaken); taken {
			p.exclude(r, fmt.Sprintf(claimInUse, claim.Name))
			lost[r.pod] = true
			continue
		}
		for _, claim := range r.pod.Volumes.Exclusive {
			users[claim] = r.pod.Name
		}
	}
	return slices.DeleteFunc(requests, func(r podRequest) bool { return lost[r.pod] })
}

// trackClaims finds the claims that bear on other pods.
func (p *problem) trackClaims(requests []podRequest) {
	var claims []*cluster.Claim
	for _, r := range requests {
		if r.pod.Volumes != nil {
			claims = append(claims, r.pod.Volumes.Claims...)
		}
	}
	users := lo.CountValuesBy(claims, func(claim *cluster.Claim) types.NamespacedName { return claim.Name })
	available := lo.MapValues(p.snapshot.Storage.Volumes, func(sets []*cluster.VolumeSet, _ string) int {
		return lo.SumBy(sets, func(set *cluster.VolumeSet) int { return len(set.Volumes) })
	})
	p.trackedClaims = map[types.NamespacedName]bool{}
	for _, claim := range claims {
		options := p.state.ClaimOptions(claim)
		shared := users[claim.Name] > 1
		switch {
		case len(options.Static) == 0:
			p.trackedClaims[claim.Name] = shared && claim.Provisioning.Zonal
		case shared || !options.Provisioning.Everywhere():
			p.trackedClaims[claim.Name] = true
		case available[claim.Class] > 0:
			// No pod depends on these static volumes, so it is enough to steer one claim toward each.
			available[claim.Class]--
			p.trackedClaims[claim.Name] = true
		}
	}
}

func (p *problem) trackedClaimsOf(volumes *cluster.Volumes) []*cluster.Claim {
	if volumes == nil {
		return nil
	}
	return lo.Filter(volumes.Claims, func(claim *cluster.Claim, _ int) bool { return p.trackedClaims[claim.Name] })
}

// volumeSelectors returns what a pod's volumes ask of a node, whichever volumes its claims get.
func (p *problem) volumeSelectors(volumes *cluster.Volumes) []constraints.Selector {
	if volumes == nil {
		return nil
	}
	selectors := constraints.VolumeSelectors(volumes)
	for _, claim := range volumes.Claims {
		if selector := p.state.ClaimOptions(claim).Selector(); !selector.Everywhere() {
			selectors = append(selectors, selector)
		}
	}
	return selectors
}

// volumesKey is equal for volumes that place their pods alike.
func (p *problem) volumesKey(volumes *cluster.Volumes) string {
	if volumes == nil {
		return ""
	}
	key := constraints.CacheKey(nil).Selectors(p.volumeSelectors(volumes)...)
	for _, attachment := range volumes.Attachments {
		key = key.Text(attachment.Driver)
	}
	for _, claim := range p.trackedClaimsOf(volumes) {
		key = key.Text(claim.Name.Namespace, claim.Name.Name)
	}
	return string(key)
}

// volumeOptions counts the places where a group's tracked claims could get a volume on a new node.
func (p *problem) volumeOptions(g *group) int {
	const many = 1 << 10
	count := 0
	for _, claim := range g.claims {
		options := p.state.ClaimOptions(claim)
		offers := p.index.Admitting(g.node)
		count += lo.CountBy(options.Static, func(nodes constraints.Selector) bool { return !offers.And(p.index.Matching(nodes)).Empty() })
		if len(options.Provisioning) > 0 {
			count += many
		}
	}
	return count
}

// splitByVolumes divides domains until some claims would get the same volumes on all the offerings of each.
func (p *problem) splitByVolumes(claims []*cluster.Claim, domains []*domainOfferings) []*domainOfferings {
	if len(claims) == 0 {
		return domains
	}
	for _, claim := range claims {
		options := p.state.ClaimOptions(claim)
		for _, nodes := range append(slices.Clip(options.Static), options.Provisioning) {
			matching := p.index.Matching(nodes)
			domains = lo.FlatMap(domains, func(d *domainOfferings, _ int) []*domainOfferings {
				return d.parts(d.offers.And(matching), d.offers.Without(matching))
			})
		}
	}
	return lo.FlatMap(domains, func(d *domainOfferings, _ int) (parts []*domainOfferings) {
		for _, zone := range d.offers.Split(corev1.LabelTopologyZone) {
			parts = append(parts, d.parts(zone.Set)...)
		}
		return parts
	})
}

// tryClaims says which volumes some claims would get on a new node in a domain.
func (p *problem) tryClaims(claims []*cluster.Claim, d *domainOfferings) constraints.ClaimResult {
	if len(claims) == 0 {
		return constraints.ClaimResult{}
	}
	return p.state.TryClaims(claims, p.claimTarget(d))
}

func (p *problem) claimTarget(d *domainOfferings) constraints.VolumeTarget {
	matches := func(nodes constraints.Selector) bool { return d.offers.Without(p.index.Matching(nodes)).Empty() }
	return constraints.VolumeTarget{Matches: matches, Zone: zoneOf(d.offers)}
}
