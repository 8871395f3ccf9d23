// Package kubelet decides what a simulated instance does as a node. It is pure: the caller passes the time and
// the objects, and makes the writes. It reads user data and sizes nodes with code of its own, so that a mistake in
// the controller's is not repeated here.
package kubelet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
)

const (
	// ReadyAfter is how long after registration a node becomes Ready.
	ReadyAfter = 500 * time.Millisecond
	// DevicesAfter is how long after registration it reports its accelerators.
	DevicesAfter = 2 * time.Second
	// VolumeDriver is the CSI driver that every node runs.
	VolumeDriver = "ebs.csi.aws.com"

	bottlerocket    = "Bottlerocket"
	betaOSLabel     = "beta.kubernetes.io/os"
	betaArchLabel   = "beta.kubernetes.io/arch"
	volumeZoneLabel = "topology.ebs.csi.aws.com/zone"
)

// Kubelet is the kubelet of one instance, once it has read its user data. It never changes.
type Kubelet struct {
	node        *corev1.Node
	devices     corev1.ResourceList
	volumeLimit int32
}

// Boot reads an instance's user data. An error says why the instance never joins the cluster.
func Boot(instance awssim.Instance, hardware *catalog.InstanceType, cluster awssim.Cluster) (*Kubelet, error) {
	read := readAL2023
	if catalog.FamilyOf(v1alpha1.AMIFamily(instance.ImageFamily)).UserData == catalog.BottlerocketUserData {
		read = readBottlerocket
	}
	build, windows := windowsBuilds[instance.ImageFamily]
	if windows {
		read = readWindows
	}
	b, err := read(instance.UserData, hardware)
	if err != nil {
		return nil, err
	}
	if err := b.check(cluster); err != nil {
		return nil, err
	}
	node := b.node(instance, hardware)
	if node.Status.Allocatable, err = b.config.allocatable(node.Status.Capacity); err != nil {
		return nil, err
	}
	k := &Kubelet{node: node, devices: devices(instance, hardware), volumeLimit: volumeLimit(instance, hardware)}
	if windows {
		k.runWindows(build, hardware)
	}
	for name, amount := range instance.NodeSetup.Capacity {
		if strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			reserveHugePages(&node.Status, name, amount)
		} else {
			k.devices[name] = amount
		}
	}
	return k, nil
}

func (b *bootstrap) node(instance awssim.Instance, hardware *catalog.InstanceType) *corev1.Node {
	labels := map[string]string{
		corev1.LabelHostname: instance.PrivateDNSName,
		corev1.LabelOSStable: "linux", betaOSLabel: "linux",
		corev1.LabelArchStable: hardware.Arch, betaArchLabel: hardware.Arch,
	}
	if labelsGPUs(instance, hardware) {
		labels["nvidia.com/gpu.present"] = "true"
	}
	maps.Copy(labels, b.labels)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:        instance.PrivateDNSName,
			Labels:      labels,
			Annotations: map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
		},
		Spec: corev1.NodeSpec{
			ProviderID: ProviderID(instance),
			Taints:     append(b.config.Taints, corev1.Taint{Key: uninitializedTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule}),
		},
		Status: corev1.NodeStatus{
			Capacity: b.capacity(instance, hardware),
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: instance.PrivateIP},
				{Type: corev1.NodeInternalDNS, Address: instance.PrivateDNSName},
			},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion:  "v" + instance.KubernetesVersion + ".0-simulated",
				OSImage:         instance.ImageFamily,
				OperatingSystem: "linux",
				Architecture:    hardware.Arch,
			},
		},
	}
}

// labelsGPUs follows nodeadm, which looks for the hardware, and Bottlerocket, whose NVIDIA variants always set the label.
// Both do so only from Kubernetes 1.35.
func labelsGPUs(instance awssim.Instance, hardware *catalog.InstanceType) bool {
	if kubelet, err := version.ParseGeneric(instance.KubernetesVersion); err != nil || kubelet.LessThan(version.MajorMinor(1, 35)) {
		return false
	}
	format := catalog.FamilyOf(v1alpha1.AMIFamily(instance.ImageFamily)).UserData
	return (format == catalog.NodeadmUserData && hardware.GPUManufacturer == "nvidia") ||
		(format == catalog.BottlerocketUserData && instance.ImageVariant == "nvidia")
}

// ProviderID returns what an instance's Node is recognised by.
func ProviderID(instance awssim.Instance) string {
	return fmt.Sprintf("aws:///%s/%s", instance.Zone, instance.ID)
}

// Alive reports whether an instance's kubelet does anything at all.
func Alive(instance awssim.Instance) bool {
	return instance.State == "running" && instance.Boot != awssim.BootNeverRegisters && instance.Boot != awssim.BootElsewhere
}

// Register returns the Node to create, which is not Ready yet.
func (k *Kubelet) Register(instance awssim.Instance, now time.Time) *corev1.Node {
	node, _ := k.Report(k.node, instance, now, now)
	return node
}

// Report returns a copy of the Node with the status that it should have now, and whether that is a change.
// Conditions and resources that others have added stay.
func (k *Kubelet) Report(node *corev1.Node, instance awssim.Instance, registered, now time.Time) (*corev1.Node, bool) {
	next, uptime := node.DeepCopy(), now.Sub(registered)
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionFalse, Reason: "KubeletNotReady"}
	switch {
	case instance.Unhealthy:
		ready.Message = "container runtime is down"
	case instance.Boot == awssim.BootNeverReady || uptime < ReadyAfter:
		ready.Message = "container runtime network not ready"
	default:
		ready.Status, ready.Reason = corev1.ConditionTrue, "KubeletReady"
		if uptime >= DevicesAfter {
			maps.Copy(next.Status.Capacity, k.devices)
			maps.Copy(next.Status.Allocatable, k.devices)
		}
	}
	for _, condition := range []corev1.NodeCondition{
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory"},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure"},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID"},
		ready,
	} {
		setNodeCondition(&next.Status, condition, metav1.NewTime(now))
	}
	if uptime >= instance.NodeSetup.LabelsAfter {
		maps.Copy(next.Labels, instance.NodeSetup.Labels) // A write of a Node's status may change its labels.
	}
	return next, !equality.Semantic.DeepEqual(next.Status, node.Status) || !maps.Equal(next.Labels, node.Labels)
}

func setNodeCondition(status *corev1.NodeStatus, condition corev1.NodeCondition, now metav1.Time) {
	condition.LastHeartbeatTime, condition.LastTransitionTime = now, now
	at := slices.IndexFunc(status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == condition.Type })
	if at < 0 {
		status.Conditions = append(status.Conditions, condition)
	} else if status.Conditions[at].Status != condition.Status {
		status.Conditions[at] = condition
	}
}

// Ready reports whether a Node's Ready condition is True.
func Ready(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// CSINode returns the volume driver's registration, which is due once the Node is Ready.
func (k *Kubelet) CSINode(node *corev1.Node, instance awssim.Instance) *storagev1.CSINode {
	return &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, OwnerReferences: OwnedBy(node)},
		Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{
			Name:         VolumeDriver,
			NodeID:       instance.ID,
			TopologyKeys: []string{corev1.LabelOSStable, volumeZoneLabel, corev1.LabelTopologyZone},
			Allocatable:  &storagev1.VolumeNodeResources{Count: new(k.volumeLimit)},
		}}},
	}
}

// OwnedBy returns the references that make an object go with its Node.
func OwnedBy(node *corev1.Node) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}}
}
