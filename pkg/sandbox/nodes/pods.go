package nodes

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
)

const retryInterval = time.Second

// podWrite is a write that the cache does not show yet. pod is nil for a deletion.
type podWrite struct {
	replaces []string
	pod      *corev1.Pod
}

func (m *manager) podsOn(nodeName string) []*corev1.Pod {
	objects, _ := m.pods.ByIndex(byNode, nodeName) // the index exists
	return lo.Map(objects, func(object any, _ int) *corev1.Pod { return object.(*corev1.Pod) })
}

// withOwnWrites corrects pods from the cache, so that nothing is written twice or admitted against stale usage.
func (n *simulatedNode) withOwnWrites(cached []*corev1.Pod) []*corev1.Pod {
	unseen := map[types.UID]podWrite{}
	pods := lo.FilterMap(cached, func(pod *corev1.Pod, _ int) (*corev1.Pod, bool) {
		write := n.writtenPods[pod.UID]
		if !slices.Contains(write.replaces, pod.ResourceVersion) {
			return pod, true
		}
		unseen[pod.UID] = write
		return write.pod, write.pod != nil
	})
	n.writtenPods = unseen
	return pods
}

func (n *simulatedNode) wrote(before, after *corev1.Pod) {
	n.writtenPods[before.UID] = podWrite{append(n.writtenPods[before.UID].replaces, before.ResourceVersion), after}
}

func (m *manager) syncPods(ctx context.Context, n *simulatedNode, instance awssim.Instance, node *corev1.Node, pods []*corev1.Pod) error {
	mounted := func(pod *corev1.Pod) bool {
		return m.mounted(pod, node, instance) && m.hasDevices(ctx, &n.devices, instance, pod)
	}
	todo := m.PodTimes.SyncPods(node, pods, mounted, time.Now())
	if len(todo.Reject) > 0 {
		// The cache may lag behind the Node that the pod was bound to.
		fresh, err := m.client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		todo = m.PodTimes.SyncPods(fresh, pods, mounted, time.Now())
	}
	m.reached(todo.Again, instance)
	for _, pod := range todo.Remove {
		options := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
		if err := m.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options); client.IgnoreNotFound(err) != nil {
			return err
		}
		n.wrote(pod, nil)
	}
	for _, pod := range slices.Concat(todo.Update, todo.Reject) {
		saved, err := m.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		if err != nil {
			return err
		}
		n.wrote(pod, saved)
		if slices.Contains(todo.Reject, pod) {
			m.Log.Error("rejected a pod", "pod", pod.Namespace+"/"+pod.Name, "node", node.Name, "reason", pod.Status.Message)
		}
	}
	return nil
}

func (m *manager) mounted(pod *corev1.Pod, node *corev1.Node, instance awssim.Instance) bool {
	names, bound := m.volumes.VolumesOf(pod)
	if !bound {
		m.queue.AddAfter(instance.ID, retryInterval)
		return false
	}
	return lo.EveryBy(names, func(name corev1.UniqueVolumeName) bool {
		return slices.ContainsFunc(node.Status.VolumesAttached, func(v corev1.AttachedVolume) bool { return v.Name == name })
	})
}

// volumesInUse keeps kube-controller-manager from detaching a volume under its pod.
func (m *manager) volumesInUse(pods []*corev1.Pod) []corev1.UniqueVolumeName {
	var inUse []corev1.UniqueVolumeName
	for _, pod := range pods {
		if !kubelet.Finished(pod) {
			names, _ := m.volumes.VolumesOf(pod)
			inUse = append(inUse, names...)
		}
	}
	slices.Sort(inUse)
	return slices.Compact(inUse)
}

// drain does what EKS does to a managed node before it terminates the instance.
func (m *manager) drain(ctx context.Context, instance awssim.Instance, node *corev1.Node, pods []*corev1.Pod) error {
	if !node.Spec.Unschedulable {
		cordon := []byte(`{"spec":{"unschedulable":true}}`)
		_, err := m.client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, cordon, metav1.PatchOptions{})
		return err
	}
	left := lo.Reject(pods, func(pod *corev1.Pod, _ int) bool {
		owner := metav1.GetControllerOf(pod)
		return kubelet.Finished(pod) || owner != nil && owner.Kind == "DaemonSet"
	})
	if len(left) == 0 {
		m.Cloud.ReportDrained(instance.ID)
		return nil
	}
	m.queue.AddAfter(instance.ID, retryInterval)
	for _, pod := range left {
		if pod.DeletionTimestamp != nil {
			continue
		}
		err := m.client.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
			SubResource("eviction").Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}).MaxRetries(0).Do(ctx).Error()
		if err != nil && !apierrors.IsTooManyRequests(err) {
			m.Log.Warn("cannot evict", "pod", pod.Namespace+"/"+pod.Name, "error", err)
		}
	}
	return nil
}
