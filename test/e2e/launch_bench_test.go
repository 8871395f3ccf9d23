package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/crds"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/settings"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

// launchSandbox returns an idle controller with a ready Provisioner. Its instances never get as far as booting.
func launchSandbox(b *testing.B) (*sandbox.Sandbox, client.WithWatch) {
	box := lo.Must(sandbox.Start(context.Background(), sandbox.Options{Dir: b.TempDir(), CRDs: lo.Must(crds.All()), BootDelay: time.Hour}))
	b.Cleanup(box.Stop)
	lo.Must0(lo.Must(box.NewController(sandbox.ControllerSpec{Command: harness.ControllerCommand()})).Start(context.Background()))
	kinds := runtime.NewScheme()
	lo.Must0(corev1.AddToScheme(kinds))
	lo.Must0(v1alpha1.AddToScheme(kinds))
	api := lo.Must(client.NewWithWatch(box.ControlPlane.Config(), client.Options{Scheme: kinds}))
	provisioner := &v1alpha1.Provisioner{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	lo.Must0(api.Create(b.Context(), provisioner))
	pollUntil(b, func() bool {
		lo.Must0(api.Get(b.Context(), client.ObjectKeyFromObject(provisioner), provisioner))
		return meta.IsStatusConditionTrue(provisioner.Status.Conditions, v1alpha1.ConditionReady)
	})
	return box, api
}

func pollUntil(b *testing.B, done func() bool) {
	if err := wait.PollUntilContextTimeout(b.Context(), time.Second, 5*time.Minute,
		false, func(context.Context) (bool, error) { return done(), nil }); err != nil {
		b.Fatal(err)
	}
}

// BenchmarkLaunch1000Machines creates the Machines as fast as provisioning does, under the simulator's rate limits.
func BenchmarkLaunch1000Machines(b *testing.B) {
	const count, mostCalls = 1000, 50
	sizes := []string{"large", "xlarge", "2xlarge", "4xlarge"}
	for b.Loop() {
		b.StopTimer()
		box, api := launchSandbox(b)
		b.StartTimer()
		var creating errgroup.Group
		creating.SetLimit(16)
		for i := range count {
			machine := &v1alpha1.Machine{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("machine-", i), Finalizers: []string{v1alpha1.Finalizer}},
				Spec:       v1alpha1.MachineSpec{Provisioner: "default", CapacityType: v1alpha1.OnDemand},
			}
			for _, family := range []string{"m5", "m5a", "m5d", "m6a", "m6i", "m7a", "m7i", "r5", "r6a", "r6i"} {
				machine.Spec.Candidates = append(machine.Spec.Candidates,
					v1alpha1.Candidate{
						InstanceType: family + "." + sizes[i%len(sizes)],
						Zones:        []string{"us-east-1a", "us-east-1b", "us-east-1c"},
					})
			}
			creating.Go(func() error { return api.Create(b.Context(), machine) })
		}
		lo.Must0(creating.Wait())
		pollUntil(b, func() bool { return len(box.AWS.Instances()) >= count })
		pollUntil(b, func() bool {
			var all v1alpha1.MachineList
			lo.Must0(api.List(b.Context(), &all))
			return lo.CountBy(all.Items, func(m v1alpha1.Machine) bool { return m.Is(v1alpha1.ConditionLaunched) }) == count
		})
		calls, launched := box.AWS.Requests().Counts["ec2:CreateFleet"], len(box.AWS.Instances())
		b.ReportMetric(float64(calls), "CreateFleet-calls")
		if calls > mostCalls || launched != count {
			b.Errorf("%d calls launched %d instances, want at most %d for %d", calls, launched, mostCalls, count)
		}
	}
}

// BenchmarkWindowToCreateFleet measures from the close of the batch window until the call reaches AWS. The first
// launch also makes the launch template.
func BenchmarkWindowToCreateFleet(b *testing.B) {
	box, api := launchSandbox(b)
	called := make(chan time.Time, 100)
	box.AWS.SetHooks(awssim.Hooks{Before: func(call awssim.Request) error {
		if call.Action == "ec2:CreateFleet" {
			called <- time.Now()
		}
		return nil
	}})
	pods := lo.Must(api.Watch(b.Context(), &corev1.PodList{}))
	defer pods.Stop()
	var millis []float64
	for b.Loop() {
		template := harness.Deployment("web", 1, "1", "1Gi", harness.OnePerNode).Spec.Template
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "web-", Labels: template.Labels},
			Spec:       template.Spec,
		}
		lo.Must0(api.Create(b.Context(), pod))
		for event := range pods.ResultChan() {
			if seen, isPod := event.Object.(*corev1.Pod); isPod && seen.UID == pod.UID && len(seen.Status.Conditions) > 0 {
				break // kube-scheduler has found no node, which opens the window.
			}
		}
		closes := time.Now().Add(settings.Default().BatchIdle)
		select {
		case at := <-called:
			millis = append(millis, at.Sub(closes).Seconds()*1000)
		case <-time.After(time.Minute):
			b.Fatal("CreateFleet was never called")
		}
		time.Sleep(time.Second) // The controller is idle again.
	}
	b.ReportMetric(millis[0], "first-ms")
	slices.Sort(millis)
	b.ReportMetric(millis[len(millis)/2], "median-ms")
	b.ReportMetric(millis[len(millis)-1], "worst-ms")
}
