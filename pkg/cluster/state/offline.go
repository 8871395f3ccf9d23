package state

import (
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Objects in files have not been through an API server, kube-scheduler, a kubelet or our own controllers. With Options.Offline, the
// Cache makes up for that. What follows from one object alone is filled in by complete, as the object arrives. It also assumes that:
//
//   - Each pod with no UID has yet to be admitted, and every pending pod is unschedulable.
//   - A DaemonSet has a pending pod for each node that lacks one.
//   - A Deployment's template stands for that of its missing ReplicaSet, and a missing Deployment has the default strategy.
//   - A Node with no Ready condition is ready, and one with our Provisioner label has a Machine.
//   - Provisioners and pools are ready. One whose status lists no images or no subnets may use any, and the memory that a node shows
//     holds for every image.
//   - Spot costs as much as on-demand for a type that has no spot prices.
//   - The PersistentVolume controller binds claims, and missing StorageClasses exist.

// complete returns the object with the fields that a running cluster would have set. It changes only a copy.
func complete(object runtime.Object) runtime.Object {
	switch object := object.(type) {
	case *corev1.Pod:
		return completePod(object)
	case *corev1.Node:
		if !metav1.HasLabel(object.ObjectMeta, corev1.LabelHostname) {
			node := *object
			node.Labels = labels.Merge(node.Labels, labels.Set{corev1.LabelHostname: node.Name})
			return &node
		}
	case *corev1.PersistentVolume:
		if object.Status.Phase == "" {
			volume := *object
			volume.Status.Phase = corev1.VolumeAvailable
			return &volume
		}
	case *storagev1.StorageClass:
		// No volume will be provisioned before the plan is made, so each claim has to wait for its pod's node.
		class := *object
		class.VolumeBindingMode = new(storagev1.VolumeBindingWaitForFirstConsumer)
		return &class
	}
	return object
}

// completePod makes a running pod ready, unless it says otherwise.
func completePod(pod *corev1.Pod) *corev1.Pod {
	if pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodPending || podCondition(pod, corev1.PodReady).Status != "" {
		return pod
	}
	ready := *pod
	ready.Status.Conditions = append([]corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}, pod.Status.Conditions...)
	return &ready
}

// admitFromFile returns a pod as the API server and EKS's Fargate webhook would have stored it.
func (s *Cache) admitFromFile(pod *corev1.Pod) *corev1.Pod {
	pod = s.admission.admit(pod)
	if pod.Spec.NodeName == "" && len(cluster.FargateProfilesSelecting(lo.Values(s.fargate), pod.Namespace, pod.Labels)) > 0 {
		pod = new(*pod)
		pod.Spec.SchedulerName = cluster.FargateScheduler
	}
	return pod
}

// readmit admits the pods from files again, because a file may list a LimitRange or a class after its pods.
func (s *Cache) readmit() {
	for _, entry := range s.pods.entries {
		if entry.unadmitted == nil {
			continue
		}
		next := *entry.pod
		admitted := s.admitFromFile(entry.unadmitted)
		if entry.object != nil {
			entry.object = admitted
		}
		s.setPod(entry, &next, s.shapeOf(admitted, next.Owner), entry.mounts)
	}
}

// makesNoPods reports whether a DaemonSet's status says that it should have pods and has none.
func makesNoPods(set *appsv1.DaemonSet) bool {
	return set.Status.DesiredNumberScheduled > 0 && set.Status.CurrentNumberScheduled == 0
}

// impliedMachine stands in for the Machine of one of our Nodes in a file, so that the node counts against
// limits and can be consolidated. It has no fingerprint.
func impliedMachine(node *corev1.Node) *v1alpha1.Machine {
	at := cluster.OfferingKeyOf(node.Labels)
	machine := &v1alpha1.Machine{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, CreationTimestamp: node.CreationTimestamp},
		Spec: v1alpha1.MachineSpec{
			Provisioner:         node.Labels[v1alpha1.LabelProvisioner],
			CapacityType:        at.CapacityType,
			CapacityReservation: node.Labels[v1alpha1.LabelCapacityReservation],
		},
		Status: v1alpha1.MachineStatus{
			ProviderID: node.Spec.ProviderID, NodeName: node.Name,
			InstanceType: at.InstanceType, Zone: at.Zone, CapacityType: at.CapacityType,
		},
	}
	steps := []string{v1alpha1.ConditionLaunched, v1alpha1.ConditionRegistered}
	if node.Labels[v1alpha1.LabelInitialized] == "" && slices.ContainsFunc(node.Spec.Taints, cluster.IsReadinessTaint) {
		machine.Spec.Taints = cluster.PermanentTaints(node)
	} else {
		steps = append(steps, v1alpha1.ConditionInitialized, v1alpha1.ConditionDelivered, v1alpha1.ConditionReady)
	}
	for _, step := range steps {
		machine.Status.Conditions = append(machine.Status.Conditions,
			metav1.Condition{Type: step, Status: metav1.ConditionTrue, Reason: step, LastTransitionTime: node.CreationTimestamp})
	}
	return machine
}
