package state

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/storage"
)

type workload struct {
	template *corev1.Pod
	owner    cluster.Owner
	count    int
}

// AddReplicas adds the pods of a workload in a file, named name-0 and so on. Where another pod has such a name
// already, the owner's kind is added to it.
func (s *Cache) AddReplicas(namespace, name string, template *corev1.PodTemplateSpec, owner cluster.Owner, count int) {
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.UID = namespace, name, ""
	s.change(func() Change {
		if count <= 0 {
			return 0
		}
		s.pods.workloads = append(s.pods.workloads, workload{pod, owner, count})
		return PendingPods
	})
}

// expandWorkloads works out each workload's shape once, for all of its replicas.
func (s *Cache) expandWorkloads() {
	slices.SortStableFunc(s.pods.workloads, func(a, b workload) int { return cmp.Compare(a.owner.Kind, b.owner.Kind) })
	for _, w := range s.pods.workloads {
		admitted := s.admitFromFile(w.template)
		shape := s.shapeOf(admitted, w.owner)
		first := podOf(completePod(admitted), true)
		first.Owner = w.owner
		shape.users += w.count - 1
		pods, entries := make([]cluster.Pod, w.count), make([]podEntry, w.count)
		for i := range pods {
			pod, entry := &pods[i], &entries[i]
			*pod, entry.unadmitted = *first, w.template
			pod.Name = first.Name + "-" + strconv.Itoa(i)
			for s.pods.entries[podName(pod)] != nil {
				pod.Name += "." + strings.ToLower(w.owner.Kind)
			}
			s.pods.entries[podName(pod)] = entry
			s.setPod(entry, pod, shape, storage.MountsOf(admitted, pod.Name))
		}
	}
	s.pods.workloads = nil
}
