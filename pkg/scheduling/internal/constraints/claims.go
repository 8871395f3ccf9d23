package constraints

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// claimTable gives unbound claims their volumes, as kube-scheduler's volume binder does.
type claimTable struct {
	storage cluster.Storage
	// unpublished is set only by PlanClaims.
	unpublished func(published Selector) Selector

	// taken holds the static volumes that have been given to claims.
	taken map[string]*corev1.PersistentVolume
	// given holds, for each claim that has been given a volume, the nodes that can use it.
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

// PlanClaims makes the state look further ahead than kube-scheduler does. A claim with a reserved volume goes only where
// that volume can be used, and a static volume is used only in the zones in its labels. unpublished returns the nodes that
// are assumed to have storage capacity although no CSIStorageCapacity covers them. A resource claim that only departing pods hold
// may get new devices.
func (s *ClusterState) PlanClaims(unpublished func(published Selector) Selector) {
	s.claims.unpublished = unpublished
}

func (t *claimTable) isPlanning() bool { return t.unpublished != nil }

// ClaimOptions are the ways in which a claim could get a volume, if no other claim had taken one.
type ClaimOptions struct {
	// Static has one selector for each set of static volumes that matches the claim: the nodes that can use that set.
	Static []Selector
	// Provisioning selects the nodes that a volume can be provisioned for. It is empty when there are none.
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

// ClaimOptions returns the ways in which a claim could get a volume. The result is cached.
func (s *ClusterState) ClaimOptions(claim *cluster.Claim) *ClaimOptions {
	t := &s.claims
	if o := t.options[claim]; o != nil {
		return o
	}
	o := &ClaimOptions{}
	sets := t.storage.Volumes[claim.Class]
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
	willBind := t.isPlanning() && claim.Reserved != nil && !claim.NodeSelected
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
	if t.isPlanning() {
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
	if !t.isPlanning() {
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

// A VolumeTarget is an existing node, or a set of new nodes that can all use the same volumes.
type VolumeTarget struct {
	Matches func(Selector) bool
	// Zone is "" when it is not known.
	Zone string
}

// VolumeTarget returns the node as a place for volumes.
func (n *NodeInfo) VolumeTarget() VolumeTarget {
	return VolumeTarget{func(s Selector) bool { return s.Matches(n.Node.Name, n.Labels) }, n.Labels[corev1.LabelTopologyZone]}
}

// ClaimResult says whether a pod's claims get volumes on a target.
type ClaimResult struct {
	// Unmet is a claim that gets no volume there, or nil.
	Unmet *cluster.Claim
	// Provisioned counts the claims that get a new volume.
	Provisioned int
}

// TryClaims is BindClaims, but changes nothing.
func (s *ClusterState) TryClaims(claims []*cluster.Claim, at VolumeTarget) ClaimResult {
	defer s.Rollback(s.Checkpoint())
	return s.BindClaims(claims, at)
}

// BindClaims gives each claim in turn the smallest static volume that the target can use, or else a new one.
func (s *ClusterState) BindClaims(claims []*cluster.Claim, at VolumeTarget) (result ClaimResult) {
	for _, claim := range claims {
		if nodes, given := s.claims.given[claim.Name]; given {
			if !at.Matches(nodes) {
				return ClaimResult{Unmet: claim}
			}
			continue
		}
		options := s.ClaimOptions(claim)
		switch static, nodes := s.claims.smallest(claim, options, at); {
		case static != nil:
			record(s, s.claims.taken, static.Name, static)
			record(s, s.claims.given, claim.Name, nodes)
		case len(options.Provisioning) > 0 && at.Matches(options.Provisioning):
			result.Provisioned++
			record(s, s.claims.given, claim.Name, nodesOfNewVolume(claim, at))
		default:
			return ClaimResult{Unmet: claim}
		}
	}
	return result
}

// smallest returns the smallest free static volume for a claim, or nil, and the nodes that can use it.
func (t *claimTable) smallest(claim *cluster.Claim, options *ClaimOptions, at VolumeTarget) (*corev1.PersistentVolume, Selector) {
	var best *corev1.PersistentVolume
	var nodes Selector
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
	return In(corev1.LabelTopologyZone, at.Zone)
}

// record adds a new key to a map, and deletes it again on rollback.
func record[K comparable, V any](s *ClusterState, table map[K]V, key K, value V) {
	table[key] = value
	s.undo = append(s.undo, func() { delete(table, key) })
}

// useVolumes records that a pod which is placed on a node has taken its volumes.
func (s *ClusterState) useVolumes(pod *cluster.Pod, n *NodeInfo) {
	if pod.Volumes == nil {
		return
	}
	s.BindClaims(pod.Volumes.Claims, n.VolumeTarget())
	for _, claim := range pod.Volumes.Exclusive {
		if s.claims.users[claim] == "" {
			record(s, s.claims.users, claim, pod.Name)
		}
	}
}

// ClaimInUse returns one of a pod's ReadWriteOncePod claims that another pod has been placed with.
func (s *ClusterState) ClaimInUse(pod *cluster.Pod) (types.NamespacedName, bool) {
	for _, claim := range pod.Volumes.Exclusive {
		if user := s.claims.users[claim]; user != "" && user != pod.Name {
			return claim, true
		}
	}
	return types.NamespacedName{}, false
}
