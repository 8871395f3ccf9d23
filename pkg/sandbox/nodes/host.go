package nodes

import (
	"context"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/internal/work"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
)

// simulatedNode is one instance as a node.
type simulatedNode struct {
	// latest is guarded by the fleet's mutex.
	latest awssim.Instance
	// lease belongs to the lease worker, and the rest to the worker that syncs the instance.
	lease *coordinationv1.Lease

	kubelet           *kubelet.Kubelet
	refused           bool
	registered, ended time.Time
	hasVolumeDriver   bool
	writtenPods       map[types.UID]podWrite
}

func (f *manager) sync(ctx context.Context, id string) error {
	h, instance := f.lookUp(id)
	if h == nil || h.refused {
		return nil
	}
	if h.registered.IsZero() {
		return f.register(ctx, h, instance)
	}
	// Like a real kubelet, this one does not register again when its Node is deleted.
	node := f.nodeOf(instance)
	if node == nil {
		return nil
	}
	if instance.Ended() {
		return f.deleteNode(ctx, h, instance, node)
	}
	// Each write to the Node comes back as an event, which brings the next step.
	if tended, changed := kubelet.Tend(node, instance); changed {
		_, err := f.client.CoreV1().Nodes().Update(ctx, tended, metav1.UpdateOptions{})
		return err
	}
	pods := h.withOwnWrites(f.podsOn(node.Name))
	if instance.Draining {
		if err := f.drain(ctx, instance, node, pods); err != nil {
			return err
		}
	}
	if !kubelet.Alive(instance) {
		return nil
	}
	if wrote, err := f.report(ctx, h, instance, node, pods); wrote || err != nil || instance.Unhealthy {
		return err
	}
	return f.syncPods(ctx, h, instance, node, pods)
}

func (f *manager) nodeOf(instance awssim.Instance) *corev1.Node {
	node, err := f.nodes.Get(instance.PrivateDNSName)
	if err != nil || node.Spec.ProviderID != kubelet.ProviderID(instance) {
		return nil
	}
	return node
}

// reached reports whether a moment has come, and otherwise has the instance synced then.
func (f *manager) reached(moment time.Time, instance awssim.Instance) bool {
	wait := time.Until(moment)
	if wait > 0 {
		f.queue.AddAfter(instance.ID, wait)
	}
	return wait <= 0
}

func (f *manager) register(ctx context.Context, h *simulatedNode, instance awssim.Instance) (err error) {
	if !kubelet.Alive(instance) || !f.reached(instance.LaunchedAt.Add(f.BootDelay+jitter(instance.ID, f.BootJitter)), instance) {
		return nil
	}
	if h.kubelet, err = kubelet.Boot(instance, f.Catalog.Type(instance.Type), f.Cluster); err != nil {
		f.Log.Error("instance cannot join", "instance", instance.ID, "reason", err)
		h.refused = true
		f.Cloud.ReportBoot(instance.ID, false)
		return nil
	}
	// An earlier attempt may have worked though its reply was lost.
	if f.nodeOf(instance) == nil {
		if _, err := f.client.CoreV1().Nodes().Create(ctx, h.kubelet.Register(instance, time.Now()), metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("registering: %w", err)
		}
	}
	h.registered = time.Now()
	f.mutex.Lock()
	f.owners[instance.PrivateDNSName] = instance.ID
	f.mutex.Unlock()
	f.Log.Info("registered", "instance", instance.ID, "node", instance.PrivateDNSName, "type", instance.Type)
	f.queue.Add(instance.ID)
	f.leases.AddAfter(instance.ID, jitter(instance.ID, f.Heartbeat))
	return nil
}

func (f *manager) deleteNode(ctx context.Context, h *simulatedNode, instance awssim.Instance, node *corev1.Node) error {
	if h.ended.IsZero() {
		h.ended = time.Now()
	}
	if node.DeletionTimestamp != nil || !f.reached(h.ended.Add(kubelet.NodeDeletedAfter), instance) {
		return nil
	}
	f.Log.Info("deleting the node of an instance that has ended", "instance", instance.ID, "node", node.Name)
	return f.client.CoreV1().Nodes().Delete(ctx, node.Name, *metav1.NewPreconditionDeleteOptions(string(node.UID)))
}

// report brings the Node's status and its CSINode up to date. It returns whether it wrote the Node.
func (f *manager) report(ctx context.Context, h *simulatedNode, instance awssim.Instance, node *corev1.Node, pods []*corev1.Pod) (bool, error) {
	f.reached(h.registered.Add(kubelet.ReadyAfter), instance)
	f.reached(h.registered.Add(kubelet.DevicesAfter), instance)
	f.reached(h.registered.Add(instance.NodeSetup.LabelsAfter), instance)
	next, changed := h.kubelet.Report(node, instance, h.registered, time.Now())
	if !instance.Unhealthy {
		next.Status.VolumesInUse = f.volumesInUse(pods)
	}
	if changed || !slices.Equal(next.Status.VolumesInUse, node.Status.VolumesInUse) {
		_, err := f.client.CoreV1().Nodes().UpdateStatus(ctx, next, metav1.UpdateOptions{})
		return true, err
	}
	if h.hasVolumeDriver || !kubelet.Ready(node) {
		return false, nil
	}
	f.Cloud.ReportBoot(instance.ID, true)
	_, err := f.client.StorageV1().CSINodes().Create(ctx, h.kubelet.CSINode(node, instance), metav1.CreateOptions{})
	err = work.Ignore(err, apierrors.IsAlreadyExists)
	h.hasVolumeDriver = err == nil
	return false, err
}

func (f *manager) renewLease(ctx context.Context, id string) error {
	h, instance := f.lookUp(id)
	if h == nil || instance.Ended() {
		return nil
	}
	f.leases.AddAfter(id, f.Heartbeat)
	node := f.nodeOf(instance)
	if node == nil || !kubelet.Alive(instance) {
		return nil
	}
	// An update with no resource version creates a lease that is absent.
	lease := h.lease
	if lease == nil {
		lease = &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: node.Name, OwnerReferences: kubelet.OwnedBy(node)},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(node.Name)},
		}
	}
	leases := f.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	lease.Spec.RenewTime = new(metav1.NowMicro())
	renewed, err := leases.Update(ctx, lease, metav1.UpdateOptions{})
	if err == nil {
		h.lease = renewed
		return nil
	}
	// A reply was lost, or the lease is a predecessor's.
	h.lease = nil
	if current, getErr := leases.Get(ctx, node.Name, metav1.GetOptions{}); getErr == nil {
		current.OwnerReferences, h.lease = kubelet.OwnedBy(node), current
	}
	return err
}
