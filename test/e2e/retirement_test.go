package e2e

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

// replacedFirst is a check for an app with one pod on each node: a pod may be away only once a further node is Ready.
func replacedFirst(env *harness.Env, app string, replicas int) error {
	if len(readyPodsOf(env, app)) == replicas {
		return nil
	}
	ready := lo.CountBy(env.Nodes(), func(node corev1.Node) bool { return kubelet.Ready(&node) && !isLeaving(node) })
	return errors.Join(serving(env, app, replicas-1),
		lo.Validate(ready >= replicas, "a pod is away, and only %d nodes can take one", ready))
}

func isLeaving(node corev1.Node) bool {
	return lo.HasKey(node.Labels, corev1.LabelNodeExcludeBalancers)
}

func instanceOf(env *harness.Env, machine v1alpha1.Machine) awssim.Instance {
	instance, _ := lo.Find(env.Launched(), func(i awssim.Instance) bool { return i.ID == machine.Status.InstanceID })
	return instance
}

func TestARenamedProvisionersNodesAreReplacedInTurn(t *testing.T) {
	env := harness.Shared(t)
	provisioner := env.Provisioner("")
	env.Create(harness.Deployment("api", 2, "1", "1Gi", harness.OnePerNode))
	awaitReady(env, "api", 2)
	old := awaitDelivered(env)

	renamed := &v1alpha1.Provisioner{ObjectMeta: metav1.ObjectMeta{Name: env.Name + "-renamed"}}
	env.Create(renamed)
	env.Must(env.Client.Delete(t.Context(), provisioner, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	env.EventuallyWithin(rollTimeout, "the old nodes have gone", func() error {
		env.Must(replacedFirst(env, "api", 2))
		return harness.Count("old nodes", countLeft(env, old), 0)
	})
	awaitDeleted(env, provisioner.Name, provisioner)
	awaitReady(env, "api", 2)
	env.Must(launchCountIs(env, 4)())
}

func TestMaintenanceKeepsToBudgetsUntilItIsNear(t *testing.T) {
	env := harness.Shared(t)
	provisioner := env.Provisioner(`disruption: {budgets: [{nodes: "0"}]}`)
	env.Create(harness.Deployment("api", 2, "1", "1Gi", harness.OnePerNode))
	awaitReady(env, "api", 2)
	old := awaitDelivered(env)
	distant, near := old[0], old[1]

	env.Inject(fault.Fault{Kind: fault.Maintenance, Delay: 9 * 24 * time.Hour, Scope: fault.Scope{Instance: distant.Status.InstanceID}})
	env.Eventually("the notice is recorded", func() error {
		env.Must(env.Get(distant.Name, &distant))
		return lo.Validate(distant.Status.Retirement != nil, "it is not")
	})
	env.Consistently(5*time.Second, "the budget keeps the node", func() error {
		return errors.Join(serving(env, "api", 2), launchCountIs(env, 2)())
	})

	env.Inject(fault.Fault{Kind: fault.Maintenance, Delay: 4 * time.Minute, Scope: fault.Scope{Instance: near.Status.InstanceID}})
	env.EventuallyWithin(3*time.Minute, "the node whose maintenance is near goes", func() error {
		env.Must(serving(env, "api", 1))
		return lo.Validate(instanceOf(env, near).Ended(), "it runs")
	})
	awaitReady(env, "api", 2)
	env.Must(harness.Count("old nodes", countLeft(env, old), 1))

	env.Patch(provisioner, `spec: {disruption: {budgets: [{nodes: "1"}]}}`)
	env.Eventually("the other goes once the budget allows", func() error {
		env.Must(replacedFirst(env, "api", 2))
		return harness.Count("old nodes", countLeft(env, old), 0)
	})
}

func TestAnInstanceLivesUntilItsTargetHasDrained(t *testing.T) {
	env := harness.Shared(t)
	env.Provisioner("")
	env.Create(harness.Deployment("api", 2, "1", "1Gi"))
	env.Apply(`
apiVersion: v1
kind: Service
metadata:
  name: api
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-target-group-attributes: deregistration_delay.timeout_seconds=35
    service.beta.kubernetes.io/aws-load-balancer-target-node-labels: ` + harness.LabelTest + `=$TEST
spec: {type: LoadBalancer, selector: {app: api}, ports: [{port: 443}]}`)
	awaitReady(env, "api", 2)
	machine := *machineUnder(env, "api")
	awaitTarget := func(want ...string) {
		env.Eventually("the target has its state", func() error {
			instance := instanceOf(env, machine)
			states := lo.Values(instance.TargetGroups)
			if instance.Ended() && len(states) > 0 {
				t.Fatalf("the instance ended while its target was %v", states)
			}
			return lo.Validate(slices.Equal(states, want), "it is %v, not %v", states, want)
		})
	}
	awaitTarget("healthy")

	env.Delete(&machine)
	awaitTarget("draining")
	awaitDrainSays(env, &machine, "k8s-")
	awaitTarget()
	awaitGone(env, &machine)
	env.Eventually("the replacement is a target", func() error {
		healthy := lo.CountBy(env.Instances(), func(i awssim.Instance) bool {
			return slices.Contains(lo.Values(i.TargetGroups), "healthy")
		})
		return harness.Count("healthy targets", healthy, 2)
	})
}
