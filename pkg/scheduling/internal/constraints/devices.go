package constraints

import (
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// deviceTable follows the resource claims of the pods that are placed.
type deviceTable struct {
	claims *cluster.ResourceClaims
	// ofPod and ofShape cache what pods need.
	ofPod   map[*cluster.Pod]*cluster.DeviceNeeds
	ofShape map[*cluster.Shape]*cluster.DeviceNeeds
	// usedOn holds the node of each claim that a pod has been placed with. Its other pods can go only there.
	usedOn map[types.NamespacedName]*NodeInfo
}

func newDeviceTable(claims *cluster.ResourceClaims) deviceTable {
	return deviceTable{
		claims: claims, ofPod: map[*cluster.Pod]*cluster.DeviceNeeds{}, ofShape: map[*cluster.Shape]*cluster.DeviceNeeds{},
		usedOn: map[types.NamespacedName]*NodeInfo{},
	}
}

// DeviceNeeds returns what a pod asks of a node's devices, or nil for nothing.
func (s *ClusterState) DeviceNeeds(pod *cluster.Pod) *cluster.DeviceNeeds {
	t := &s.devices
	if len(pod.Shape.Claims) == 0 || len(pod.ClaimNames) == 0 {
		return t.needsOfShape(pod.Shape)
	}
	if t.ofPod[pod] == nil {
		t.ofPod[pod] = t.claims.NeedsOf(pod)
	}
	return t.ofPod[pod]
}

func (t *deviceTable) needsOfShape(shape *cluster.Shape) *cluster.DeviceNeeds {
	if !t.claims.MayNeedDevices(shape) {
		return nil
	}
	needs, known := t.ofShape[shape]
	if !known {
		needs = t.claims.NeedsOfShape(shape)
		t.ofShape[shape] = needs
	}
	return needs
}

// DeviceRoom returns what is left of a node's devices, once the pods that it keeps room for have theirs too.
func (s *ClusterState) DeviceRoom(n *NodeInfo) cluster.DeviceRoom {
	if n.devicesLeft != nil {
		return *n.devicesLeft
	}
	if n.ownDevices == nil {
		set := n.Node.Devices
		if n.observed {
			set = n.Node.Published
		}
		n.ownDevices = new(s.devices.claims.RoomOn(n.Node, set))
		n.ownDevices.IgnoresPlugins = n.observed
	}
	room := *n.ownDevices
	if !n.observed {
		for _, daemon := range n.Node.ExpectedDaemons {
			room, _ = room.Take(s.devices.needsOfShape(daemon.Shape)) // A daemon that gets no devices does not start.
		}
	}
	for _, pod := range n.placed {
		if !pod.BelongsToNode() || pod.Name != "" { // AddPlanned's stand-ins are the ExpectedDaemons again.
			room = room.Occupy(s.DeviceNeeds(pod))
		}
	}
	for _, r := range n.reservedDevices {
		for range r.count {
			room = room.Occupy(s.devices.needsOfShape(r.shape))
		}
	}
	n.devicesLeft = &room
	return room
}

// reserveDevices is the part of Reserve that keeps devices. A shape with no ID is only an amount of room.
func (s *ClusterState) reserveDevices(shape *cluster.Shape, count int, n *NodeInfo) {
	if shape.ID != "" && s.devices.claims.MayNeedDevices(shape) {
		n.reservedDevices = withReservation(n.reservedDevices, shape, count)
	}
}

// A ClaimAffinity keeps a pod to the nodes that can use the devices of one of its claims.
type ClaimAffinity struct {
	Claim cluster.ClaimRef
	// Node is the name of the only such node, or "" if there are several. It is NewNode for one that is being planned.
	Node     string
	Selector Selector
}

func affinityTo(node string, claim cluster.PodClaim) ClaimAffinity {
	return ClaimAffinity{claim.Ref, node, In(NameField, node)}
}

// ClaimAffinities returns where a pod's claims keep it: those that are allocated, and those that another pod has been placed with.
func (s *ClusterState) ClaimAffinities(pod *cluster.Pod) (affinities []ClaimAffinity) {
	needs := s.DeviceNeeds(pod)
	if needs == nil {
		return nil
	}
	for _, claim := range needs.Claims {
		switch on := s.devices.usedOn[claim.Name]; {
		case claim.Object == nil:
		case claim.Spec == nil:
			selector := orEverywhere(claim.Object.Status.Allocation.NodeSelector)
			affinities = append(affinities, ClaimAffinity{Claim: claim.Ref, Selector: selector})
		case claim.Node != "" && !s.willBeReleased(claim, pod):
			affinities = append(affinities, affinityTo(claim.Node, claim))
		case on != nil && !on.Removed && on.Node.Name != pod.NodeName:
			affinities = append(affinities, affinityTo(on.Node.Name, claim))
		}
	}
	return affinities
}

// willBeReleased reports whether only departing pods hold an allocated claim, so that it can get devices on another node.
func (s *ClusterState) willBeReleased(claim cluster.PodClaim, pod *cluster.Pod) bool {
	n := s.Node(claim.Node)
	switch {
	case claim.OutlivesPods():
		return false
	case pod.NodeName == claim.Node:
		return true // It is the successor that needs a node.
	case !s.claims.isPlanning():
		return false
	case n == nil || n.Removed:
		return true
	}
	users := lo.Filter(n.Node.Pods, func(other *cluster.Pod, _ int) bool { return claim.IsUsedBy(other) })
	return lo.EveryBy(users, (*cluster.Pod).Terminating) && (len(users) > 0 || !n.Node.TakesPods())
}

// useClaims records that a pod's claims get their devices on a node.
func (s *ClusterState) useClaims(pod *cluster.Pod, n *NodeInfo) {
	if len(pod.Shape.Claims) == 0 {
		return
	}
	for _, claim := range s.DeviceNeeds(pod).Claims {
		if claim.Object != nil {
			s.useClaim(claim.Name, n)
		}
	}
}

func (s *ClusterState) useClaim(name types.NamespacedName, n *NodeInfo) {
	before := s.devices.usedOn[name]
	s.devices.usedOn[name] = n
	s.undo = append(s.undo, func() { s.devices.usedOn[name] = before })
}

// useOwnClaims covers the pods of a node whose claims show no allocation yet, as in a file or while a binding is assumed.
func (s *ClusterState) useOwnClaims(n *NodeInfo) {
	if s.devices.claims == nil {
		return
	}
	for _, pod := range n.Node.Pods {
		if pod.Shape.HasNamedClaim() && !pod.Terminating() {
			s.useClaims(pod, n)
		}
	}
}

// UseClaimOnNewNode keeps a claim's pods off every node of the state.
func (s *ClusterState) UseClaimOnNewNode(name types.NamespacedName) {
	s.useClaim(name, &NodeInfo{Node: &cluster.Node{Name: NewNode}})
}

func withReservation(all []reservation, shape *cluster.Shape, count int) []reservation {
	i := slices.IndexFunc(all, func(r reservation) bool { return r.shape == shape })
	if i < 0 {
		return append(all, reservation{shape, count})
	}
	all[i].count += count
	return all
}
