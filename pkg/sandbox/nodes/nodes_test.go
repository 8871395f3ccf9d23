package nodes_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/controlplane"
	"github.com/fleetwright/fleetwright/pkg/sandbox/nodes"
)

var cluster = awssim.Cluster{Name: "c", Endpoint: "https://127.0.0.1:1", CA: []byte("CA")}

// rig is a control plane whose nodes come from a list of instances.
type rig struct {
	// Simulator serves what the methods below do not.
	*awssim.Simulator
	client kubernetes.Interface
	// podWrites counts the nodes' writes to pods.
	podWrites atomic.Int64

	mutex           sync.Mutex
	instances       []awssim.Instance
	joined, drained map[string]bool
	// profiles each select the pods whose label app is their name.
	profiles []string
}

func (r *rig) Instances() []awssim.Instance {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.instances)
}

func (r *rig) ReportBoot(id string, joined bool) { r.locked(func() { r.joined[id] = joined }) }

func (r *rig) ReportDrained(id string) { r.locked(func() { r.drained[id] = true }) }

func (r *rig) FargateProfiles() (names []string) {
	r.locked(func() { names = r.profiles })
	return names
}

func (r *rig) FargateProfileFor(_ string, labels map[string]string) (string, bool) {
	return labels["app"], slices.Contains(r.FargateProfiles(), labels["app"])
}

func (r *rig) locked(do func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	do()
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func nodeName(at int) string { return fmt.Sprint("node-", at) }

// newRig returns once count nodes have registered.
func newRig(tb testing.TB, count int) *rig {
	tb.Helper()
	plane := lo.Must(controlplane.Start(tb.Context(), controlplane.Options{Dir: tb.TempDir()}))
	tb.Cleanup(plane.Stop)
	config := plane.Config()
	config.ContentType = runtime.ContentTypeProtobuf
	r := &rig{
		Simulator: awssim.New(awssim.Options{}), client: kubernetes.NewForConfigOrDie(config),
		joined: map[string]bool{}, drained: map[string]bool{},
	}
	userData := fmt.Sprintf("[settings.kubernetes]\ncluster-name = %q\napi-server = %q\ncluster-certificate = %q",
		cluster.Name, cluster.Endpoint, base64.StdEncoding.EncodeToString(cluster.CA))
	for at := range count {
		r.instances = append(r.instances, awssim.Instance{
			ID: fmt.Sprint("i-", at), Type: "m5.xlarge", Zone: "us-east-1a", State: "running", PrivateDNSName: nodeName(at),
			PrivateIP: "192.0.2.1", ImageFamily: "Bottlerocket", UserData: userData,
		})
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if request.Method != http.MethodGet && strings.Contains(request.URL.Path, "/pods/") {
				r.podWrites.Add(1)
			}
			return next.RoundTrip(request)
		})
	})
	tb.Cleanup(lo.Must(nodes.Start(tb.Context(), config, nodes.Options{
		Cloud: r, Catalog: catalog.Embedded(), Cluster: cluster, Heartbeat: 20 * time.Second,
		Log: slog.New(slog.NewTextHandler(tb.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	})))
	await(tb, "every node has its volume driver", func(ctx context.Context) bool {
		return len(lo.Must(r.client.StorageV1().CSINodes().List(ctx, metav1.ListOptions{})).Items) == count
	})
	return r
}

func await(tb testing.TB, what string, holds func(context.Context) bool) {
	tb.Helper()
	if wait.PollUntilContextTimeout(tb.Context(), 500*time.Millisecond, 5*time.Minute, true, func(ctx context.Context) (bool, error) {
		return holds(ctx), nil
	}) != nil {
		tb.Fatal("gave up waiting until", what)
	}
}

// run binds pods to every node, and returns once all of them run.
func (r *rig) run(tb testing.TB, podsPerNode int) {
	tb.Helper()
	var group errgroup.Group
	group.SetLimit(16)
	pods, count := r.client.CoreV1().Pods("default"), len(r.Instances())
	for at := range count * podsPerNode {
		group.Go(func() error {
			_, err := pods.Create(tb.Context(), &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("pod-", at)},
				Spec:       corev1.PodSpec{NodeName: nodeName(at % count), Containers: []corev1.Container{{Name: "c", Image: "i"}}},
			}, metav1.CreateOptions{})
			return err
		})
	}
	lo.Must0(group.Wait())
	await(tb, "every pod runs", func(ctx context.Context) bool {
		return r.podWrites.Load() >= int64(count*podsPerNode) &&
			len(lo.Must(pods.List(ctx, metav1.ListOptions{FieldSelector: "status.phase!=Running"})).Items) == 0
	})
}

func TestEachPodCostsOneWriteAndADrainEmptiesOnlyItsNode(t *testing.T) {
	t.Parallel()
	r := newRig(t, 4)
	r.run(t, 25)
	if writes := r.podWrites.Load(); writes != 100 {
		t.Errorf("100 pods took %d writes", writes)
	}

	r.locked(func() { r.instances[0].Draining = true })
	await(t, "the node is drained", func(context.Context) (drained bool) {
		r.locked(func() { drained = r.drained["i-0"] })
		return drained
	})
	node := lo.Must(r.client.CoreV1().Nodes().Get(t.Context(), nodeName(0), metav1.GetOptions{}))
	if left := lo.Must(r.client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})).Items; len(left) != 75 ||
		!node.Spec.Unschedulable {
		t.Errorf("%d pods are left, and the node has %+v", len(left), node.Spec)
	}
}

func TestAnInstanceWithBadUserDataGetsNoNode(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.locked(func() {
		r.instances = append(r.instances, awssim.Instance{ID: "i-bad", Type: "m5.large", State: "running", PrivateDNSName: "bad"})
	})
	await(t, "the simulator knows how both boots ended", func(context.Context) (knows bool) {
		r.locked(func() { knows = maps.Equal(r.joined, map[string]bool{"i-0": true, "i-bad": false}) })
		return knows
	})
	if all := lo.Must(r.client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})).Items; len(all) != 1 {
		t.Errorf("there are %d nodes", len(all))
	}
}

func TestAFargatePodGetsANodeAndEndsWithItsProfile(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	r.locked(func() { r.profiles = []string{"batch"} })
	pods, dryRun := r.client.CoreV1().Pods("default"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	pod := func(app string) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: app, Labels: map[string]string{"app": app}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i"}}},
		}
	}
	await(t, "the webhook claims a selected pod", func(ctx context.Context) bool {
		return lo.Must(pods.Create(ctx, pod("batch"), dryRun)).Spec.SchedulerName == "fargate-scheduler"
	})
	if other := lo.Must(pods.Create(t.Context(), pod("web"), dryRun)); other.Spec.SchedulerName != corev1.DefaultSchedulerName {
		t.Errorf("another pod went to %s", other.Spec.SchedulerName)
	}

	lo.Must(pods.Create(t.Context(), pod("batch"), metav1.CreateOptions{}))
	await(t, "it runs", func(ctx context.Context) bool {
		return lo.Must(pods.Get(ctx, "batch", metav1.GetOptions{})).Status.Phase == corev1.PodRunning
	})
	r.locked(func() { r.profiles = nil })
	await(t, "the pod and its node go", func(ctx context.Context) bool {
		return len(lo.Must(pods.List(ctx, metav1.ListOptions{})).Items)+len(lo.Must(r.client.CoreV1().Nodes().List(ctx,
			metav1.ListOptions{})).Items) == 0
	})
}
