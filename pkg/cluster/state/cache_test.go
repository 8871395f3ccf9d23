package state_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kube "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func online(items ...kube.Object) *state.Cache { return State(state.Options{}, items...) }

func snap(cache *state.Cache) *cluster.Snapshot {
	return cache.Snapshot(Now, cluster.DefaultPolicy())
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Errorf("(-want +got)\n%s", difference)
	}
}

func versioned[T metav1.Object](object T, uid string, version int) T {
	object.SetUID(types.UID(uid))
	object.SetResourceVersion(strconv.Itoa(version))
	return object
}

func TestStaleCopiesAreIgnored(t *testing.T) {
	node := func(uid string, version int) *corev1.Node {
		return versioned(Node("n", "m5.large", ZoneA).Label("v", strconv.Itoa(version)).Node, uid, version)
	}
	cache := online(node("first", 10))
	same(t, cache.Update(node("first", 9)), 0)
	same(t, cache.Delete(node("first", 9)), state.Nodes)
	same(t, cache.Update(node("first", 11)), 0)
	same(t, cache.Update(node("second", 12)), state.Nodes)
	same(t, cache.Delete(node("first", 11)), 0)
	same(t, snap(cache).Node("n").Labels["v"], "12")
}

func TestADeletionIsRememberedForTenMinutesAndThenForgotten(t *testing.T) {
	node := func(name string) *corev1.Node { return versioned(Node(name, "m5.large", ZoneA).Node, name, 1) }
	cache := online()
	snap(cache)
	cache.Delete(node("n"))
	cache.Snapshot(Now.Add(10*time.Minute), cluster.DefaultPolicy())
	cache.Delete(node("another"))
	same(t, cache.Update(node("n")), 0)
	cache.Snapshot(Now.Add(20*time.Minute), cluster.DefaultPolicy())
	same(t, cache.Update(node("n")), state.Nodes)
}

func TestOnlyRealChangesAreReported(t *testing.T) {
	node, pod, provisioner := Node("n", "m5.large", ZoneA), Pod("web"), Provisioner("default")
	cache := online(versioned(node, "n", 1), pod, provisioner)
	var told []state.Change
	cache.OnChange(func(change state.Change) {
		snap(cache) // A listener may use the State.
		told = append(told, change)
	})

	node.Status.Conditions[0].LastHeartbeatTime = metav1.NewTime(Now)
	provisioner.Status.PricePerHour = "1"
	Update(cache, versioned(node, "n", 2), pod.Annotate("note", "x"), provisioner)
	same(t, snap(cache).Node("n").Object.ResourceVersion, "2")
	Update(cache, pod.On("n"), pod.Unready(), versioned(node.Cordon(), "n", 3), provisioner.Weight(1), PDB("web", "web", 1))
	same(t, told, []state.Change{state.PendingPods | state.BoundPods, state.Nodes, state.NodeSources, state.Other})
}

func TestAssumedPodsHoldTheirRoom(t *testing.T) {
	pod := Pod("web").Requests("1", "")
	cache := online(Node("n", "m5.large", ZoneA), pod)
	before := snap(cache)
	where := func() string {
		s := snap(cache)
		return fmt.Sprint(len(s.Pending), s.Nodes[0].Requested.MilliCPU, lo.FromPtr(lo.FirstOrEmpty(s.Nodes[0].Pods)).Assumed)
	}
	cache.Assume(before.Pending[0], "n")
	Update(cache, pod.Label("late", "update"))
	same(t, where(), "0 1000 true")
	cache.Forget(before.Pending[0])
	same(t, where(), "1 0 false")
	cache.Assume(before.Pending[0], "n")
	Update(cache, pod.On("n"))
	cache.Forget(before.Pending[0])
	same(t, where(), "0 1000 false")
	same(t, fmt.Sprint(before.Pending[0].NodeName, len(before.Nodes[0].Pods)), "0")
}

func TestOnlyPodsThatNeedANodeArePending(t *testing.T) {
	pending := snap(online(
		Pod("tried"), Pod("new").With(func(p *corev1.Pod) { p.Status.Conditions = nil }),
		Pod("daemon").OwnedBy("DaemonSet", "d"), Pod("deleted").Terminating(0), Pod("orphan").On("gone"),
		Pod("done").With(func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }),
	)).Pending
	same(t, lo.Map(pending, func(pod *cluster.Pod, _ int) string { return fmt.Sprint(pod.Name, " ", pod.Unschedulable) }),
		[]string{"new false", "tried true"})
}

// drawObject picks from few names, so that objects keep replacing and referring to each other.
func drawObject(r *rand.Rand) kube.Object {
	pick := func(values ...string) string { return values[r.IntN(len(values))] }
	node, claim := pick("a", "b", "c"), pick("x", "y")
	machine := Machine(node, pick("m5.large", "c5.xlarge"), ZoneA).Of(pick("default", "second"))
	machine.Node.Status.Capacity["memory"] = Resources("memory", pick("7Gi", "7500Mi"))["memory"]
	machine.Node.Label("example.com/late", pick("x", "y")).Allocatable("example.com/fuse", pick("0", "5"))
	machine.Spec.Shapes = []v1alpha1.ShapeCount{{ID: expectedID(), Count: 2}}
	pod := Pod("web").Named(pick("p", "q", "r", "s")).In(pick("default", "other")).Requests(pick("1", "2"), "")
	return []func() kube.Object{
		func() kube.Object { return pod },
		func() kube.Object { return pod.On(node) },
		func() kube.Object { return pod.Mount(claim) },
		func() kube.Object {
			return Pod("d-"+node).Requests(pick("100m", "300m"), "").OwnedBy("DaemonSet", "d").On(node)
		},
		func() kube.Object { return Pod("d").Requests(pick("100m", "200m"), "").DaemonSet() },
		func() kube.Object { return machine.Machine },
		func() kube.Object { return machine.Launched().Machine },
		func() kube.Object { return machine.Unlaunched().Machine },
		func() kube.Object { return machine.Node.With(func(n *corev1.Node) { n.Name = pick("a", "b", "c") }) },
		func() kube.Object {
			return Provisioner(pick("default", "second")).Types("m5.large", pick("c5.xlarge", "r5.large"))
		},
		func() kube.Object { return BoundClaim(claim) },
		func() kube.Object { return Claim(claim, "gp3") },
		func() kube.Object { return Volume(claim, pick(ZoneA, ZoneB)) },
		func() kube.Object { return StorageClass("gp3") },
		func() kube.Object { return CSINode(node, r.Int32N(3)) },
		func() kube.Object { return VolumeAttachment(claim, node) },
		func() kube.Object { return PDB(claim, "web", r.Int32N(2)) },
	}[r.IntN(17)]().DeepCopyObject()
}

var expectedID = sync.OnceValue(func() string { return shapeOf(Pod("web").Requests("1", "")).ID })

func TestIncrementalSnapshotsEqualFreshOnes(t *testing.T) {
	// Only history can tell when pods last changed, and when a Machine that has gone was launched.
	timeless := func(cache *state.Cache) cluster.Snapshot {
		s := *snap(cache)
		s.Nodes = lo.Map(s.Nodes, func(node *cluster.Node, _ int) *cluster.Node {
			copied := *node
			copied.PodsChanged, copied.Pods = time.Time{}, append([]*cluster.Pod{}, node.Pods...)
			copied.Past = cluster.PastPods{}
			return &copied
		})
		s.LastLaunch = nil
		s.Pending = append([]*cluster.Pod{}, s.Pending...)
		if len(s.DisruptionBudgets) == 0 {
			s.DisruptionBudgets = nil
		}
		return s
	}
	for seed := range uint64(30) {
		r, options := rand.New(rand.NewPCG(seed, 0)), state.Options{Offline: seed%3 == 0}
		cache, alive := State(options), map[string]kube.Object{}
		for step := range 200 {
			object := drawObject(r)
			key := fmt.Sprintf("%T %s/%s", object, object.(metav1.Object).GetNamespace(), object.(metav1.Object).GetName())
			if r.IntN(4) == 0 {
				cache.Delete(object)
				delete(alive, key)
			} else {
				cache.Update(object)
				alive[key] = object
			}
			if r.IntN(4) > 0 {
				continue
			}
			if got, want := timeless(cache), timeless(State(options, lo.Values(alive)...)); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, step %d:\n%s", seed, step, cmp.Diff(want, got))
			}
		}
	}
}

func TestChurnLeavesNothingBehind(t *testing.T) {
	for _, read := range []bool{true, false} {
		cache, next := online(), 0
		churn := func(rounds int) float64 {
			for range rounds {
				next++
				name := strconv.Itoa(next)
				pod := versioned(Pod(name).In(name).Select("k", name).Mount(name).Pod, "pod"+name, next)
				node := versioned(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: name}},
					name, next)
				Update(cache, node, pod)
				if cache.Update(versioned(PodBuilder{Pod: pod}.On(name).Pod, "pod"+name, next+1)); read {
					snap(cache)
				}
				cache.Delete(node)
				cache.Delete(pod)
			}
			return liveHeap()
		}
		// Both figures are taken at the same point in the tombstones' cycle.
		if warm, later := churn(2*8192), churn(2*8192); later > warm+256<<10 {
			t.Errorf("the heap grew from %.0f to %.0f bytes (with snapshots: %t)", warm, later, read)
		}
		runtime.KeepAlive(cache)
	}
}

func TestTrimKeepsAllThatIsRead(t *testing.T) {
	running := elaborate().Named("running").On("m").Mount("data").Annotate(v1alpha1.AnnotationDoNotDisrupt, "true").
		Annotate("big", "x").Terminating(time.Minute)
	running.Spec.HostNetwork, running.Spec.TerminationGracePeriodSeconds = true, new(int64(5))
	running.Spec.Containers[0].Ports = append(running.Spec.Containers[0].Ports, corev1.ContainerPort{ContainerPort: 53})
	running.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "SECRET"}}
	running.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", AllocatedResources: Resources("cpu", "2")}}
	whole := Objects(running, elaborate(), elaborate().Named("d").DaemonSet(), Machine("m", "m5.large", ZoneA).Held(),
		BoundClaim("data"), Volume("data", ZoneA))
	trimmed := lo.Map(Objects(whole...), func(object kube.Object, _ int) kube.Object { return lo.Must(state.Trim(object)).(kube.Object) })
	if got, want := snap(online(trimmed...)), snap(online(whole...)); !reflect.DeepEqual(got, want) {
		t.Error(cmp.Diff(want, got))
	}
	if pod := trimmed[0].(*corev1.Pod); len(pod.Annotations) != 1 || pod.Spec.Containers[0].Env != nil {
		t.Errorf("too much is kept: %v", pod)
	}
}

func TestATrimmerSharesOnlyWhatIsEqual(t *testing.T) {
	var trimmer state.Trimmer
	var pods []*corev1.Pod
	for _, object := range Objects(elaborate().Replicas(2), elaborate().Requests("7", "").Label("odd", "one")) {
		pod := lo.Must(trimmer.Trim(object.DeepCopyObject())).(*corev1.Pod)
		same(t, any(pod), lo.Must(state.Trim(object)))
		pods = append(pods, pod)
	}
	if &pods[0].Spec.Containers[0] != &pods[1].Spec.Containers[0] || pods[0].Spec.Affinity != pods[2].Spec.Affinity {
		t.Error("equal parts are held twice")
	}
}
