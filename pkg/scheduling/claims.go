package scheduling

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// Most unbound claims only narrow the nodes that their pod can use. A claim is tracked when it also bears on other pods,
// because it could take a pre-made volume or because they share it. It is then given its volume as its pod is placed.

const claimInUse = "its PersistentVolumeClaim %q is ReadWriteOncePod, and another pod is to use it"

// awaitingCapacity returns the nodes that are taken to have room for a volume although no CSIStorageCapacity says so. Where
// a driver publishes none that a new node would match, each node has its own, which is published once the node has started.
func (p *Planner) awaitingCapacity(published constraints.Selector) constraints.Selector {
	if !p.index.Matching(published).Empty() {
		return nil
	}
	names := []string{constraints.NewNode}
	for node := range p.snapshot.Machines() {
		if (node.Phase == cluster.Booting || node.Phase == cluster.Held) && !published.Matches(node.Name, node.Labels) {
			names = append(names, node.Name)
		}
	}
	return constraints.Selector{{{Key: constraints.NameField, Operator: v1alpha1.OpIn, Values: names}}}
}

// hopelessClaim says why one of a pod's claims gets no volume on any node, or returns "".
func (j *problem) hopelessClaim(pod *cluster.Pod) string {
	if pod.Volumes == nil {
		return ""
	}
	for _, claim := range pod.Volumes.Claims {
		switch options := j.state.ClaimOptions(claim); {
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

// withoutRivals keeps only the most important of the pods that want one ReadWriteOncePod claim.
func (j *problem) withoutRivals(applicants []podRequest) []podRequest {
	rivals := lo.Filter(applicants, func(a podRequest, _ int) bool { return a.Volumes != nil && len(a.Volumes.Exclusive) > 0 })
	if len(rivals) < 2 {
		return applicants
	}
	slices.SortStableFunc(rivals, func(a, b podRequest) int {
		return cmp.Or(cmp.Compare(b.Shape.Priority, a.Shape.Priority), int(a.standing-b.standing))
	})
	users, lost := map[types.NamespacedName]string{}, map[*cluster.Pod]bool{}
	for _, a := range rivals {
		isTaken := func(claim types.NamespacedName) bool { return users[claim] != "" && users[claim] != a.Name }
		if claim, taken := lo.Find(a.Volumes.Exclusive, isTaken); taken {
			j.exclude(a, fmt.Sprintf(claimInUse, claim.Name))
			lost[a.Pod] = true
			continue
		}
		for _, claim := range a.Volumes.Exclusive {
			users[claim] = a.Name
		}
	}
	return slices.DeleteFunc(applicants, func(a podRequest) bool { return lost[a.Pod] })
}

// trackClaims finds the claims that bear on other pods.
func (j *problem) trackClaims(applicants []podRequest) {
	var claims []*cluster.Claim
	for _, a := range applicants {
		if a.Volumes != nil {
			claims = append(claims, a.Volumes.Claims...)
		}
	}
	users := lo.CountValuesBy(claims, func(claim *cluster.Claim) types.NamespacedName { return claim.Name })
	spare := lo.MapValues(j.snapshot.Storage.Volumes, func(sets []*cluster.VolumeSet, _ string) int {
		return lo.SumBy(sets, func(set *cluster.VolumeSet) int { return len(set.Volumes) })
	})
	j.tracked = map[types.NamespacedName]bool{}
	for _, claim := range claims {
		switch options, shared := j.state.ClaimOptions(claim), users[claim.Name] > 1; {
		case len(options.Static) == 0:
			j.tracked[claim.Name] = shared && claim.Provisioning.Zonal
		case shared || !options.Provisioning.Everywhere():
			j.tracked[claim.Name] = true
		case spare[claim.Class] > 0:
			// No pod depends on these volumes, so it is enough that as many pods are drawn to them.
			spare[claim.Class]--
			j.tracked[claim.Name] = true
		}
	}
}

func (j *problem) trackedClaims(volumes *cluster.Volumes) []*cluster.Claim {
	if volumes == nil {
		return nil
	}
	return lo.Filter(volumes.Claims, func(claim *cluster.Claim, _ int) bool { return j.tracked[claim.Name] })
}

// volumeSelectors returns what a pod's volumes ask of a node, whichever volumes its claims get.
func (j *problem) volumeSelectors(volumes *cluster.Volumes) []constraints.Selector {
	if volumes == nil {
		return nil
	}
	selectors := constraints.VolumeSelectors(volumes)
	for _, claim := range volumes.Claims {
		if selector := j.state.ClaimOptions(claim).Selector(); !selector.Everywhere() {
			selectors = append(selectors, selector)
		}
	}
	return selectors
}

// volumesID is equal for volumes that place their pods alike.
func (j *problem) volumesID(volumes *cluster.Volumes) string {
	if volumes == nil {
		return ""
	}
	id := constraints.CacheKey(nil).Selectors(j.volumeSelectors(volumes)...)
	for _, attachment := range volumes.Attachments {
		id = id.Text(attachment.Driver)
	}
	for _, claim := range j.trackedClaims(volumes) {
		id = id.Text(claim.Name.Namespace, claim.Name.Name)
	}
	return string(id)
}

// volumeOptions counts the places where a group's tracked claims could get a volume on a new machine.
func (j *problem) volumeOptions(g *group) int {
	const many = 1 << 10
	count := 0
	for _, claim := range g.claims {
		options, offers := j.state.ClaimOptions(claim), j.index.Admitting(g.node)
		count += lo.CountBy(options.Static, func(nodes constraints.Selector) bool { return !offers.And(j.index.Matching(nodes)).Empty() })
		if len(options.Provisioning) > 0 {
			count += many
		}
	}
	return count
}

// splitByVolumes divides cells until a task's tracked claims come to the same on all the offerings of each.
func (a *attempt) splitByVolumes(t *podQueue, cells []*domainOfferings) []*domainOfferings {
	for _, claim := range t.claims {
		options := a.state.ClaimOptions(claim)
		for _, nodes := range append(slices.Clip(options.Static), options.Provisioning) {
			matching := a.index.Matching(nodes)
			cells = lo.FlatMap(cells, func(c *domainOfferings, _ int) []*domainOfferings {
				return c.parts(c.offers.And(matching), c.offers.Without(matching))
			})
		}
	}
	if len(t.claims) == 0 {
		return cells
	}
	return lo.FlatMap(cells, func(c *domainOfferings, _ int) (parts []*domainOfferings) {
		for _, piece := range c.offers.Split(corev1.LabelTopologyZone) {
			parts = append(parts, c.parts(piece.Set)...)
		}
		return parts
	})
}

func (a *attempt) targetOf(c *domainOfferings) constraints.VolumeTarget {
	matches := func(nodes constraints.Selector) bool { return c.offers.Without(a.index.Matching(nodes)).Empty() }
	return constraints.VolumeTarget{Matches: matches, Zone: zoneOf(c.offers)}
}

// tryClaims says what a task's tracked claims would come to in a cell.
func (a *attempt) tryClaims(t *podQueue, c *domainOfferings) constraints.ClaimResult {
	if len(t.claims) == 0 {
		return constraints.ClaimResult{}
	}
	return a.state.TryClaims(t.claims, a.targetOf(c))
}
