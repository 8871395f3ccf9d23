package constraints

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// claimTable gives unbound claims their volumes, as kube-scheduler's volume binder does.
type claimTable struct {
	storage cluster.Storage
	// unpublished is nil unless the world is a plan's.
	unpublished func(published Selector) Selector

	// taken holds the pre-made volumes that claims have been given, and given where each such claim's volume can be used.
	taken map[string]*corev1.PersistentVolume
	given map[types.NamespacedName]Selector
	// users holds the pod that has been placed with each ReadWriteOncePod claim.
	users map[types.NamespacedName]string

	options      map[*cluster.Claim]*ClaimOptions
	sets         map[*cluster.VolumeSet]Selector
	provisioning map[classAndSize]Selector
}

type classAndSize struct {
	class string
	size  int64
}

func newClaimTable(storage cluster.Storage) claimTable {
	return claimTable{
		storage:      storage,
		taken:        map[string]*corev1.PersistentVolume{},
		given:        map[types.NamespacedName]Selector{},
		users:        map[types.NamespacedName]string{},
		options:      map[*cluster.Claim]*ClaimOptions{},
		sets:         map[*cluster.VolumeSet]Selector{},
		provisioning: map[classAndSize]Selector{},
	}
}

// PlanClaims has the world look further ahead than kube-scheduler does: a claim goes only where the volume that is reserved
// for it can be used, and a pre-made volume only to the zones in its labels. unpublished returns the nodes that are taken to
// have room for a volume, besides those that a class's published capacities are for.
func (w *ClusterState) PlanClaims(unpublished func(published Selector) Selector) {
	w.claims.unpublished = unpublished
}

// ClaimOptions are the ways in which a claim could get a volume, if no other claim had taken one.
type ClaimOptions struct {
	// Static holds the nodes that can use each set with a volume for it.
	Static []Selector
	// Provisioning is the nodes that a volume can be made for. It is empty when there are none.
	Provisioning Selector

	sets []*cluster.VolumeSet
}

// Selector returns the nodes where the claim could get a volume.
func (o *ClaimOptions) Selector() Selector {
	all := slices.Concat(o.Provisioning, slices.Concat(o.Static...))
	if all.Everywhere() {
		return everywhere
	}
	return all
}

// ClaimOptions returns a claim's options.
func (w *ClusterState) ClaimOptions(claim *cluster.Claim) *ClaimOptions {
	t := &w.claims
	if o := t.options[claim]; o != nil {
		return o
	}
	o, sets := &ClaimOptions{}, t.storage.Volumes[claim.Class]
	switch {
	case claim.NodeSelected:
		sets = nil
	case claim.Reserved != nil:
		sets = []*cluster.VolumeSet{claim.Reserved}
	}
	for _, set := range sets {
		if claim.Match(set, nil) != nil {
			o.sets = append(o.sets, set)
			o.Static = append(o.Static, t.nodesOf(set))
		}
	}
	// Kubernetes binds a reserved volume without waiting for the pod.
	willBind := t.unpublished != nil && claim.Reserved != nil && !claim.NodeSelected
	if claim.Provisioning != nil && !willBind {
		o.Provisioning = t.provisionable(claim)
	}
	t.options[claim] = o
	return o
}

func (t *claimTable) nodesOf(set *cluster.VolumeSet) Selector {
	nodes, known := t.sets[set]
	if known {
		return nodes
	}
	nodes = orEverywhere(set.Affinity)
	if t.unpublished != nil {
		nodes = nodes.And(orEverywhere(set.Zones))
	}
	t.sets[set] = nodes
	return nodes
}

func (t *claimTable) provisionable(claim *cluster.Claim) Selector {
	key := classAndSize{class: claim.Class}
	if claim.Provisioning.ChecksCapacity {
		key.size = claim.Size
	}
	nodes, known := t.provisioning[key]
	if known {
		return nodes
	}
	nodes = orEverywhere(claim.Provisioning.Topology)
	if key.size > 0 {
		nodes = nodes.And(t.withCapacity(claim))
	}
	t.provisioning[key] = nodes
	return nodes
}

func (t *claimTable) withCapacity(claim *cluster.Claim) Selector {
	var published, enough Selector
	for _, capacity := range t.storage.Capacities[claim.Class] {
		nodes := orEverywhere(capacity.Nodes)
		published = append(published, nodes...)
		if capacity.Size >= claim.Size {
			enough = append(enough, nodes...)
		}
	}
	if t.unpublished == nil {
		return enough
	}
	return append(enough, t.unpublished(published)...)
}

func orEverywhere(selector *corev1.NodeSelector) Selector {
	if selector == nil {
		return everywhere
	}
	return NodeSelector(selector.NodeSelectorTerms...)
}

// A Target is a node, or new machines that volumes cannot tell apart.
type VolumeTarget struct {
	Matches func(Selector) bool
	// Zone is "" when it is not known.
	Zone string
}

// VolumeTarget returns the host as a place for volumes.
func (h *NodeInfo) VolumeTarget() VolumeTarget {
	return VolumeTarget{func(s Selector) bool { return s.Matches(h.Node.Name, h.Labels) }, h.Labels[corev1.LabelTopologyZone]}
}

// ClaimResult is what a pod's claims come to on a target.
type ClaimResult struct {
	// Unmet is a claim that gets no volume there, or nil.
	Unmet *cluster.Claim
	// Provisioned counts the claims that get a new volume.
	Provisioned int
}

// TryClaims is BindClaims, but changes nothing.
func (w *ClusterState) TryClaims(claims []*cluster.Claim, at VolumeTarget) ClaimResult {
	defer w.Rollback(w.Checkpoint())
	return w.BindClaims(claims, at)
}

// BindClaims gives each claim in turn the smallest pre-made volume that the target can use, or else a new one.
func (w *ClusterState) BindClaims(claims []*cluster.Claim, at VolumeTarget) (binding ClaimResult) {
	for _, claim := range claims {
		if nodes, given := w.claims.given[claim.Name]; given {
			if !at.Matches(nodes) {
				return ClaimResult{Unmet: claim}
			}
			continue
		}
		options := w.ClaimOptions(claim)
		switch premade, nodes := w.claims.smallest(claim, options, at); {
		case premade != nil:
			record(w, w.claims.taken, premade.Name, premade)
			record(w, w.claims.given, claim.Name, nodes)
		case len(options.Provisioning) > 0 && at.Matches(options.Provisioning):
			binding.Provisioned++
			record(w, w.claims.given, claim.Name, nodesOfNewVolume(claim, at))
		default:
			return ClaimResult{Unmet: claim}
		}
	}
	return binding
}

// smallest returns a pre-made volume for a claim, with the nodes that can use it, or nil.
func (t *claimTable) smallest(claim *cluster.Claim, options *ClaimOptions, at VolumeTarget) (best *corev1.PersistentVolume, nodes Selector) {
	for i, set := range options.sets {
		if !at.Matches(options.Static[i]) {
			continue
		}
		match := claim.Match(set, t.taken)
		if match != nil && (best == nil || match.Spec.Capacity.Storage().Cmp(*best.Spec.Capacity.Storage()) < 0) {
			best, nodes = match, options.Static[i]
		}
	}
	return best, nodes
}

func nodesOfNewVolume(claim *cluster.Claim, at VolumeTarget) Selector {
	if !claim.Provisioning.Zonal || at.Zone == "" {
		return everywhere
	}
	return Selector{{{Key: corev1.LabelTopologyZone, Operator: v1alpha1.OpIn, Values: []string{at.Zone}}}}
}

// record adds a key that a map lacks, until the world is rolled back.
func record[K comparable, V any](w *ClusterState, table map[K]V, key K, value V) {
	table[key] = value
	w.undo = append(w.undo, func() { delete(table, key) })
}

// useVolumes has a pod that is placed on a host take its volumes.
func (w *ClusterState) useVolumes(pod *cluster.Pod, h *NodeInfo) {
	if pod.Volumes == nil {
		return
	}
	w.BindClaims(pod.Volumes.Claims, h.VolumeTarget())
	for _, claim := range pod.Volumes.Exclusive {
		if w.claims.users[claim] == "" {
			record(w, w.claims.users, claim, pod.Name)
		}
	}
}

// ClaimInUse returns one of a pod's ReadWriteOncePod claims that another pod has been placed with.
func (w *ClusterState) ClaimInUse(pod *cluster.Pod) (types.NamespacedName, bool) {
	for _, claim := range pod.Volumes.Exclusive {
		if user := w.claims.users[claim]; user != "" && user != pod.Name {
			return claim, true
		}
	}
	return types.NamespacedName{}, false
}
