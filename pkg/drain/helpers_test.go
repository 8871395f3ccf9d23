package drain_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/drain"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

type objects = []runtime.Object

// scene is a cluster with a Provisioner and an open node named "other", and what its deleted Machines should do.
type scene struct {
	objects objects
	// attempts is by pod name.
	attempts map[string]drain.Attempt
	// unplaced is how long the Deployment web has lacked a place for a replica.
	unplaced time.Duration
	target   *cloud.Target
	// want has each plan's steps and the reason for its wait, or "done".
	want string
	// again is when the first plan asks to be made again, if that is checked.
	again time.Duration
}

func (s scene) decide() drain.Decision {
	all := Objects(slices.Concat(objects{policy(v1alpha1.Disruption{}), Machine("other", "m5.large", ZoneB)}, s.objects)...)
	for _, object := range all {
		if pod, isPod := object.(*corev1.Pod); isPod {
			pod.UID = types.UID(pod.Name)
		}
	}
	snapshot := State(state.Options{}, all...).Snapshot(Now, cluster.DefaultPolicy())
	history := drain.NewHistory()
	if s.unplaced > 0 {
		history.Unplaced = map[cluster.WorkloadKey]time.Time{{Namespace: "default", Kind: "Deployment", Name: "web"}: ago(s.unplaced)}
	}
	var nodes []drain.Node
	for _, node := range snapshot.Nodes {
		if node.Phase == cluster.Leaving {
			target := lo.FromPtrOr(s.target, cloud.Target{State: cloud.TargetNone})
			nodes = append(nodes, drain.Node{Node: node, Cordoned: ago(time.Minute), Target: target})
		}
		for _, pod := range node.Pods {
			if attempt, made := s.attempts[pod.Name]; made {
				attempt.Pod = pod
				history.Attempts[pod.UID] = attempt
			}
		}
	}
	timeouts := drain.Timeouts{Volumes: 5 * time.Minute, LoadBalancers: 8 * time.Minute, Batch: 10 * time.Second}
	return drain.Decide(snapshot, nodes, history, timeouts)
}

func describe(decision drain.Decision) string {
	plans := lo.Map(decision.Plans, func(plan *drain.Plan, _ int) string {
		return strings.Join(append(describeSteps(plan.Steps), lo.CoalesceOrEmpty(lo.FromPtr(plan.Wait).Reason, "done")), " ")
	})
	return strings.Join(append(plans, describeSteps(decision.Restores)...), " | ")
}

func describeSteps(steps []drain.Step) []string {
	return lo.Map(steps, func(step drain.Step, _ int) string {
		switch {
		case step.ExpectRefusal:
			return "ask:" + step.Pod.Name
		case step.Verb == drain.Delete:
			return fmt.Sprintf("delete:%s/%s", step.Pod.Name, step.Grace)
		}
		return strings.ToLower(string(step.Verb)) + ":" + step.Pod.Name
	})
}

func ago(d time.Duration) time.Time { return Now.Add(-d) }

func tried(verb drain.Verb, outcome drain.Outcome, since time.Duration) drain.Attempt {
	attempt := drain.Attempt{Step: drain.Step{Verb: verb}, At: ago(since), Outcome: outcome}
	if outcome != drain.Accepted {
		attempt.Failure = errors.New("a webhook said no")
	}
	return attempt
}

// deleted returns a Machine that a user deleted a minute ago.
func deleted(name string, changes ...func(*v1alpha1.Machine)) MachineBuilder {
	machine := Machine(name, "m5.large", ZoneA).With(since(time.Minute))
	for _, change := range changes {
		machine.With(change)
	}
	return machine
}

func since(d time.Duration) func(*v1alpha1.Machine) {
	return func(m *v1alpha1.Machine) { m.DeletionTimestamp = new(metav1.NewTime(ago(d))) }
}

func forMoney(m *v1alpha1.Machine) {
	m.Status.Disruption = &v1alpha1.MachineDisruption{Action: m.Name, Reason: v1alpha1.ReasonUnderutilized}
}

func drifted(m *v1alpha1.Machine) {
	m.Status.Disruption = &v1alpha1.MachineDisruption{Action: m.Name, Reason: v1alpha1.ReasonDrifted}
}

func repaired(m *v1alpha1.Machine) { m.Status.Disruption.Reason = v1alpha1.ReasonUnhealthy }

func removeFirst(m *v1alpha1.Machine) { m.Status.Disruption.RemoveFirst = true }

func forcedIn(d time.Duration) func(*v1alpha1.Machine) {
	return func(m *v1alpha1.Machine) { m.Status.Disruption.Deadline = new(metav1.NewTime(Now.Add(d))) }
}

func endsIn(d time.Duration) func(*v1alpha1.Machine) {
	return func(m *v1alpha1.Machine) {
		m.Status.Retirement = &v1alpha1.Retirement{Reason: "Notice", Deadline: new(metav1.NewTime(Now.Add(d)))}
	}
}

func closedFor(d time.Duration) func(*v1alpha1.Machine) {
	return func(m *v1alpha1.Machine) {
		closed := metav1.Condition{Type: v1alpha1.ConditionDrained, Status: metav1.ConditionFalse}
		closed.LastTransitionTime = metav1.NewTime(ago(d))
		m.Status.Conditions = append(m.Status.Conditions, closed)
	}
}

func downFor(d time.Duration) func(NodeBuilder) { return func(node NodeBuilder) { node.NotReady(d) } }

// policy returns the Provisioner. It keeps no spread, so that no pod waits for steering.
func policy(disruption v1alpha1.Disruption) runtime.Object {
	provisioner := Provisioner("default")
	provisioner.Spec.Disruption, provisioner.Spec.Placement = disruption, v1alpha1.PlacementCheapest
	return provisioner
}

func deployment(replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}, Spec: appsv1.DeploymentSpec{Replicas: &replicas},
	}
}

// web returns a pending pod of the Deployment.
func web(name string) PodBuilder {
	return Pod("web").OwnedBy("ReplicaSet", "web-abc").Label(appsv1.DefaultDeploymentUniqueLabelKey, "abc").Named(name)
}

// webs returns ready pods of the Deployment, named after their node.
func webs(node string, count int) runtime.Object { return web(node).On(node).Replicas(count) }

func released(name string, since time.Duration) PodBuilder {
	return Pod("web").OwnedBy("", "").Named(name).Annotate(v1alpha1.AnnotationReleased, "web-abc").With(wasReleased(since))
}

func wasReleased(since time.Duration) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationReleasedAt, ago(since).Format(time.RFC3339))
	}
}

func bare(name string) PodBuilder   { return Pod(name).OwnedBy("", "").On("a") }
func job() PodBuilder               { return Pod("j").OwnedBy("Job", "batch").On("a") }
func daemon(name string) PodBuilder { return Pod(name).OwnedBy("DaemonSet", name).On("a") }

const critical = 2_000_000_000

func recent(pod *corev1.Pod) { pod.CreationTimestamp = metav1.NewTime(Now) }

func protected(value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationDoNotDisrupt, value)
	}
}

func grace(seconds int64) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = &seconds }
}

// budget covers the Deployment's pods.
func budget(desired, healthy, expected int32) *policyv1.PodDisruptionBudget {
	pdb := PDB("web", "web", max(healthy-desired, 0))
	pdb.Status.DesiredHealthy, pdb.Status.CurrentHealthy, pdb.Status.ExpectedPods = desired, healthy, expected
	return pdb
}
