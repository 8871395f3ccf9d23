package state

import (
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/learning"
)

type daemonTable struct {
	objects collections.Store[*appsv1.DaemonSet]
	entries []daemonEntry
	list    []*cluster.Daemon
}

type daemonEntry struct {
	*cluster.Daemon
	shape    *internedShape
	affinity nodeaffinity.RequiredNodeAffinity
}

func (s *Cache) applyDaemonSet(set *appsv1.DaemonSet, gone bool) Change {
	gone = gone || set.DeletionTimestamp != nil
	old := s.daemons.objects.Apply(set, gone)
	if gone && old == nil {
		return 0
	}
	updated := !gone && old != nil && old != set
	if updated && reflect.DeepEqual(old.Spec.Template, set.Spec.Template) && s.assumesPending(old) == s.assumesPending(set) {
		return 0
	}
	s.stale |= staleDaemons
	return Other
}

func (s *Cache) refreshDaemons() {
	var entries []daemonEntry
	var list []*cluster.Daemon
	for _, set := range s.daemons.objects.Sorted() {
		pod := s.admission.admit(daemonPod(set))
		needs := cluster.NeedsOf(pod)
		if s.fitsNoType(needs.Requests) {
			continue // Its pods will run nowhere, and keeping room for them would stop every launch.
		}
		shape := s.shapes.acquire(set.Namespace, pod.Labels, &needs)
		daemon := &cluster.Daemon{
			Name:             set.Name,
			Shape:            shape.Shape,
			AssumePending:    s.assumesPending(set),
			CustomNetworking: hasCustomNetworking(&set.Spec.Template.Spec),
			DeviceDriver:     DeviceDriverOf(set),
		}
		affinity := nodeaffinity.NewRequiredNodeAffinity(shape.NodeSelector, shape.Affinity)
		entries, list = append(entries, daemonEntry{daemon, shape, affinity}), append(list, daemon)
	}
	unused := entries
	if !slices.EqualFunc(list, s.daemons.list, func(a, b *cluster.Daemon) bool { return *a == *b }) {
		if slices.ContainsFunc(slices.Concat(list, s.daemons.list), func(d *cluster.Daemon) bool { return d.DeviceDriver != "" }) {
			s.stale |= staleOfferings
		}
		unused = s.daemons.entries
		s.daemons.entries, s.daemons.list = entries, list
		s.invalidateComputeType()
		s.stale |= staleAllNodes
	}
	for _, entry := range unused {
		s.shapes.release(entry.shape)
	}
}

func (s *Cache) assumesPending(set *appsv1.DaemonSet) bool {
	return s.options.Offline && !makesNoPods(set)
}

func (s *Cache) fitsNoType(requests catalog.Resources) bool {
	return len(s.catalog.Types) > 0 && !slices.ContainsFunc(s.catalog.Types, func(t *catalog.InstanceType) bool {
		return requests.MilliCPU <= int64(t.VCPU)*1000 && requests.Memory <= t.MemoryMiB<<20
	})
}

// daemonPod returns a DaemonSet's pod, with the tolerations that the DaemonSet controller adds.
func daemonPod(set *appsv1.DaemonSet) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
	pod.Namespace = set.Namespace
	pod.Spec.Tolerations = slices.Clone(pod.Spec.Tolerations)
	tolerate := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			toleration := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
		}
	}
	tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(corev1.TaintEffectNoSchedule,
		corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if pod.Spec.HostNetwork {
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	return pod
}

// missingFrom returns the DaemonSets that match a node and have no pod on it.
func (t *daemonTable) missingFrom(node *cluster.Node) []*cluster.Daemon {
	var daemons []*cluster.Daemon
	for _, entry := range t.entries {
		present := slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool {
			return pod.Owner == cluster.Owner{Kind: cluster.KindDaemonSet, Name: entry.Name} && pod.Namespace == entry.Shape.Namespace
		})
		if !present && entry.matches(node) {
			daemons = append(daemons, entry.Daemon)
		}
	}
	return daemons
}

func (d daemonEntry) matches(node *cluster.Node) bool {
	repels := func(taint corev1.Taint) bool {
		return cluster.IsHardTaint(taint) && !isOurTaint(taint) && !d.Shape.Tolerates(taint)
	}
	if slices.ContainsFunc(node.Taints, repels) {
		return false
	}
	// A selector that does not parse matches nothing, for kube-scheduler too.
	matches, _ := d.affinity.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}})
	return matches
}

// expectedDaemons returns the daemons that have yet to start on a node, at their predicted size. Static pods and other
// controllers' daemons count only while it boots, because nothing guarantees that they will come.
func (s *Cache) expectedDaemons(node *cluster.Node, src *sourceEntry) []*cluster.Daemon {
	daemons := s.daemons.missingFrom(node)
	var overhead cluster.Overhead
	switch {
	case len(daemons) == 0 && node.Phase != cluster.Booting:
	case node.Type != nil:
		overhead = s.predictorFor(src).Overhead(node.Type)
	case src.pool != nil && len(src.offerings.Offerings) > 0:
		overhead = src.offerings.Offerings[0].Overhead
	}
	for i, daemon := range daemons {
		daemons[i] = overhead.Sized(daemon)
	}
	if node.Phase != cluster.Booting {
		return daemons
	}
	for _, daemon := range overhead.OtherDaemons {
		name := daemon.Shape.Namespace + "/" + daemon.Name
		if !slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool { return pod.BelongsToNode() && learning.DaemonName(pod) == name }) {
			if s.options.Offline {
				daemon = &cluster.Daemon{Name: daemon.Name, Shape: daemon.Shape, AssumePending: true}
			}
			daemons = append(daemons, daemon)
		}
	}
	return daemons
}

// customNetworking is the setting under which the VPC CNI gives pods the addresses of other subnets than their node's.
var customNetworking = corev1.EnvVar{Name: "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG", Value: "true"}

func hasCustomNetworking(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(spec.Containers, func(container corev1.Container) bool {
		return slices.ContainsFunc(container.Env, func(variable corev1.EnvVar) bool {
			return variable.Name == customNetworking.Name && strings.EqualFold(variable.Value, customNetworking.Value)
		})
	})
}
