package cluster

import "slices"

// Overhead is what daemons take on one kind of node, beyond what the DaemonSets' templates say.
type Overhead struct {
	// Resized holds the DaemonSets whose pods are larger there, at that size.
	Resized []*Daemon
	// OtherDaemons are the static pods and other controllers' daemons that run there. Only their size is known.
	OtherDaemons []*Daemon
}

// Sized returns one of a Snapshot's Daemons at the size that it has there.
func (o Overhead) Sized(daemon *Daemon) *Daemon {
	if at := slices.IndexFunc(o.Resized, daemon.SameName); at >= 0 {
		return o.Resized[at]
	}
	return daemon
}

func (d *Daemon) SameName(other *Daemon) bool {
	return d.Name == other.Name && d.Shape.Namespace == other.Shape.Namespace
}

// Daemon is a DaemonSet, or a static pod or other daemon that nodes of some kind have been seen to run.
type Daemon struct {
	Name string
	// Shape has the tolerations that the DaemonSet controller adds, and the namespace's default requests.
	Shape *Shape
	// MakesNoPods is true for one in a file whose status says that it should have pods, and has none.
	MakesNoPods bool
	// AssumePending is true when each node that lacks its pod should be treated as having a pending one. Files need not
	// list those pods.
	AssumePending bool
	// CustomNetworking is true for a VPC CNI that gives pods the addresses of other subnets than their node's.
	CustomNetworking bool
}

// Owns reports whether a pod is one of the daemon's.
func (d *Daemon) Owns(pod *Pod) bool {
	return pod.Owner.Name == d.Name && pod.Namespace == d.Shape.Namespace
}
