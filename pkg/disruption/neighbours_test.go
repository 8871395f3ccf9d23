package disruption_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/machines"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func logShipper() PodBuilder {
	return Pod("logs").OwnedBy("DaemonSet", "logs").Requests("400m", "64Mi")
}

func TestANodeIsReplacedForADaemonOnlyIfThatHelps(t *testing.T) {
	onlyHere := logShipper().Select(corev1.LabelHostname, "n0")
	needsDevice := logShipper().Requests("400m", "64Mi", "example.com/probe", "1")
	for name, s := range map[string]scenario{
		"its pod waits": {
			objects: objects{logShipper().DaemonSet(), logShipper().MadeFor("n0")}, actions: []string{"Drifted: n0 -> c5.xlarge"},
		},
		"its pod is never created":  {objects: objects{logShipper().DaemonSet()}},
		"the node lacks its device": {objects: objects{needsDevice.DaemonSet(), needsDevice.MadeFor("n0")}},
		"no new node would run it": {
			objects: objects{onlyHere.DaemonSet(), onlyHere.MadeFor("n0")}, verdicts: map[string]string{"n0": "NoPlace: would not run on"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			all := append(append(full("n", 1), unbudgeted("default")), s.objects...)
			s.check(t, State(state.Options{}, all...).Snapshot(Now, cluster.DefaultPolicy()))
		})
	}
	denied := logShipper().DaemonSet()
	denied.Status.DesiredNumberScheduled = 1
	run(t, map[string]scenario{
		"a new one in a file": {
			objects: append(full("n", 1), unbudgeted("default"), logShipper().DaemonSet()), actions: []string{"Drifted: n0 -> c5.xlarge"},
		},
		"an exported one that has none": {objects: append(full("n", 1), unbudgeted("default"), denied)},
	})
}

func TestOurOwnTaintsDoNotCancelAnAction(t *testing.T) {
	marked := func(machine MachineBuilder) {
		machine.With(chosenFor(v1alpha1.ReasonDrifted))
		machines.TaintDisrupted(machine.Node.Node, Now)
		machines.TaintSteering(machine.Node.Node, Now)
		machines.ExcludeFromBalancers(machine.Node.Node)
	}
	ingress := logShipper().Require(corev1.LabelNodeExcludeBalancers, corev1.NodeSelectorOpDoesNotExist)
	all := append(full("n", 1, marked), unbudgeted("default"), ingress.DaemonSet())
	snapshot := State(state.Options{}, all...).Snapshot(Now, cluster.DefaultPolicy())
	if step := disruption.NewReview(snapshot).Next(snapshot.Actions[0]); step.Kind != disruption.Wait {
		t.Errorf("got %+v", step)
	}
}

func TestNeighboursOfOtherControllers(t *testing.T) {
	agent := func() PodBuilder { return Pod("probe").OwnedBy("Prober", "probe").MadeFor("n").On("n") }
	node := func() MachineBuilder { return Machine("n", "c5.2xlarge", ZoneA) }
	trainer := Pod("trainer").Requests("1", "1Gi")
	waiting := node().Awaiting(trainer, 1).WithNode(func(n NodeBuilder) { n.Taint("example.com/scan", "") })
	machines.SetCondition(waiting.Machine, v1alpha1.ConditionFullyInitialized, metav1.ConditionFalse, v1alpha1.ReasonInitializing, "", Now)
	starting := Node("n", "c5.2xlarge", ZoneA).Label(v1alpha1.LabelProvisioner, "default").Taint("cni.istio.io/not-ready", "")
	run(t, map[string]scenario{
		"a marked daemon goes with its node": {
			objects: objects{unbudgeted("default"), node(), agent().Annotate(v1alpha1.AnnotationDaemonPod, "true")},
			actions: []string{"Empty: n"},
		},
		"even with no controller": {
			objects: objects{unbudgeted("default"), node(), agent().OwnedBy("", "").Annotate(v1alpha1.AnnotationDaemonPod, "true")},
			actions: []string{"Empty: n"},
		},
		"a pod that is only tied to its node keeps it": {objects: objects{unbudgeted("default"), node(), agent()}},
		"a tainted new node is not empty": {
			objects: objects{unbudgeted("default"), waiting, trainer}, verdicts: map[string]string{"n": "Starting: example.com/scan"},
		},
		"nor is one in a file": {objects: objects{unbudgeted("default"), starting}, verdicts: map[string]string{"n": "Starting"}},
	})
}

func TestAMoveIsPlannedForTheSuccessor(t *testing.T) {
	resized := func(template, present string) objects {
		pod := movable("cache").Requests(present, "1Gi").With(func(pod *corev1.Pod) { pod.Generation = 2 }).On("n")
		set := movable("cache").Requests(template, "1Gi").ReplicaSet(1)
		return objects{unbudgeted("default"), Machine("n", "c5.2xlarge", ZoneA), set, pod}
	}
	run(t, map[string]scenario{
		"shrunk":        {objects: resized("6", "200m"), verdicts: map[string]string{"n": "NothingCheaper"}},
		"shrunk a part": {objects: resized("3", "200m"), actions: []string{"Underutilized: n -> c5.xlarge"}},
		"grown":         {objects: resized("1", "6"), actions: []string{"Underutilized: n -> c5.large"}},
	})
}
