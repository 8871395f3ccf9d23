package nodes

import (
	"context"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
)

// simulatedNode is the state of one instance's node.
type simulatedNode struct {
	// latest is guarded by the manager's mutex.
	latest awssim.Instance
	// lease belongs to the lease worker, and the rest to the worker that syncs the instance.
	lease *coordinationv1.Lease

	kubelet           *kubelet.Kubelet
	refused           bool
	registered, ended time.Time
	hasVolumeDriver   bool
	writtenPods       map[types.UID]podWrite
	devices           devices
}

func (m *manager) sync(ctx context.Context, id string) error {
	n, instance := m.lookUp(id)
	if n == nil || n.refused {
		return nil
	}
	if n.registered.IsZero() {
		return m.register(ctx, n, instance)
	}
	// Like a real kubelet, this one does not register again when its Node is deleted.
	node := m.nodeOf(instance)
	if node == nil {
		return nil
	}
	if instance.Ended() {
		return m.deleteNode(ctx, n, instance, node)
	}
	// Each write to the Node comes back as an event, which brings the next step.
	if updated, changed := kubelet.SyncCloudMetadata(node, instance); changed {
		_, err := m.client.CoreV1().Nodes().Update(ctx, updated, metav1.UpdateOptions{})
		return err
	}
	pods := n.withOwnWrites(m.podsOn(node.Name))
	if instance.Draining {
		if err := m.drain(ctx, instance, node, pods); err != nil {
			return err
		}
	}
	if !kubelet.Alive(instance) {
		return nil
	}
	if wrote, err := m.report(ctx, n, instance, node, pods); wrote || err != nil || instance.Unhealthy {
		return err
	}
	if err := m.syncDevices(ctx, &n.devices, instance, node, pods); err != nil {
		return err
	}
	return m.syncPods(ctx, n, instance, node, pods)
}

func (m *manager) nodeOf(instance awssim.Instance) *corev1.Node {
	node, err := m.nodes.Get(instance.PrivateDNSName)
	if err != nil || node.Spec.ProviderID != kubelet.ProviderID(instance) {
		return nil
	}
	return node
}

// reached reports whether a moment has come. If it has not, it schedules a sync of the instance for that moment.
func (m *manager) reached(moment time.Time, instance awssim.Instance) bool {
	wait := time.Until(moment)
	if wait > 0 {
		m.queue.AddAfter(instance.ID, wait)
	}
	return wait <= 0
}

func (m *manager) register(ctx context.Context, n *simulatedNode, instance awssim.Instance) (err error) {
	if !kubelet.Alive(instance) || !m.reached(instance.LaunchedAt.Add(m.BootDelay+jitter(instance.ID, m.BootJitter)), instance) {
		return nil
	}
	if n.kubelet, err = kubelet.Boot(instance, m.Catalog.Type(instance.Type), m.Cluster); err != nil {
		m.Log.Error("instance cannot join", "instance", instance.ID, "reason", err)
		n.refused = true
		m.Cloud.ReportBoot(instance.ID, false)
		return nil
	}
	// An earlier attempt may have worked though its reply was lost.
	if m.nodeOf(instance) == nil {
		if _, err := m.client.CoreV1().Nodes().Create(ctx, n.kubelet.Register(instance, time.Now()), metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("registering: %w", err)
		}
	}
	n.registered = time.Now()
	m.mutex.Lock()
	m.owners[instance.PrivateDNSName] = instance.ID
	m.mutex.Unlock()
	m.Log.Info("registered", "instance", instance.ID, "node", instance.PrivateDNSName, "type", instance.Type)
	m.queue.Add(instance.ID)
	m.leases.AddAfter(instance.ID, jitter(instance.ID, m.Heartbeat))
	return nil
}

func (m *manager) deleteNode(ctx context.Context, n *simulatedNode, instance awssim.Instance, node *corev1.Node) error {
	if n.ended.IsZero() {
		n.ended = time.Now()
	}
	if node.DeletionTimestamp != nil || !m.reached(n.ended.Add(kubelet.NodeDeletedAfter), instance) {
		return nil
	}
	m.Log.Info("deleting the node of an instance that has ended", "instance", instance.ID, "node", node.Name)
	return m.client.CoreV1().Nodes().Delete(ctx, node.Name, *metav1.NewPreconditionDeleteOptions(string(node.UID)))
}

// report brings the Node's status and its CSINode up to date. It returns whether it wrote the Node.
func (m *manager) report(
	ctx context.Context, n *simulatedNode, instance awssim.Instance, node *corev1.Node, pods []*corev1.Pod,
) (bool, error) {
	m.reached(n.registered.Add(kubelet.ReadyAfter), instance)
	m.reached(n.registered.Add(kubelet.DevicesAfter), instance)
	m.reached(n.registered.Add(instance.NodeSetup.LabelsAfter), instance)
	next, changed := n.kubelet.Report(node, instance, n.registered, time.Now())
	if !instance.Unhealthy {
		next.Status.VolumesInUse = m.volumesInUse(pods)
	}
	if changed || !slices.Equal(next.Status.VolumesInUse, node.Status.VolumesInUse) {
		_, err := m.client.CoreV1().Nodes().UpdateStatus(ctx, next, metav1.UpdateOptions{})
		return true, err
	}
	if n.hasVolumeDriver || !kubelet.Ready(node) {
		return false, nil
	}
	m.Cloud.ReportBoot(instance.ID, true)
	_, err := m.client.StorageV1().CSINodes().Create(ctx, n.kubelet.CSINode(node, instance), metav1.CreateOptions{})
	err = client.IgnoreAlreadyExists(err)
	n.hasVolumeDriver = err == nil
	return false, err
}

func (m *manager) renewLease(ctx context.Context, id string) error {
	n, instance := m.lookUp(id)
	if n == nil || instance.Ended() {
		return nil
	}
	m.leases.AddAfter(id, m.Heartbeat)
	node := m.nodeOf(instance)
	if node == nil || !kubelet.Alive(instance) {
		return nil
	}
	// An update with no resource version creates a lease that is absent.
	lease := n.lease
	if lease == nil {
		lease = &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: node.Name, OwnerReferences: kubelet.OwnedBy(node)},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(node.Name)},
		}
	}
	leases := m.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	lease.Spec.RenewTime = new(metav1.NowMicro())
	renewed, err := leases.Update(ctx, lease, metav1.UpdateOptions{})
	if err == nil {
		n.lease = renewed
		return nil
	}
	// A reply was lost, or the lease is a predecessor's.
	n.lease = nil
	if current, getErr := leases.Get(ctx, node.Name, metav1.GetOptions{}); getErr == nil {
		current.OwnerReferences, n.lease = kubelet.OwnedBy(node), current
	}
	return err
}
