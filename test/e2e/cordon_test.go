package e2e

import (
	"fmt"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

// The node is held until its startup taint goes. Its DaemonSet tolerates nothing else, and must start before that.
func TestACordonDuringAHoldStays(t *testing.T) {
	env := harness.Shared(t)
	env.Provisioner(`startupTaints: [{key: example.com/setup, effect: NoSchedule}]`)
	env.Apply(`
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: setup}
spec:
  selector: {matchLabels: {app: setup}}
  template:
    metadata: {labels: {app: setup}}
    spec:
      tolerations: [{key: example.com/setup, operator: Exists}]
      containers: [{name: main, image: pause}]`)
	env.Create(harness.Deployment("web", 1, "500m", "512Mi"))
	env.Eventually("the daemon runs", func() error {
		running := lo.CountBy(env.Pods(), func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
		return harness.Count("running pods", running, 1)
	})
	name := env.Nodes()[0].Name
	node := func() (found corev1.Node) {
		env.Must(env.Get(name, &found))
		return found
	}
	env.Eventually("the taint alone holds the node", func() error {
		held := node()
		return lo.Validate(isHeld(held) && !held.Spec.Unschedulable, "it has %+v", held.Spec)
	})

	env.Run("kubectl", "cordon", name)
	env.Run("kubectl", "taint", "node", name, "example.com/setup-")
	env.Eventually("the hold ends", func() error {
		for _, machine := range env.Machines() {
			if machine.Status.NodeName == name && machine.Is(v1alpha1.ConditionDelivered) {
				return nil
			}
		}
		return fmt.Errorf("the Machine of %s is not Delivered", name)
	})
	if !node().Spec.Unschedulable {
		t.Fatal("the cordon was lifted")
	}
}
