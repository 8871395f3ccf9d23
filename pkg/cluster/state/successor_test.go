package state_test

import (
	"fmt"
	"testing"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	kube "k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func search(cpu string) PodBuilder {
	return Pod("search").Label("role", "follower").Requests(cpu, "1Gi")
}

func generation(number int64) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Generation = number }
}

func withSidecar(pod *corev1.Pod) {
	sidecar := corev1.Container{Name: "proxy", Resources: corev1.ResourceRequirements{Requests: Resources("cpu", "100m")}}
	pod.Spec.Containers = append(pod.Spec.Containers, sidecar)
}

func TestASuccessorIsThePodResetToItsTemplate(t *testing.T) {
	set := search("2").ReplicaSet(2)
	limits := &corev1.LimitRange{Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
		{Type: corev1.LimitTypeContainer, DefaultRequest: Resources("cpu", "750m")},
	}}}
	limits.Namespace, limits.Name = "default", "defaults"
	stateful := func(partition int32) *appsv1.StatefulSet {
		stateful := &appsv1.StatefulSet{ObjectMeta: set.ObjectMeta, Status: appsv1.StatefulSetStatus{UpdateRevision: "new"}}
		stateful.Spec.Template = set.Spec.Template
		stateful.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: &partition}
		return stateful
	}
	outdated := search("1").Named("search-1").OwnedBy("StatefulSet", "search").With(generation(1))
	outdated.Label(appsv1.StatefulSetRevisionLabel, "old")
	unsized := search("").ReplicaSet(2)
	for name, test := range map[string]struct {
		pod    PodBuilder
		others []kube.Object
		want   string
	}{
		"unchanged":                   {search("2").With(generation(1)), []kube.Object{set}, "2000 follower"},
		"shrunk":                      {search("300m").With(generation(2)), []kube.Object{set}, "2000 follower"},
		"grown":                       {search("3").With(generation(2)), []kube.Object{set}, "2000 follower"},
		"shrunk beside a sidecar":     {search("300m").With(withSidecar).With(generation(2)), []kube.Object{set}, "2100 follower"},
		"sized by a webhook":          {search("300m").With(generation(1)), []kube.Object{set}, "300 follower"},
		"and then deleted":            {search("300m").With(generation(2)).Terminating(0), []kube.Object{set}, "300 follower"},
		"sized by the VPA":            {search("300m").With(generation(3)).Annotate("vpaUpdates", "x"), []kube.Object{set}, "300 follower"},
		"sized by a LimitRange":       {search("300m").With(generation(2)), []kube.Object{unsized, limits}, "750 follower"},
		"smaller, with no generation": {search("300m"), []kube.Object{set}, "2000 follower"},
		"larger, with no generation":  {search("3"), []kube.Object{set}, "3000 follower"},
		"relabelled":                  {search("2").Label("role", "leader").With(generation(1)), []kube.Object{set}, "2000 follower"},
		"of an unknown owner":         {search("300m").With(generation(2)), nil, "300 follower"},
		"behind its StatefulSet":      {outdated, []kube.Object{stateful(0)}, "2000 follower"},
		"kept back by a partition":    {outdated, []kube.Object{stateful(2)}, "1000 follower"},
	} {
		// Informers deliver the kinds in any order.
		running := []kube.Object{Node("n", "m5.xlarge", ZoneA), test.pod.On("n")}
		for _, objects := range [][]kube.Object{append(running, test.others...), append(test.others, running...)} {
			var trimmer state.Trimmer
			trimmed := lo.Map(Objects(objects...), func(o kube.Object, _ int) kube.Object { return lo.Must(trimmer.Trim(o)).(kube.Object) })
			node := snap(online(trimmed...)).Nodes[0]
			next := node.Pods[0].NextShape()
			if got := fmt.Sprint(next.Requests.MilliCPU, " ", next.Labels["role"]); got != test.want {
				t.Errorf("%s: got %s, want %s", name, got, test.want)
			}
			same(t, node.Requested.MilliCPU, node.Pods[0].Shape.Requests.MilliCPU)
		}
	}
}

func TestAPodThatWasSeenPendingHasASuccessorOfThatShape(t *testing.T) {
	admitted := func(cpu string) PodBuilder {
		return search(cpu).OwnedBy("Ensemble", "search").Label("mesh", "on").With(withSidecar).With(func(pod *corev1.Pod) { pod.UID = "1" })
	}
	cache := online(Node("n", "m5.xlarge", ZoneA), admitted("2"))
	created := snap(cache).Pending[0].Shape.ID
	Update(cache, admitted("300m").Label("shard", "7").On("n"))
	running := snap(cache).Nodes[0].Pods[0]
	if running.Shape.ID == created || running.NextShape().ID != created {
		t.Errorf("it was created as %s, is %s, and is succeeded by %s", created, running.Shape.ID, running.NextShape().ID)
	}
}

func TestAReplacementKeepsRoomForTheActualSuccessors(t *testing.T) {
	replacement := Machine("new", "m5.xlarge", ZoneA).Held().With(func(m *v1alpha1.Machine) {
		m.Spec.Replaces = []string{"old"}
		m.Spec.Shapes = []v1alpha1.ShapeCount{
			{ID: "labelled", Count: 2, Example: "default/search-a", ReplicaSet: "search"},
			{ID: "primary", Count: 1, Example: "default/db-0"},
		}
	})
	cache := online(replacement, Pod("stranger"), Pod("db-1").OwnedBy("StatefulSet", "db"))
	expected := func() map[string]int {
		return lo.SliceToMap(snap(cache).Nodes[0].ExpectedPods, func(a cluster.ExpectedPods) (string, int) { return a.ShapeID, a.Count })
	}
	same(t, expected(), map[string]int{"labelled": 2, "primary": 1})
	database := Pod("db-0").OwnedBy("StatefulSet", "db")
	Update(cache, search("1"), database)
	same(t, expected(), map[string]int{"labelled": 1, shapeOf(search("1")).ID: 1, shapeOf(database).ID: 1})
	Update(cache, search("1").Label("role", "leader").On("new"), database.On("new"))
	same(t, expected(), map[string]int{"labelled": 1})
}
