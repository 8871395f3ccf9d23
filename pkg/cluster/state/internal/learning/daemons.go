package learning

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

func daemonSetName(d *cluster.Daemon) string {
	return daemonName(d.Shape.Namespace, cluster.KindDaemonSet, d.Name)
}

// Overhead predicts the size of daemons on a type. It prefers the source's own nodes, and falls back to any in the
// cluster.
func (p *Predictor) Overhead(t *catalog.InstanceType) cluster.Overhead {
	var overhead cluster.Overhead
	all := p.evidenceFor(t)
	for _, daemon := range p.daemonSets {
		f := fact{factDaemonSet, daemonSetName(daemon)}
		samples := p.common.daemonSets[f.name]
		if at := slices.IndexFunc(all, func(e evidence) bool { return e.fact == f }); at >= 0 {
			samples = all[at].samples()
		}
		size := sizeOn(t.VCPU, samples, sizeOf(daemon.Shape.Requests))
		key := reading{f, factValue{size: size}}
		if p.daemons[key] == nil {
			p.daemons[key] = daemon.AtLeast(size.requests())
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
	return leastForEachSize(lo.Map(e.references, func(other reference, _ int) daemonSample {
		return daemonSample{other.VCPU, other.facts[e.fact].size}
	}))
}

// sizeOn predicts a DaemonSet's size on a node, from the largest sampled nodes that are no larger. If all samples are
// larger, the pod's size may depend on the node's, so it is scaled down unless two node sizes agree on it.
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
	scale := func(stated, observed int64) int64 {
		return stated + int64(float64(max(observed-stated, 0))*float64(vCPUs)/float64(seen.vCPUs))
	}
	return podSize{
		scale(template.milliCPU, seen.size.milliCPU), scale(template.memory, seen.size.memory), scale(template.storage, seen.size.storage),
	}
}

// otherDaemon builds a daemon named kind/name, so that it is never mistaken for a DaemonSet.
func otherDaemon(r reading) *cluster.Daemon {
	namespace, name, _ := strings.Cut(r.name, "/")
	return &cluster.Daemon{Name: name, Shape: &cluster.Shape{Namespace: namespace, Needs: &cluster.Needs{
		Requests:    r.value.size.requests().With(corev1.ResourcePods, 1),
		Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
	}}}
}
