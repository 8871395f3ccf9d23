//go:build soak

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/test/e2e/harness"
	"github.com/fleetwright/fleetwright/test/fixtures/workloads"
)

var scaleNodes = flag.Int("nodes", 1000, "about how many nodes the large cluster has, each with 30 pods")

// TestALargeClusterConvergesAndIdles gives the controller, with its default settings, every pod at once.
func TestALargeClusterConvergesAndIdles(t *testing.T) {
	const podsPerNode, daemons, idleFor = 30, 3, 2 * time.Minute
	// Fewer heartbeats leave more of a small machine to the pods. The controller does not watch them.
	env := harness.Own(t, harness.Options{
		Alone: true, BootDelay: 2 * time.Second, BootJitter: 5 * time.Second, NodeGracePeriod: 10 * time.Minute,
	})
	workload := workloads.Generate(workloads.Services, *scaleNodes*(podsPerNode-daemons), 1)
	workload.Provisioners[0].Spec.Kubelet.MaxPods = new(int32(podsPerNode))
	workload.Provisioners[0].Spec.Pricing.NodeFee = "0.20" // It fills the nodes, so that there are about as many as asked for.
	createCopies(env, workload.DaemonSets...)
	pendAll(t, env, workload)
	started := time.Now()
	createCopies(env, workload.Provisioners...)

	var lastReport time.Time
	env.EventuallyWithin(45*time.Minute, "every pod runs", func() error {
		time.Sleep(5 * time.Second)
		ready := readyReplicas(env)
		if time.Since(lastReport) > 30*time.Second {
			cpu, memory := controllerUse(env)
			t.Logf("%4.0fs: %d pods ready on %d instances; %.0f CPU seconds, %.0f MiB",
				time.Since(started).Seconds(), ready, len(env.Instances()), cpu, memory)
			lastReport = time.Now()
		}
		return harness.Count("ready pods", ready, podCount(workload))
	})
	t.Logf("all pods ran after %.0fs on %d instances, at %.3f times the plan's price",
		time.Since(started).Seconds(), len(env.Instances()), env.Bill()/freshPlan(workload).Price)

	// The first period with no write is the one that is measured.
	var writes, cpuBefore float64
	var since time.Time
	env.EventuallyWithin(45*time.Minute, "the controller writes nothing", func() error {
		time.Sleep(10 * time.Second) // A scrape costs the controller some CPU too.
		if now := controllerWrites(env); now != writes {
			writes, since = now, time.Now()
			cpuBefore, _ = controllerUse(env)
			t.Logf("%4.0fs: %.0f writes, $%.2f an hour on %d instances; %s",
				time.Since(started).Seconds(), writes, env.Bill(), len(env.Instances()), disruptionSummary(env))
		}
		return lo.Validate(time.Since(since) >= idleFor, "it has made %.0f writes", writes)
	})
	cpu, memory := controllerUse(env)
	t.Logf("quiet after %.0fs with %d pods on %d nodes, at %.3f times the plan's price. "+
		"The controller took %.0f CPU seconds and %.0f MiB, and idles at %.2f%% of a core.",
		since.Sub(started).Seconds(), len(env.Pods()), len(env.Nodes()), env.Bill()/freshPlan(workload).Price,
		cpuBefore, memory, 100*(cpu-cpuBefore)/time.Since(since).Seconds())
	env.Must(errors.Join(
		harness.Count("ready pods", readyReplicas(env), podCount(workload)),
		harness.Count("instances", len(env.Instances()), len(env.Machines())),
		nothingHeld(env)))
}

// pendAll creates the pods as cheaply as the control plane allows. kube-controller-manager's work for a pod grows with
// its namespace, and kube-scheduler would take long to come to the last Deployment, so each begins with one pod.
func pendAll(t *testing.T, env *harness.Env, workload *workloads.Workload) {
	const namespaces = 100
	for i := range namespaces {
		env.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("team-", i)}})
	}
	created := lo.Map(workload.Deployments, func(deployment *appsv1.Deployment, i int) *appsv1.Deployment {
		first := deployment.DeepCopy()
		first.Namespace, first.Spec.Replicas = fmt.Sprint("team-", i%namespaces), new(int32(1))
		env.Create(first)
		return first
	})
	env.EventuallyWithin(5*time.Minute, "each Deployment has an unschedulable pod", func() error {
		return harness.Count("refused pods", int(numberAfter("fleetwright_unschedulable_pods", env.Metrics())), len(created))
	})
	for i, deployment := range created {
		env.Patch(deployment, fmt.Sprintf("spec: {replicas: %d}", *workload.Deployments[i].Spec.Replicas))
	}
	started := time.Now()
	env.EventuallyWithin(20*time.Minute, "every pod exists", func() error {
		time.Sleep(5 * time.Second)
		return harness.Count("pods", replicas(env, func(s appsv1.DeploymentStatus) int32 { return s.Replicas }), podCount(workload))
	})
	t.Logf("the pods of %d Deployments were made in %.0fs", len(created), time.Since(started).Seconds())
}

func readyReplicas(env *harness.Env) int {
	return replicas(env, func(s appsv1.DeploymentStatus) int32 { return s.ReadyReplicas })
}

// replicas spares the API server a list of all pods.
func replicas(env *harness.Env, count func(appsv1.DeploymentStatus) int32) int {
	var all appsv1.DeploymentList
	env.Must(env.Client.List(context.Background(), &all))
	return lo.SumBy(all.Items, func(d appsv1.Deployment) int { return int(count(d.Status)) })
}

// controllerWrites counts the controller's calls to Kubernetes and AWS that are not reads.
func controllerWrites(env *harness.Env) float64 {
	writes := sumOf(`rest_client_requests_total\{.*method="(?:POST|PUT|PATCH|DELETE)"`, env.Metrics())
	calls := env.AWS.Requests().Counts
	maps.DeleteFunc(calls, func(action string, _ int) bool {
		return lo.SomeBy([]string{"Describe", "Get", "List", "Receive"}, func(verb string) bool {
			return strings.Contains(action, ":"+verb)
		})
	})
	return writes + float64(lo.Sum(lo.Values(calls)))
}
