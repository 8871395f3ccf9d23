package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

func awaitReadyOff(env *harness.Env, app, node string) {
	env.Eventually(app+" is Ready on another node", func() error {
		moved := lo.CountBy(readyPodsOf(env, app), func(pod corev1.Pod) bool { return pod.Spec.NodeName != node })
		return harness.Count("pods", moved, 1)
	})
}

func TestALoneReplicaWaitsForItsBudgetAndThenServesUntilItsSuccessorDoes(t *testing.T) {
	env := harness.Shared(t)
	env.Provisioner(neverConsolidate)
	env.Create(harness.Deployment("web", 1, "100m", "100Mi"))
	applyBudget(env, "web", "web", "maxUnavailable: 0")
	awaitReadyOff(env, "web", "")
	machine := machineUnder(env, "web")
	env.Delete(machine)
	awaitDrainSays(env, machine, "allows no eviction")
	if pod := readyPodsOf(env, "web")[0]; !lo.HasKey(pod.Labels, appsv1.DefaultDeploymentUniqueLabelKey) {
		t.Fatal("the pod was released against its budget")
	}

	budget := &policyv1.PodDisruptionBudget{}
	env.Must(env.Get("web", budget))
	env.Patch(budget, `spec: {maxUnavailable: 1}`)
	env.Eventually("only the successor is left", func() error {
		if len(readyPodsOf(env, "web")) == 0 {
			t.Fatal("no pod is Ready")
		}
		if pods := env.Pods(); len(pods) != 1 || pods[0].Spec.NodeName == machine.Status.NodeName {
			return fmt.Errorf("there are %d pods", len(pods))
		}
		return nil
	})
	awaitGone(env, machine)
}

// The pod's grace period takes most of the warning's two minutes, so that the test need not wait for them.
const blockedDatabase = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      terminationGracePeriodSeconds: 105
      containers: [{name: main, image: db, volumeMounts: [{name: data, mountPath: /data}]}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`

func TestABlockedDatabaseIsSoonBackWhenItsInstanceEnds(t *testing.T) {
	env := harness.Shared(t)
	env.Provisioner(neverConsolidate + "\nrequirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}]")
	env.Apply(blockedDatabase)
	applyBudget(env, "db", "db", "minAvailable: 1")
	awaitReadyOff(env, "db", "")
	for _, kind := range []fault.Kind{fault.SpotInterruption, fault.Terminate} {
		machine, struck := machineUnder(env, "db"), time.Now()
		if len(env.Inject(fault.Fault{Kind: kind, Scope: fault.Scope{Instance: machine.Status.InstanceID}})) != 1 {
			t.Fatal("the fault struck no instance")
		}
		awaitReadyOff(env, "db", machine.Status.NodeName)
		t.Logf("Ready again %s after %s", time.Since(struck).Round(time.Second), kind)
		awaitGone(env, machine)
	}
}
