package workloads

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/test/fixtures/store"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
	"github.com/fleetwright/fleetwright/test/virtual/internal/apiserver"
)

func TestPodsAreDeletedInTheReplicaSetsOrder(t *testing.T) {
	ready := func(name, node, uid string, since time.Duration) PodBuilder {
		return Pod(name).On(node).With(func(p *corev1.Pod) {
			p.UID, p.Status.Conditions[0].LastTransitionTime = types.UID(uid), metav1.NewTime(Now.Add(-since))
		})
	}
	want := []PodBuilder{
		Pod("unassigned").Annotate(corev1.PodDeletionCost, "9"),
		Pod("pending").With(func(p *corev1.Pod) { p.Spec.NodeName = "lone" }),
		Pod("unready").On("lone").Unready(),
		ready("cheap", "lone", "9", time.Hour).Annotate(corev1.PodDeletionCost, "-1"),
		ready("crowded", "busy", "8", time.Hour),
		ready("young", "lone", "7", time.Minute),
		// Ages from 2^36 to 2^37 nanoseconds, which is from 69 to 137 seconds, count as one.
		ready("older with a lower UID", "lone", "1", 130*time.Second),
		ready("younger with a higher UID", "lone", "2", 70*time.Second),
		ready("dear", "busy", "0", time.Second).Annotate(corev1.PodDeletionCost, "1"),
	}
	pods := lo.Map(want, func(b PodBuilder, _ int) *corev1.Pod { return b.Pod })
	slices.Reverse(pods)
	sortForDeletion(pods, map[string]int{"busy": 2, "lone": 1}, Now)
	for i, pod := range pods {
		if pod.Name != want[i].Name {
			t.Errorf("number %d is %q, want %q", i+1, pod.Name, want[i].Name)
		}
	}
}

// rig is a Manager whose pods run only when the test says so.
type rig struct{ *Manager }

func newRig(objects ...client.Object) rig {
	var m *Manager
	s := store.New(clocktesting.NewFakeClock(Now), func(before, after client.Object) { m.Changed(before, after) })
	m = New(s, rand.New(rand.NewPCG(1, 1)))
	for _, object := range objects {
		m.store.Save(object)
	}
	r := rig{m}
	r.runPods()
	return r
}

func (r rig) settle(now time.Time) {
	for version := -1; version != r.store.Version() || !r.Idle(); r.Sync(now) {
		version = r.store.Version()
	}
}

func (r rig) pods() []*corev1.Pod {
	return lo.Filter(store.All[*corev1.Pod](r.store), func(p *corev1.Pod, _ int) bool { return apiserver.IsActive(p) })
}

func (r rig) runPods() {
	r.settle(Now)
	for _, pod := range r.pods() {
		store.Edit(r.store, pod, func(p *corev1.Pod) { PodBuilder{Pod: p}.On("node") })
	}
	r.settle(Now)
}

func (r rig) editWeb(change func(*appsv1.Deployment)) {
	store.Edit(r.store, r.deployments["web"].Deployment, change)
	r.settle(Now)
}

func (r rig) wantSizes(t *testing.T, when string, want ...int32) {
	t.Helper()
	if got := lo.Map(r.deployments["web"].sets, func(s *replicaSet, _ int) int32 { return s.size() }); !slices.Equal(got, want) {
		t.Errorf("%s, the ReplicaSets have %v, want %v", when, got, want)
	}
}

func web(replicas int32) *appsv1.Deployment {
	like := Pod("web").DaemonSet()
	return &appsv1.Deployment{
		ObjectMeta: like.ObjectMeta,
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: like.Spec.Selector, Template: like.Spec.Template},
	}
}

func deploy(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "next" }

func TestARolloutKeepsWithinItsBoundsAndScalesInProportion(t *testing.T) {
	r := newRig(web(10))
	r.editWeb(deploy)
	r.wantSizes(t, "with a surge of 3 and 2 unavailable", 8, 5)
	r.editWeb(func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(20)) })
	r.wantSizes(t, "with 25 allowed in place of 13", 15, 10)
	r.runPods()
	r.runPods()
	r.wantSizes(t, "at the end", 0, 20)
}

func TestAPodIsReleasedAndAdoptedByItsLabels(t *testing.T) {
	r := newRig(web(1))
	api, pod := apiserver.NewClient(r.store), r.pods()[0]
	hash := pod.Labels[hashLabel]
	lo.Must(loop.Patch(t.Context(), api, pod, func(p *corev1.Pod) { delete(p.Labels, hashLabel) }))
	r.settle(Now)
	if pod = store.Named[*corev1.Pod](r.store, pod.Name); len(r.pods()) != 2 || len(pod.OwnerReferences) != 0 {
		t.Fatalf("there are %d pods, and the released one has the owners %v", len(r.pods()), pod.OwnerReferences)
	}
	lo.Must(loop.Patch(t.Context(), api, pod, func(p *corev1.Pod) { p.Labels[hashLabel] = hash }))
	r.settle(Now)
	if left := r.pods(); len(left) != 1 || left[0].Name != pod.Name || controllerOf(left[0]).Kind != "ReplicaSet" {
		t.Errorf("want only %s, with its ReplicaSet, and got %v", pod.Name, left)
	}
}

func TestABudgetAllowsTheNextEvictionOnceASuccessorIsReady(t *testing.T) {
	budget := PDB("web", "web", 0)
	budget.Spec.MaxUnavailable = new(intstr.FromInt32(1))
	r := newRig(web(3), budget)
	pods := r.pods()
	evict := func(pod *corev1.Pod) error {
		return apiserver.NewClient(r.store).SubResource("eviction").Create(t.Context(), pod, &policyv1.Eviction{})
	}
	if first, second := evict(pods[0]), evict(pods[1]); first != nil || !apierrors.IsTooManyRequests(second) {
		t.Fatalf("two evictions at once gave %v and %v", first, second)
	}
	if apiserver.TrueCondition(store.Named[*corev1.Pod](r.store, pods[0].Name), corev1.DisruptionTarget) == nil {
		t.Error("the evicted pod is no DisruptionTarget")
	}
	r.runPods()
	if err := evict(pods[1]); err != nil {
		t.Error(err)
	}
}

func TestAKilledJobRunsAgainAfterABackoff(t *testing.T) {
	r := newRig(&batchv1.Job{ObjectMeta: web(1).ObjectMeta, Spec: batchv1.JobSpec{Template: web(1).Spec.Template}})
	apiserver.DeletePod(r.store, r.pods()[0], nil)
	r.settle(Now)
	next := r.Next(Now.Add(time.Hour))
	if len(r.pods()) != 0 || next.Sub(Now) != 10*time.Second {
		t.Fatalf("it has %d pods, and goes on after %s", len(r.pods()), next.Sub(Now))
	}
	if r.settle(next); len(r.pods()) != 1 {
		t.Errorf("it has %d pods after its backoff, want 1", len(r.pods()))
	}
}
