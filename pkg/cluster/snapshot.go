// Package cluster defines the Snapshot: an immutable view of the cluster that is the only input to every decision. It
// has no client, clock or lock. The child package state builds Snapshots from informers or from files.
//
// Start with Snapshot, and then read Node, Pod and NodeSource. Pods that schedule alike share a Shape. A NodeSource is a
// Provisioner or a pool, and its Offerings are the nodes that it can launch.
package cluster

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// Snapshot is everything that a decision may depend on. It shares unchanged parts with earlier snapshots, so nothing in
// it may be modified. The order of each list does not depend on the order in which objects arrived.
type Snapshot struct {
	Now time.Time
	// WatchedSince is when the caller began to watch the cluster, or zero. Nothing is known of pods that left before
	// then.
	WatchedSince time.Time
	// RecentEvictions counts the pods that the caller has lately evicted to save money, if it says. Older ones count for less.
	RecentEvictions float64
	Policy          Policy
	Catalog         *catalog.Catalog
	// NodeSources is sorted by weight, highest first, and then by name.
	NodeSources []*NodeSource
	// Nodes is sorted by name.
	Nodes []*Node
	// ShuttingDown holds the nodes that only wait for EC2 to finish terminating their instance. They are not among
	// Nodes, so they count against no limit or budget.
	ShuttingDown []*Node
	// Pending holds the pods that have no node, other than DaemonSets' and terminating ones, by namespace and name.
	Pending []*Pod
	// PendingDaemons holds the DaemonSets' pods that have no node, in the same order.
	PendingDaemons []*Pod
	// Spare is the demand that has no pod yet. SpareChanges is when time alone next changes it, and zero for never.
	Spare        []*SpareRoom
	SpareChanges time.Time
	// Requests are the ProvisioningRequests that we serve, oldest first, and RequestsByName holds the same ones.
	Requests       []*Request
	RequestsByName map[types.NamespacedName]*Request
	// Controllers holds what each Deployment, StatefulSet and ReplicaSet asks for.
	Controllers map[WorkloadKey]Controller
	// Preferences are the node selectors, node affinities and tolerations of the pods that have a preferred node affinity. They cover
	// pods that exist, those that a controller's template describes, and Jobs' pods that have lately ended.
	Preferences []*Needs
	// Actions are the disruption actions in progress, and ActionsByID holds the same ones by their id.
	Actions     []*Action
	ActionsByID map[string]*Action
	// Daemons holds each DaemonSet at the size of its template after admission. An Overhead has its size on a given
	// node.
	Daemons []*Daemon
	// Namespaces holds each namespace's labels.
	Namespaces        map[string]labels.Set
	DisruptionBudgets []*policyv1.PodDisruptionBudget
	Storage           Storage
	// ResourceClaims is nil in a cluster that has no claims, templates or classes.
	ResourceClaims *ResourceClaims
	// PodGroups is nil in a cluster that has none.
	PodGroups map[types.NamespacedName]*PodGroup
	// FargateProfiles is sorted by name.
	FargateProfiles []*v1alpha1.FargateProfile
	// AssumeSurge says that a Deployment missing from Controllers has the default strategy. Files often leave it out.
	AssumeSurge bool
	// Used is the capacity that counts against Policy.Limits.
	Used Usage
	// ReservationSlots holds the free slots of each capacity reservation, by id.
	ReservationSlots map[string]int
	// Commitments are in the order in which AWS applies them. They include those that have ended or are invalid.
	Commitments []*Commitment
	// Buffers are the CapacityBuffers with our strategy, the oldest first. Their rooms are among Spare.
	Buffers []*Buffer
	// Quotas are the vCPU quotas that launches have run into lately.
	Quotas []Quota
	// ZonalShifts have already made their zones' offerings unavailable, and their nodes Closed.
	ZonalShifts ZonalShifts
	// SpotRisk is already part of the Cost of each Offering and Node.
	SpotRisk SpotRisk
	// Growth has the NodeSources whose pods' requests have been rising, by name.
	Growth map[string]Growth
	// LastLaunch is when each NodeSource was last seen to create a Machine for pending pods. It outlasts that Machine.
	LastLaunch map[string]time.Time
	// NextExpiry is when a Snapshot would next differ through time alone, as when a Shortage or a backoff ends. It is
	// zero for never.
	NextExpiry time.Time
}

// Node returns the node with this name, or nil.
func (s *Snapshot) Node(name string) *Node {
	at, found := slices.BinarySearchFunc(s.Nodes, name, func(node *Node, name string) int {
		return strings.Compare(node.Name, name)
	})
	if !found {
		return nil
	}
	return s.Nodes[at]
}

// NodeSource returns the source with this name, or nil.
func (s *Snapshot) NodeSource(name string) *NodeSource {
	return lo.FindOrElse(s.NodeSources, nil, func(source *NodeSource) bool { return source.Name == name })
}

// Machines yields the nodes that have a Machine.
func (s *Snapshot) Machines() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, node := range s.Nodes {
			if node.Machine != nil && !yield(node) {
				return
			}
		}
	}
}

// Policy holds the cluster-wide settings that decisions depend on.
type Policy struct {
	// PayForPreferences makes AllPreferences the placement of pools, and of Provisioners that state none.
	PayForPreferences bool
	// PriorityCutoff is the lowest pod priority for which nodes are launched.
	PriorityCutoff int32
	// Limits cap all Machines together, by resource name, or as "nodes" or "dollarsPerHour".
	Limits corev1.ResourceList
	// NoBinding says that no new node will be held, whatever its Machine's delivery.
	NoBinding bool
	// TeamLabel is the key of the label, on a pod or else on its namespace, by which the bill is split among teams.
	TeamLabel string
}

// DefaultPolicy is the policy of a controller with no settings.
func DefaultPolicy() Policy {
	return Policy{PriorityCutoff: -10, TeamLabel: "team"}
}

// PendingDaemonsByNode groups the PendingDaemons by the name of the node that each was created for.
func (s *Snapshot) PendingDaemonsByNode() map[string][]*Pod {
	return lo.GroupBy(s.PendingDaemons, func(pod *Pod) string { return pod.TargetNode })
}
