package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// Overhead is what daemons take on one kind of node, beyond what the DaemonSets' templates say.
type Overhead struct {
	// Resized holds the DaemonSets whose pods are larger there, at that size.
	Resized []*Daemon
	// OtherDaemons are the static pods and other controllers' daemons that run there. Only their size is known.
	OtherDaemons []*Daemon
}

// Sized returns one of a Snapshot's Daemons at the size that it has there.
func (o Overhead) Sized(daemon *Daemon) *Daemon {
	if at := slices.IndexFunc(o.Resized, daemon.sameName); at >= 0 {
		return o.Resized[at]
	}
	return daemon
}

// max returns the overhead that covers both.
func (o Overhead) max(other Overhead) Overhead {
	return Overhead{largerOfEach(o.Resized, other.Resized), largerOfEach(o.OtherDaemons, other.OtherDaemons)}
}

func largerOfEach(some, others []*Daemon) []*Daemon {
	larger := slices.Clone(some)
	for _, daemon := range others {
		if at := slices.IndexFunc(larger, daemon.sameName); at >= 0 {
			larger[at] = larger[at].atLeast(sizeOf(daemon.Shape.Requests))
		} else {
			larger = append(larger, daemon)
		}
	}
	return larger
}

func (d *Daemon) sameName(other *Daemon) bool {
	return d.Name == other.Name && d.Shape.Namespace == other.Shape.Namespace
}

func (d *Daemon) factName() string { return daemonName(d.Shape.Namespace, kindDaemonSet, d.Name) }

// atLeast returns the daemon itself if it is as large already.
func (d *Daemon) atLeast(size podSize) *Daemon {
	if size.requests().Fits(d.Shape.Requests) {
		return d
	}
	daemon, shape, needs := *d, *d.Shape, *d.Shape.Needs
	needs.Requests = needs.Requests.Max(size.requests())
	shape.Needs, daemon.Shape = &needs, &shape
	return &daemon
}

// overhead takes a DaemonSet's size from the source's own nodes, or else from any.
func (p *predictor) overhead(t *catalog.InstanceType) Overhead {
	var overhead Overhead
	all := p.evidenceFor(t)
	for _, daemon := range p.daemonSets {
		f := fact{factDaemonSet, daemon.factName()}
		samples := p.common.daemonSets[f.name]
		if at := slices.IndexFunc(all, func(e evidence) bool { return e.fact == f }); at >= 0 {
			samples = all[at].samples()
		}
		size := sizeOn(t.VCPU, samples, sizeOf(daemon.Shape.Requests))
		key := reading{f, factValue{size: size}}
		if p.daemons[key] == nil {
			p.daemons[key] = daemon.atLeast(size)
		}
		if p.daemons[key] != daemon {
			overhead.Resized = append(overhead.Resized, p.daemons[key])
		}
	}
	for _, e := range all {
		if e.kind != factOtherDaemon {
			continue
		}
		key := reading{e.fact, e.nearest(t).facts[e.fact]}
		if p.daemons[key] == nil {
			p.daemons[key] = otherDaemon(key)
		}
		overhead.OtherDaemons = append(overhead.OtherDaemons, p.daemons[key])
	}
	return overhead
}

func (e evidence) samples() []daemonSample {
	samples := make([]daemonSample, len(e.references))
	for i, other := range e.references {
		samples[i] = daemonSample{other.VCPU, other.facts[e.fact].size}
	}
	return leastForEachSize(samples)
}

// sizeOn returns a DaemonSet's size on the largest nodes that are no larger. What only larger nodes show may follow
// from their size, and is scaled down, unless nodes of two sizes agree on it.
func sizeOn(vCPUs int, samples []daemonSample, template podSize) podSize {
	larger := slices.IndexFunc(samples, func(sample daemonSample) bool { return sample.vCPUs > vCPUs })
	switch {
	case len(samples) == 0:
		return template
	case larger < 0:
		return samples[len(samples)-1].size
	case larger > 0:
		return samples[larger-1].size
	case len(samples) > 1 && samples[0].size == samples[1].size:
		return samples[0].size
	}
	seen := samples[0]
	scale := func(stated, shown int64) int64 {
		return stated + int64(float64(max(shown-stated, 0))*float64(vCPUs)/float64(seen.vCPUs))
	}
	return podSize{
		scale(template.milliCPU, seen.size.milliCPU), scale(template.memory, seen.size.memory), scale(template.storage, seen.size.storage),
	}
}

// otherDaemon is named kind/name, so that it is never taken for a DaemonSet.
func otherDaemon(r reading) *Daemon {
	namespace, name, _ := strings.Cut(r.name, "/")
	return &Daemon{Name: name, Shape: &Shape{Namespace: namespace, Needs: &Needs{
		Requests:    r.value.size.requests().With(corev1.ResourcePods, 1),
		Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
	}}}
}

// expectedDaemons gives the DaemonSets that a node lacks the size that they will have there. Room for the other daemons
// is kept only while it boots, since nothing says for certain that they will come.
func (s *State) expectedDaemons(node *Node, src *sourceEntry) []*Daemon {
	daemons := s.daemons.missingFrom(node)
	var overhead Overhead
	switch {
	case len(daemons) == 0 && node.Phase != Booting:
	case node.Type != nil:
		overhead = s.predictorFor(src).overhead(node.Type)
	case src.pool != nil && len(src.offerings.Offerings) > 0:
		overhead = src.offerings.Offerings[0].Overhead
	}
	for i, daemon := range daemons {
		daemons[i] = overhead.Sized(daemon)
	}
	if node.Phase != Booting {
		return daemons
	}
	for _, daemon := range overhead.OtherDaemons {
		name := daemon.Shape.Namespace + "/" + daemon.Name
		if !slices.ContainsFunc(node.Pods, func(pod *Pod) bool { return pod.BelongsToNode() && daemonNameOf(pod) == name }) {
			daemons = append(daemons, daemon)
		}
	}
	return daemons
}
