package campaign

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
	"github.com/fleetwright/fleetwright/test/fixtures/store"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// maxReplicas is the size of the largest workload.
const maxReplicas = 12

const hashLabel = appsv1.DefaultDeploymentUniqueLabelKey

// kind is that of the object which a user makes for a workload.
type kind string

const (
	deployment  kind = "Deployment"
	replicaSet  kind = "ReplicaSet"
	statefulSet kind = "StatefulSet"
	job         kind = "Job"
	daemonSet   kind = "DaemonSet"
)

// strategy is how a Deployment replaces its pods.
type strategy string

const (
	surging  strategy = "maxSurge 1"
	inPlace  strategy = "maxSurge 0"
	recreate strategy = "Recreate"
)

// workload is what a user has asked for. Its pods have its name as their app label, and a StatefulSet's have a volume each.
type workload struct {
	name     string
	kind     kind
	strategy strategy
	rule     rule
	template *corev1.Pod
	// replicas is, for a Job, the number of pods that have yet to succeed.
	replicas int
	// revision counts a Deployment's rollouts.
	revision int
	// maxUnavailable is that of its PodDisruptionBudget, or 0 if it has none.
	maxUnavailable int
	// newPodsUnready is true while its new pods never get Ready.
	newPodsUnready bool

	history workloadHistory
}

// workloadOf returns nil for a daemon, and for the pod of a workload that has been deleted.
func (w *world) workloadOf(pod *corev1.Pod) *workload {
	load, _ := lo.Find(w.workloads, func(load *workload) bool { return load.name == app(pod) })
	return load
}

func (load *workload) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": load.name}}
}

// object returns the workload as its user applies it. Nothing watches Jobs, so theirs is nil.
func (load *workload) object() client.Object {
	pod := load.template.DeepCopy()
	pod.Spec.Containers[0].Image = fmt.Sprint("pause:", load.revision)
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec}
	meta, replicas := metav1.ObjectMeta{Namespace: pod.Namespace, Name: load.name, UID: types.UID(load.name)}, new(int32(load.replicas))
	switch load.kind {
	case deployment:
		spec := appsv1.DeploymentSpec{Replicas: replicas, Selector: load.selector(), Template: template, Strategy: load.strategy.spec()}
		return &appsv1.Deployment{ObjectMeta: meta, Spec: spec}
	case replicaSet, daemonSet:
		spec := appsv1.ReplicaSetSpec{Replicas: replicas, Selector: load.selector(), Template: template}
		return &appsv1.ReplicaSet{ObjectMeta: meta, Spec: spec}
	case statefulSet:
		return &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
			Replicas: replicas, Selector: load.selector(), Template: template, PodManagementPolicy: appsv1.ParallelPodManagement,
			VolumeClaimTemplates: []corev1.PersistentVolumeClaim{*testobjects.Claim("data", classOf(pod))},
		}}
	default:
		return nil
	}
}

// apply saves what a user has changed about a workload.
func (w *world) apply(load *workload) {
	load.history.edited = w.clock.Now()
	load.history.sizes = append(load.history.sizes, size{load.replicas, w.clock.Now()})
	object := load.object()
	if object == nil {
		w.runJob(load, w.podsOf(load))
		return
	}
	if stored := w.store.Current(object); stored != nil {
		object.SetCreationTimestamp(stored.GetCreationTimestamp())
		object.SetGeneration(stored.GetGeneration() + 1)
	}
	w.store.Save(object)
}

// runWorkloads is the controllers of Deployments, ReplicaSets, StatefulSets and Jobs.
func (w *world) runWorkloads() {
	byApp := lo.GroupBy(store.All[*corev1.Pod](w.store), app)
	for _, load := range w.workloads {
		switch load.kind {
		case deployment:
			w.runDeployment(load, byApp[load.name])
		case statefulSet:
			w.runStatefulSet(load)
		case job:
			w.runJob(load, byApp[load.name])
		case replicaSet:
		}
	}
	for _, set := range store.All[*appsv1.ReplicaSet](w.store) {
		w.runReplicaSet(set)
	}
}

func controlledBy(kind kind, name string) []metav1.OwnerReference {
	version := "apps/v1"
	if kind == job {
		version = "batch/v1"
	}
	return []metav1.OwnerReference{{APIVersion: version, Kind: string(kind), Name: name, UID: types.UID(name), Controller: new(true)}}
}

// newPod returns a pod that has not been saved yet.
func (w *world) newPod(template *corev1.Pod) *corev1.Pod {
	pod := template.DeepCopy()
	pod.Name, pod.Status.Conditions = fmt.Sprintf("%s-%d", pod.Name, w.store.Version()), nil
	if load := w.workloadOf(pod); load != nil && load.newPodsUnready {
		w.count(neverReady)
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, kubelet.AnnotationReady, "false")
	}
	return pod
}

// runReplicaSet releases the pods that its selector no longer matches, adopts those without a controller that it does,
// and then makes up the number.
func (w *world) runReplicaSet(set *appsv1.ReplicaSet) {
	selector := labels.ValidatedSetSelector(set.Spec.Selector.MatchLabels)
	var owned []*corev1.Pod
	for _, pod := range store.All[*corev1.Pod](w.store) {
		if app(pod) != set.Spec.Template.Labels["app"] || !isActive(pod) {
			continue
		}
		switch matches, controls := selector.Matches(labels.Set(pod.Labels)), metav1.IsControlledBy(pod, set); {
		case matches && controls:
			owned = append(owned, pod)
		case controls:
			store.Edit(w.store, pod, func(p *corev1.Pod) {
				p.OwnerReferences = slices.DeleteFunc(p.OwnerReferences, func(owner metav1.OwnerReference) bool {
					return owner.UID == set.UID
				})
			})
		case matches && metav1.GetControllerOfNoCopy(pod) == nil:
			owned = append(owned, store.Edit(w.store, pod, func(p *corev1.Pod) {
				p.OwnerReferences = append(p.OwnerReferences, controlledBy(replicaSet, set.Name)...)
			}))
		}
	}
	wanted := int(*set.Spec.Replicas)
	for range wanted - len(owned) {
		template := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
		template.Namespace, template.Name, template.Status.Phase = set.Namespace, set.Name, corev1.PodPending
		template.OwnerReferences = controlledBy(replicaSet, set.Name)
		w.store.Save(w.newPod(template))
	}
	slices.SortStableFunc(owned, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(progress(b), progress(a)), cmp.Compare(deletionCost(b), deletionCost(a)),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
	for _, surplus := range lo.Drop(owned, wanted) {
		w.store.Delete(surplus)
	}
}

// progress ranks the pods of a ReplicaSet, which deletes the lowest first. Among equals it goes by their deletion costs.
func progress(pod *corev1.Pod) int {
	return lo.Count([]bool{pod.Spec.NodeName != "", pod.Status.Phase == corev1.PodRunning, isHealthy(pod)}, true)
}

// runStatefulSet gives a pod that has gone a successor with the same name and claim.
func (w *world) runStatefulSet(load *workload) {
	for i := range maxReplicas {
		name := fmt.Sprintf("%s-%d", load.name, i)
		switch pod := store.Named[*corev1.Pod](w.store, name); {
		case pod != nil && i >= load.replicas:
			w.store.Delete(pod)
		case pod == nil && i < load.replicas:
			if store.Named[*corev1.PersistentVolumeClaim](w.store, name) == nil {
				w.store.Save(testobjects.Claim(name, classOf(load.template)))
			}
			w.store.Save(testobjects.PodBuilder{Pod: w.newPod(load.template)}.Named(name).Mount(name).Pod)
		}
	}
}

// runJob starts again a pod that was lost, and removes one that has succeeded.
func (w *world) runJob(load *workload, pods []*corev1.Pod) {
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodSucceeded && pod.DeletionTimestamp == nil {
			w.count(jobEnded)
			load.replicas--
			w.store.DeleteWithin(pod, 0)
		}
	}
	for range load.replicas - lo.CountBy(pods, isActive) {
		w.store.Save(w.newPod(load.template))
	}
}

// collectOrphans is the garbage collector, which deletes an object once all of its owners have gone.
func (w *world) collectOrphans() {
	exists := func(owner metav1.OwnerReference) bool {
		if owner.Kind == string(job) {
			return slices.ContainsFunc(w.workloads, func(load *workload) bool { return load.name == owner.Name })
		}
		for storedType := range w.store.Kinds() {
			if strings.HasSuffix(storedType.String(), "."+owner.Kind) {
				stored := w.store.Get(storedType, owner.Name)
				return stored != nil && stored.GetUID() == owner.UID
			}
		}
		return false
	}
	collect := func(object client.Object) {
		if owners := object.GetOwnerReferences(); len(owners) > 0 && !slices.ContainsFunc(owners, exists) {
			w.store.Delete(object)
		}
	}
	for _, set := range store.All[*appsv1.ReplicaSet](w.store) {
		collect(set)
	}
	for _, pod := range store.All[*corev1.Pod](w.store) {
		collect(pod)
	}
}
