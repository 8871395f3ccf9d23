package e2e

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

// spreadAudit records bindings and Node changes. They share one etcd, so resource versions give their true order.
type spreadAudit struct {
	mutex   sync.Mutex
	history []metav1.Object
	bound   map[types.UID]bool
}

// auditSpreads fails the test if any binding to a held node broke a required spread at the moment that it was made.
// It takes every Node with the key for a domain, so it suits pods that can run anywhere and are not deleted.
func auditSpreads(t *testing.T, env *harness.Env) {
	audit := &spreadAudit{bound: map[types.UID]bool{}}
	factory := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(env.Sandbox.ControlPlane.Config()), 0)
	handler := cache.ResourceEventHandlerFuncs{AddFunc: audit.record, UpdateFunc: func(_, object any) { audit.record(object) }}
	lo.Must(factory.Core().V1().Pods().Informer().AddEventHandler(handler))
	lo.Must(factory.Core().V1().Nodes().Informer().AddEventHandler(handler))
	ctx, stop := context.WithCancel(context.Background())
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	t.Cleanup(func() {
		stop()
		factory.Shutdown()
		audit.judge(t)
	})
}

func (a *spreadAudit) record(object any) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if pod, isPod := object.(*corev1.Pod); isPod {
		if pod.Spec.NodeName == "" || a.bound[pod.UID] {
			return
		}
		a.bound[pod.UID] = true
	}
	a.history = append(a.history, object.(metav1.Object))
}

func (a *spreadAudit) judge(t *testing.T) {
	version := func(object metav1.Object) int { return lo.Must(strconv.Atoi(object.GetResourceVersion())) }
	slices.SortFunc(a.history, func(x, y metav1.Object) int { return cmp.Compare(version(x), version(y)) })
	nodes := map[string]*corev1.Node{}
	var placed []*corev1.Pod
	judged := 0
	for _, object := range a.history {
		pod, isPod := object.(*corev1.Pod)
		if !isPod {
			nodes[object.GetName()] = object.(*corev1.Node)
			continue
		}
		placed = append(placed, pod)
		if !isHeld(*nodes[pod.Spec.NodeName]) {
			continue
		}
		for _, spread := range pod.Spec.TopologySpreadConstraints {
			judged++
			if skew := skewAt(pod, spread, placed, nodes); spread.WhenUnsatisfiable == corev1.DoNotSchedule && skew > int(spread.MaxSkew) {
				t.Errorf("binding %s to %s made a skew of %d over %s", pod.Name, pod.Spec.NodeName, skew, spread.TopologyKey)
			}
		}
	}
	if judged == 0 {
		t.Error("no pod with a spread was bound to a held node")
	}
}

func skewAt(pod *corev1.Pod, spread corev1.TopologySpreadConstraint, placed []*corev1.Pod, nodes map[string]*corev1.Node) int {
	selector := lo.Must(metav1.LabelSelectorAsSelector(spread.LabelSelector))
	counts := map[string]int{}
	for _, node := range nodes {
		// A zone that has only just registered cannot be known to anyone yet.
		if node.Labels[v1alpha1.LabelRegistered] == "true" {
			counts[node.Labels[spread.TopologyKey]] = 0
		}
	}
	for _, other := range placed {
		if selector.Matches(labels.Set(other.Labels)) {
			counts[nodes[other.Spec.NodeName].Labels[spread.TopologyKey]]++
		}
	}
	return counts[nodes[pod.Spec.NodeName].Labels[spread.TopologyKey]] - lo.Min(lo.Values(counts))
}
