package scheduler

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
)

// node has no Node while pods are bound to a name that none has.
type node struct {
	*corev1.Node
	allocatable, requested resources
	// scored is requested, with a default for each container that asks for nothing.
	scored resources
}

// pod is one that has not finished.
type pod struct {
	*corev1.Pod
	group *group
	node  *node

	backoff     time.Duration
	backoffEnds time.Time
}

// resources has CPU in thousandths.
type resources struct {
	cpu, memory, pods int64
	others            map[corev1.ResourceName]int64
}

func resourcesOf(list corev1.ResourceList) resources {
	r := resources{cpu: list.Cpu().MilliValue(), memory: list.Memory().Value(), pods: list.Pods().Value()}
	r.others = map[corev1.ResourceName]int64{}
	for name, amount := range list {
		if name != corev1.ResourceCPU && name != corev1.ResourceMemory && name != corev1.ResourcePods {
			r.others[name] = amount.Value()
		}
	}
	return r
}

func (r *resources) add(more resources, times int64) {
	r.cpu, r.memory, r.pods = r.cpu+times*more.cpu, r.memory+times*more.memory, r.pods+times*more.pods
	for name, amount := range more.others {
		r.others[name] += times * amount
	}
}

func (s *Scheduler) nodeNamed(name string) *node {
	if s.byName[name] == nil {
		s.byName[name] = &node{requested: resourcesOf(nil), scored: resourcesOf(nil)}
	}
	return s.byName[name]
}

func (s *Scheduler) nodeChanged(object *corev1.Node, gone bool) {
	n := s.nodeNamed(object.Name)
	if gone {
		s.nodes, n.Node, s.podsChanged = lo.Without(s.nodes, n), nil, true
		return
	}
	if n.Node == nil {
		s.nodes = append(s.nodes, n)
	}
	allocatable := resourcesOf(object.Status.Allocatable)
	s.roomChanged = s.roomChanged || n.Node == nil || n.Spec.Unschedulable != object.Spec.Unschedulable ||
		!maps.Equal(n.Labels, object.Labels) || !reflect.DeepEqual(n.allocatable, allocatable) ||
		!slices.EqualFunc(n.Spec.Taints, object.Spec.Taints, func(a, b corev1.Taint) bool { return a.MatchTaint(&b) })
	n.Node, n.allocatable = object, allocatable
}

func (s *Scheduler) podChanged(object *corev1.Pod, gone bool) {
	p := s.pods[object.Name]
	switch {
	case gone || kubelet.Finished(object):
		if p != nil {
			s.roomChanged = s.roomChanged || p.node != nil
			s.count(p, -1)
			s.leave(p.group)
			delete(s.pods, object.Name)
		}
		return
	case p == nil:
		p = &pod{Pod: object, group: s.join(object)}
		s.pods[object.Name], s.active = p, append(s.active, p)
	case !maps.Equal(p.Labels, object.Labels):
		s.count(p, -1)
		s.leave(p.group)
		p.group = s.join(object)
	case p.Spec.NodeName == object.Spec.NodeName && (p.DeletionTimestamp == nil) == (object.DeletionTimestamp == nil):
		p.Pod = object
		return
	default:
		s.count(p, -1)
	}
	if p.Pod = object; object.Spec.NodeName != "" {
		p.node = s.nodeNamed(object.Spec.NodeName)
		s.count(p, 1)
	}
}

// count adds a pod to its node, or with -1 takes it off.
func (s *Scheduler) count(p *pod, times int64) {
	if p.node == nil {
		return
	}
	s.podsChanged = true
	p.node.requested.add(p.group.requests, times)
	p.node.scored.add(p.group.scored, times)
	placed := p.group.placed[p.node]
	placed.all += times
	if p.DeletionTimestamp == nil {
		placed.staying += times
	}
	if p.group.placed[p.node] = placed; placed.all == 0 {
		delete(p.group.placed, p.node)
	}
}
