package e2e

import (
	"errors"
	"fmt"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

// A node holds three pods of web. Left to itself, the ReplicaSet would take some from each node.
func TestAScaleInEmptiesTheNewestNodesWithNoEviction(t *testing.T) {
	env := harness.Own(t, harness.Options{})
	env.Provisioner(`requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m5.xlarge]}]`)
	podsOf := func(app string) []corev1.Pod {
		return lo.Filter(env.Pods(), func(pod corev1.Pod, _ int) bool { return pod.Labels["app"] == app })
	}
	hintsAre := func(want int) func() error {
		return func() error {
			return harness.Count("pods with our deletion cost", lo.CountBy(env.Pods(), func(pod corev1.Pod) bool {
				_, ours := cluster.OurDeletionCost(pod.Annotations)
				return ours
			}), want)
		}
	}
	survivors := func() []string {
		return lo.Map(append(podsOf("web"), podsOf("own")...), func(pod corev1.Pod, _ int) string { return pod.Name })
	}
	env.Create(harness.Deployment("web", 6, "1", "1Gi"))
	env.AwaitRunning(6)
	env.Create(harness.Deployment("own", 3, "10m", "16Mi", harness.Annotated(corev1.PodDeletionCost, "7")))
	env.Scale("own", 4)
	env.AwaitRunning(10)
	before := survivors()

	for _, replicas := range []int{9, 12} {
		env.Scale("web", replicas)
		env.AwaitRunning(replicas + 4)
	}
	env.AwaitSize(4)
	env.Eventually("all of web but its last two pods have a cost", hintsAre(10))

	env.Scale("web", 6)
	env.AwaitSize(2)
	if after := survivors(); !lo.ElementsMatch(before, after) {
		t.Errorf("the pods are %v, want the first ones, %v", after, before)
	}
	env.Eventually("the hints stay", hintsAre(4))

	env.Create(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "fleetwright-settings"},
		Data:       map[string]string{"scale-down-hints": "false"},
	})
	env.Eventually("only the user's costs are left", func() (err error) {
		for app, want := range map[string]string{"web": "", "own": "7"} {
			for _, pod := range podsOf(app) {
				if pod.Annotations[corev1.PodDeletionCost] != want || pod.Annotations[v1alpha1.AnnotationDeletionCost] != "" {
					err = errors.Join(err, fmt.Errorf("%s has %v", pod.Name, pod.Annotations))
				}
			}
		}
		return err
	})
}
