package nodes

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
)

// devices is the state of one node's drivers for resource claims.
type devices struct {
	// running holds the slices of the drivers that run now.
	running []*resourcev1.ResourceSlice
	// published has the name of each slice that exists, and when its driver stopped, or zero.
	published map[string]time.Time
	// prepared holds the claims of the pods that have got their devices, by the pod's UID.
	prepared map[types.UID][]*resourcev1.ResourceClaim
}

// syncDevices publishes the slices of the drivers that run, wipes those of the others, and frees the devices of pods that
// have ended. The garbage collector removes a deleted Node's slices.
func (m *manager) syncDevices(ctx context.Context, d *devices, instance awssim.Instance, node *corev1.Node, pods []*corev1.Pod) error {
	maps.DeleteFunc(d.prepared, func(uid types.UID, _ []*resourcev1.ResourceClaim) bool {
		return !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.UID == uid && !kubelet.Finished(pod) })
	})
	api := m.client.ResourceV1().ResourceSlices()
	d.running = kubelet.ResourceSlices(node, pods, instance, m.Catalog.Type(instance.Type))
	for _, slice := range d.running {
		if !lo.HasKey(d.published, slice.Name) {
			if _, err := api.Create(ctx, slice, metav1.CreateOptions{}); client.IgnoreAlreadyExists(err) != nil {
				return err
			}
		}
		d.published = lo.Assign(d.published, map[string]time.Time{slice.Name: {}})
	}
	for name, stopped := range d.published {
		if slices.ContainsFunc(d.running, func(slice *resourcev1.ResourceSlice) bool { return slice.Name == name }) {
			continue
		}
		d.published[name] = cmp.Or(stopped, time.Now())
		if m.reached(d.published[name].Add(kubelet.SlicesWipedAfter), instance) {
			if err := api.Delete(ctx, name, metav1.DeleteOptions{}); client.IgnoreNotFound(err) != nil {
				return err
			}
			delete(d.published, name)
		}
	}
	return nil
}

// hasDevices reports whether a pod's claims are prepared, and tries again later if they cannot be.
func (m *manager) hasDevices(ctx context.Context, d *devices, instance awssim.Instance, pod *corev1.Pod) bool {
	if len(pod.Spec.ResourceClaims) == 0 || lo.HasKey(d.prepared, pod.UID) {
		return true
	}
	err := m.prepareClaims(ctx, d, pod)
	if err != nil {
		m.Log.Warn("cannot prepare a pod's devices", "pod", pod.Namespace+"/"+pod.Name, "node", pod.Spec.NodeName, "reason", err)
		m.queue.AddAfter(instance.ID, retryInterval)
	}
	return err == nil
}

// prepareClaims reads each claim from the API server, as a kubelet does.
func (m *manager) prepareClaims(ctx context.Context, d *devices, pod *corev1.Pod) error {
	names, err := kubelet.ClaimNames(pod)
	if err != nil {
		return err
	}
	var claims []*resourcev1.ResourceClaim
	for _, name := range names {
		claim, err := m.client.ResourceV1().ResourceClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if err := kubelet.PrepareClaim(pod, claim, d.running, append(lo.Flatten(lo.Values(d.prepared)), claims...)); err != nil {
			return err
		}
		claims = append(claims, claim)
	}
	d.prepared = lo.Assign(d.prepared, map[types.UID][]*resourcev1.ResourceClaim{pod.UID: claims})
	return nil
}
