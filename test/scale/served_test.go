package scale_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
	"github.com/fleetwright/fleetwright/test/fixtures/workloads"
)

// A served object is encoded as the API server sends it, so that decoding it shares no memory with any other.
type served func() runtime.Object

// serve returns a cluster with 30 pods on each node, with all that charts, admission and kubelets add to them.
func serve(b *testing.B, nodes int) []served {
	wire := lo.Must(os.Create(filepath.Join(b.TempDir(), "wire")))
	b.Cleanup(func() { lo.Must0(wire.Close()) })
	w := workloads.Running(Catalog(), workloads.Cluster{Nodes: nodes, PodsPerNode: 27, Fill: 0.9, Seed: 1})
	w.Provisioners[0].Status = Provisioner("default").Status
	zones := map[string]string{}
	for _, node := range w.Nodes {
		zones[node.Name] = node.Labels[corev1.LabelTopologyZone]
	}
	var all []served
	for i, object := range w.Objects() {
		switch object := object.(type) {
		case *corev1.Pod:
			all = append(all, encoded(wire, fullPod(object, i, zones[object.Spec.NodeName])))
		case *corev1.Node:
			all = append(all, encoded(wire, fullNode(object)), encoded(wire, CSINode(object.Name, 25)))
		default:
			all = append(all, object.DeepCopyObject)
		}
	}
	return all
}

// encoded keeps the bytes in a file, where they do not count as memory.
func encoded[T any, P interface {
	*T
	runtime.Object
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}](wire *os.File, object P) served {
	offset := lo.Must(wire.Seek(0, io.SeekCurrent))
	length := lo.Must(wire.Write(lo.Must(object.Marshal())))
	return func() runtime.Object {
		decoded, bytes := P(new(T)), make([]byte, length)
		lo.Must(wire.ReadAt(bytes, offset))
		lo.Must0(decoded.Unmarshal(bytes))
		return decoded
	}
}

// fullPod gives one workload in three a sidecar and an init container, and one in ten a label for each pod, as a
// StatefulSet has.
func fullPod(plain *corev1.Pod, serial int, zone string) *corev1.Pod {
	pod, app := plain.DeepCopy(), plain.Labels["app"]
	number, _ := strconv.Atoi(strings.TrimPrefix(app, "app")) // A DaemonSet's is 0.
	pod.UID = types.UID(fmt.Sprintf("%036d", serial))
	pod.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kube-controller-manager"}, {Manager: "kubelet"}}
	pod.Annotations = map[string]string{"prometheus.io/scrape": "true", "checksum/config": strings.Repeat("0", 64)}
	pod.Labels = labels.Merge(pod.Labels, labels.Set{
		"app.kubernetes.io/name": app, "app.kubernetes.io/instance": app + "-production", "app.kubernetes.io/version": "1.24.3",
		"app.kubernetes.io/managed-by": "Helm", "helm.sh/chart": app + "-4.11.2", "pod-template-hash": "7d9c6b5f48",
		corev1.LabelTopologyRegion: "us-east-1", corev1.LabelTopologyZone: zone,
	})
	if number%10 == 9 {
		pod.Labels["statefulset.kubernetes.io/pod-name"] = pod.Name
	}
	spec := &pod.Spec
	spec.SchedulerName, spec.Priority, spec.TerminationGracePeriodSeconds = corev1.DefaultSchedulerName, new(int32(0)), new(int64(30))
	spec.NodeSelector = map[string]string{corev1.LabelOSStable: "linux"}
	spec.Volumes = []corev1.Volume{{Name: "kube-api-access", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}}}}
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
			Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
		})
	}
	if number%3 == 1 {
		small := corev1.ResourceRequirements{Requests: Resources("cpu", "10m", "memory", "16Mi")}
		spec.Containers = append(spec.Containers, corev1.Container{Name: "mesh-proxy", Resources: small})
		spec.InitContainers = []corev1.Container{{Name: "mesh-init", Resources: small}}
	}
	if pod.OwnerReferences[0].Kind == "DaemonSet" {
		ownNode := &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{spec.NodeName}},
			}}},
		}
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: ownNode}}
	}
	for i := range spec.Containers {
		container := &spec.Containers[i]
		container.Resources.Limits = container.Resources.Requests
		container.Ports = []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}}
		container.Env = []corev1.EnvVar{{Name: "LOG_LEVEL", Value: "info"}, {Name: "REGION", Value: "us-east-1"}}
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses,
			corev1.ContainerStatus{Name: container.Name, Ready: true, AllocatedResources: container.Resources.Requests})
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodInitialized, corev1.ContainersReady, corev1.PodScheduled} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue})
	}
	return pod
}

func fullNode(plain *corev1.Node) *corev1.Node {
	node := plain.DeepCopy()
	node.Annotations = map[string]string{
		"csi.volume.kubernetes.io/nodeid": `{"ebs.csi.aws.com":"i-0123456789abcdef0"}`, "node.alpha.kubernetes.io/ttl": "300",
		"volumes.kubernetes.io/controller-managed-attach-detach": "true",
	}
	for _, kind := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
			Type: kind, Status: corev1.ConditionFalse, Reason: "KubeletHasNoPressure", Message: "kubelet has sufficient room available",
		})
	}
	for i := range 30 {
		node.Status.Images = append(node.Status.Images,
			corev1.ContainerImage{Names: []string{"registry.example.com/app:" + strconv.Itoa(i)}})
	}
	return node
}
