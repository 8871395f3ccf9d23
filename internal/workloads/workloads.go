// Package workloads generates seeded workloads and running clusters, for benchmarks and tests.
package workloads

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/internal/testobjects"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Now is the time of a Workload's snapshots. What runs has run for an hour by then.
var Now = testobjects.Now

// Workload is a cluster's objects. Its Deployments' pods are pending, and its Running ones are bound.
type Workload struct {
	Provisioners []*v1alpha1.Provisioner
	DaemonSets   []*appsv1.DaemonSet
	Deployments  []*appsv1.Deployment

	Machines []*v1alpha1.Machine
	Nodes    []*corev1.Node
	Running  []*corev1.Pod
}

// Snapshot goes from the objects to an offline snapshot, as `fleetwright plan` does.
func (w *Workload) Snapshot(c *catalog.Catalog) *cluster.Snapshot {
	return w.State(c).Snapshot(Now, cluster.DefaultPolicy())
}

// State returns an offline State of the objects.
func (w *Workload) State(c *catalog.Catalog) *cluster.State {
	state := cluster.NewState(cluster.Options{Offline: true})
	state.SetCatalog(c)
	for _, object := range w.Objects() {
		if d, isDeployment := object.(*appsv1.Deployment); isDeployment {
			state.AddReplicas(d.Namespace, d.Name, &d.Spec.Template, cluster.Owner{Kind: "Deployment", Name: d.Name}, int(*d.Spec.Replicas))
		} else {
			state.Update(object)
		}
	}
	return state
}

// Objects lists all of the objects, each with its kind, so that they can be written to a file or a cluster.
func (w *Workload) Objects() []runtime.Object {
	objects := appendAll(appendAll(appendAll(nil, w.Provisioners), w.DaemonSets), w.Deployments)
	return appendAll(appendAll(appendAll(objects, w.Machines), w.Nodes), w.Running)
}

func appendAll[T runtime.Object](objects []runtime.Object, more []T) []runtime.Object {
	for _, object := range more {
		objects = append(objects, object)
	}
	return objects
}

// PendingPods returns the Deployments' pods as a controller would see them, once kube-scheduler has given up.
func (w *Workload) PendingPods() []*corev1.Pod {
	var pods []*corev1.Pod
	for _, d := range w.Deployments {
		for i := range int(*d.Spec.Replicas) {
			pod := podOf(&d.Spec.Template, d, "ReplicaSet", fmt.Sprintf("%s-%d", d.Name, i))
			pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
				{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
			}}
			pods = append(pods, pod)
		}
	}
	return pods
}

// podOf shares no memory with the template, as a decoded pod would not.
func podOf(template *corev1.PodTemplateSpec, owner metav1.Object, ownerKind, name string) *corev1.Pod {
	own := template.DeepCopy()
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: stored(owner.GetNamespace(), name), Spec: own.Spec}
	pod.Labels, pod.Annotations = own.Labels, own.Annotations
	pod.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "apps/v1", Kind: ownerKind, Name: owner.GetName(), UID: types.UID(owner.GetName()), Controller: new(true)},
	}
	return pod
}

func stored(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: namespace, Name: name, UID: types.UID(namespace + "/" + name), ResourceVersion: "1",
		CreationTimestamp: metav1.NewTime(Now.Add(-time.Hour)),
	}
}
