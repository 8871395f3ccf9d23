package constraints

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// NodeInfo is a node as one view sees it, with what has been placed on it since the snapshot.
type NodeInfo struct {
	Node *cluster.Node
	// ID is its place in World.Hosts.
	ID     int
	Labels labels.Set
	Taints []corev1.Taint
	// Free is the room that is left. It may be negative.
	Free catalog.Resources
	// Removed is true while the world is without it.
	Removed bool
	// MayChangeZone is true for a machine whose launch may choose another zone than the one in its labels.
	MayChangeZone bool

	placed []*cluster.Pod
	// reserved are the pods that it keeps room and ports for.
	reserved []reservation
}

type reservation struct {
	shape *cluster.Shape
	count int
}

// reserve keeps room for more pods of a shape, or with a negative count for fewer.
func (h *NodeInfo) reserve(shape *cluster.Shape, count int) {
	for range count {
		h.Free = h.Free.Sub(shape.Requests)
	}
	for range -count {
		h.Free = h.Free.Add(shape.Requests)
	}
	if len(shape.HostPorts) == 0 {
		return
	}
	if i := slices.IndexFunc(h.reserved, func(e reservation) bool { return e.shape == shape }); i >= 0 {
		h.reserved[i].count += count
	} else {
		h.reserved = append(h.reserved, reservation{shape, count})
	}
}

// Pods returns the pods that it has, the placed ones last.
func (h *NodeInfo) Pods() []*cluster.Pod {
	if len(h.placed) == 0 {
		return h.Node.Pods
	}
	return append(h.Node.Pods[:len(h.Node.Pods):len(h.Node.Pods)], h.placed...)
}

// PortClash returns one of the ports that is taken on the host.
func (h *NodeInfo) PortClash(ports []cluster.HostPort) (cluster.HostPort, bool) {
	if len(ports) == 0 {
		return cluster.HostPort{}, false
	}
	for _, pod := range h.Pods() {
		if port, clash := PortClash(ports, pod.Shape.HostPorts); clash {
			return port, true
		}
	}
	for _, e := range h.reserved {
		if port, clash := PortClash(ports, e.shape.HostPorts); clash && e.count > 0 {
			return port, true
		}
	}
	return cluster.HostPort{}, false
}

// VolumeExcess returns a driver whose limit the volumes would pass, and how many the host would then have.
func (h *NodeInfo) VolumeExcess(volumes *cluster.Volumes) (driver string, total int) {
	if volumes == nil || len(volumes.Attachments) == 0 || len(h.Node.VolumeLimits) == 0 {
		return "", 0
	}
	attached, counts := map[cluster.Attachment]bool{}, map[string]int{}
	attach := func(a cluster.Attachment) bool {
		if attached[a] {
			return false
		}
		attached[a] = true
		counts[a.Driver]++
		return true
	}
	for _, pod := range h.Pods() {
		if pod.Volumes != nil {
			for _, a := range pod.Volumes.Attachments {
				attach(a)
			}
		}
	}
	// As in kube-scheduler, a volume that is attached for no pod counts, and counts again for a new pod.
	for _, a := range h.Node.Attached {
		if !attached[a] {
			counts[a.Driver]++
		}
	}
	for _, a := range volumes.Attachments {
		if limit, limited := h.Node.VolumeLimits[a.Driver]; attach(a) && limited && counts[a.Driver] > limit {
			driver = a.Driver
		}
	}
	return driver, counts[driver]
}

// PortClash returns one of the wanted ports that is among the taken ones, which are sorted.
func PortClash(wanted, taken []cluster.HostPort) (cluster.HostPort, bool) {
	if len(taken) == 0 {
		return cluster.HostPort{}, false
	}
	// from returns the first that is taken of a port's addresses, from one on.
	from := func(port cluster.HostPort, address string) string {
		port.IP = address
		at, _ := slices.BinarySearchFunc(taken, port, cluster.HostPort.Compare)
		if at == len(taken) || taken[at].Port != port.Port || taken[at].Protocol != port.Protocol {
			return ""
		}
		return taken[at].IP
	}
	for _, port := range wanted {
		if from(port, "") != "" && (port.IP == cluster.AnyAddress || from(port, port.IP) == port.IP || from(port, cluster.AnyAddress) == cluster.AnyAddress) {
			return port, true
		}
	}
	return cluster.HostPort{}, false
}
