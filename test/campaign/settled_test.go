package campaign

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/test/fixtures/account"
	"github.com/fleetwright/fleetwright/test/fixtures/store"
)

// unsettled says what keeps the cluster from being at rest, or is empty.
func (w *world) unsettled() string {
	var problems []string
	unless := func(fine bool, format string, args ...any) {
		if !fine {
			problems = append(problems, fmt.Sprintf(format, args...))
		}
	}
	for _, load := range w.workloads {
		unless(w.isRunning(load), "%d of %s's %d pods run", lo.CountBy(w.podsOf(load), isHealthy), load.name, load.replicas)
	}
	for _, pod := range store.All[*corev1.Pod](w.store) {
		unless(!isReleased(pod), "%s is released", pod.Name)
	}
	var owned, nodes []string
	for _, m := range store.All[*v1alpha1.Machine](w.store) {
		owned, nodes = append(owned, m.Status.InstanceID), append(nodes, m.Status.NodeName)
		unless(m.DeletionTimestamp == nil && m.Status.Disruption == nil && m.Is(v1alpha1.ConditionDelivered), "%s is a %s",
			m.Name, summary(m))
	}
	for _, node := range store.All[*corev1.Node](w.store) {
		if !w.audit.foreign[node.Name] {
			_, held := node.Annotations[v1alpha1.AnnotationHold]
			_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
			cordoned := node.Spec.Unschedulable && !w.audit.cordonedByHand[node.Name]
			unless(node.DeletionTimestamp == nil && !held && !excluded && !cordoned && hasOnlyHints(node), "%s is a %s",
				node.Name, summary(node))
			unless(slices.Contains(nodes, node.Name), "%s has no Machine", node.Name)
		}
	}
	for _, p := range store.All[*v1alpha1.Provisioner](w.store) {
		unless(p.DeletionTimestamp == nil, "Provisioner %s is still being deleted: %s", p.Name,
			lo.FromPtr(meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionReady)).Message)
	}
	for _, pool := range w.pools() {
		unless(pool.GetDeletionTimestamp() == nil && w.isAtRest(pool), "%s is a %s: %s",
			pool.GetName(), summary(pool), readiness(pool).Message)
	}
	live := lo.Map(w.ourInstances(), func(i awssim.Instance, _ int) string { return i.ID })
	unless(lo.ElementsMatch(owned, live), "the Machines own %q, and %q are live", owned, live)
	unless(w.clock.Since(w.lastWrite) >= quietPeriod, "the controller still writes")
	if len(problems) == 0 && len(w.poolNames) > 0 {
		strays := w.strayGroups()
		unless(len(strays) == 0, "the groups %q have no pool", strays)
	}
	return strings.Join(problems, "; ")
}

func readiness(pool v1alpha1.Pool) metav1.Condition {
	return lo.FromPtr(meta.FindStatusCondition(pool.PoolStatus().Conditions, v1alpha1.ConditionReady))
}

// isAtRest reports whether a pool is ready, and has as many instances as its spec allows.
func (w *world) isAtRest(pool v1alpha1.Pool) bool {
	if pool.GetName() == takenName {
		return readiness(pool).Reason == "NotOurs"
	}
	spec := pool.PoolSpec()
	size := int32(lo.CountBy(w.ourInstances(), func(i awssim.Instance) bool { return poolOf(i) == pool.Ref().String() }))
	// A node group stays degraded after a failed launch until its next one, which may never be needed.
	ready := readiness(pool).Status == metav1.ConditionTrue || readiness(pool).Reason == "Degraded"
	return ready && size == lo.FromPtrOr(spec.Replicas, lo.Clamp(size, spec.MinSize, spec.MaxSize))
}

func (w *world) strayGroups() []string {
	service := autoscaling.NewFromConfig(account.Config(w.sim))
	reply := lo.Must(service.DescribeAutoScalingGroups(w.ctx, &autoscaling.DescribeAutoScalingGroupsInput{}))
	wanted := lo.Map(w.pools(), func(pool v1alpha1.Pool, _ int) string { return pool.PoolStatus().AutoScalingGroup })
	return lo.FilterMap(reply.AutoScalingGroups, func(group types.AutoScalingGroup, _ int) (string, bool) {
		name := *group.AutoScalingGroupName
		return name, !w.audit.foreign[name] && !slices.Contains(wanted, name)
	})
}
