// Package machines_test drives the loops that own instances, in process and on a virtual clock, against the AWS
// simulator. Nothing boots here: what needs kubelets or the eviction API is in the end-to-end tests.
package machines_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/fleetwright/fleetwright/pkg/apis/autoscaling"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	historyloop "github.com/fleetwright/fleetwright/pkg/controllers/history"
	"github.com/fleetwright/fleetwright/pkg/controllers/interruption"
	"github.com/fleetwright/fleetwright/pkg/controllers/launch"
	"github.com/fleetwright/fleetwright/pkg/controllers/outcome"
	"github.com/fleetwright/fleetwright/pkg/controllers/prices"
	"github.com/fleetwright/fleetwright/pkg/controllers/provisioner"
	"github.com/fleetwright/fleetwright/pkg/controllers/sweep"
	"github.com/fleetwright/fleetwright/pkg/controllers/termination"
	"github.com/fleetwright/fleetwright/pkg/history"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/settings"
	"github.com/fleetwright/fleetwright/test/fixtures/account"
	"github.com/fleetwright/fleetwright/test/fixtures/testrig"
)

var fewTypes = sync.OnceValue(func() *catalog.Catalog { return account.Catalog("c5.large", "m5.large", "r5.large") })

// longestPause is the most that one of these loops rests between passes.
const longestPause = 200 * time.Millisecond

// rig is a cluster, an AWS account, and a controller that can be killed and started again.
type rig struct {
	*testing.T
	clock    *clocktesting.FakeClock
	api      client.WithWatch
	sim      *awssim.Simulator
	settings settings.Settings
	queue    bool
	history  bool
	// more returns further loops to run.
	more func(loop.Env, *aws.Provider) []loop.Loop
	// moreKinds are watched besides the usual ones.
	moreKinds []client.ObjectList
	// trip is called before and after each of the controller's AWS calls and writes. Its error is the call's.
	trip func(point string) error
	// tripping lets one call of trip run at a time, unless tripBlocks says that a call waits for others.
	tripping   sync.Mutex
	tripBlocks bool
	// stalePods, if set, are what the cache shows in place of the pods that exist.
	stalePods *corev1.PodList
	// events is nil unless a test reads them.
	events chan string

	state    *state.Cache
	provider *aws.Provider
	loops    []*loop.Runner
	cached   []runtime.Object
	writes   atomic.Int64
	dead     bool
}

// newRig returns a running controller with a Provisioner named default.
func newRig(t *testing.T, options ...func(*rig)) *rig {
	r := &rig{T: t, clock: clocktesting.NewFakeClock(time.Now()), settings: settings.Default()}
	r.api = testrig.NewAPI(r.clock)
	r.sim = awssim.New(awssim.Options{Clock: r.clock, Catalog: fewTypes()})
	r.sim.SetHooks(awssim.Hooks{
		Before: func(call awssim.Request) error { return r.pass("before " + call.Action) },
		After:  func(call awssim.Request) error { return r.pass("after " + call.Action) },
	})
	for _, option := range options {
		option(r)
	}
	r.addProvisioner("default", func(*v1alpha1.ProvisionerSpec) {})
	r.restart()
	r.run(time.Second)
	return r
}

func (r *rig) pass(point string) error {
	if !r.tripBlocks {
		r.tripping.Lock()
		defer r.tripping.Unlock()
	}
	switch {
	case r.dead:
		return testrig.ErrKilled
	case r.trip != nil:
		return r.trip(point)
	}
	return nil
}

func (r *rig) write(point string, do func() error) error {
	r.writes.Add(1)
	if err := r.pass("before " + point); err != nil {
		return err
	}
	if err := do(); err != nil {
		return err
	}
	return r.pass("after " + point)
}

// restart starts a controller that remembers nothing.
func (r *rig) restart() {
	r.dead, r.trip, r.cached, r.state = false, nil, nil, state.NewCache(state.Options{})
	api := interceptor.NewClient(testrig.AroundWrites(r.api, r.write), interceptor.Funcs{
		SubResourceCreate: func(ctx context.Context, _ client.Client, _ string, pod, request client.Object,
			_ ...client.SubResourceCreateOption) error {
			if binding, isBinding := request.(*corev1.Binding); isBinding {
				return r.bind(ctx, binding)
			}
			if err := r.pass("evict " + pod.GetName()); err != nil {
				return err
			}
			if err := r.api.Get(ctx, client.ObjectKeyFromObject(pod), pod); err != nil {
				return err
			}
			if r.stalePods == nil {
				r.state.Delete(pod) // An evicted pod stops at once here.
			}
			return r.api.Delete(ctx, pod)
		},
	})
	env := testrig.Env(api, r.state, r.clock, &r.settings)
	env.Events = &record.FakeRecorder{Events: r.events}
	if r.history {
		env.History = &history.Queue{}
	}
	provider := account.Provider(r.Context(), r.sim, env)
	loops := []loop.Loop{
		prices.New(env, provider), provisioner.New(env, provider), launch.New(env, provider),
		termination.New(env, provider), sweep.New(env, provider), outcome.New(env),
	}
	if r.queue {
		loops = append(loops, interruption.New(env, aws.NewQueue(provider.SDKConfig(), awssim.QueueName), provider))
	}
	if r.history {
		loops = append(loops, historyloop.New(env))
	}
	if r.more != nil {
		loops = append(loops, r.more(env, provider)...)
	}
	r.provider, r.loops = provider, loop.NewRunners(env, loops)
}

func (r *rig) bind(ctx context.Context, binding *corev1.Binding) error {
	if err := r.pass("bind " + binding.Name); err != nil {
		return err
	}
	pod := &corev1.Pod{}
	if err := r.api.Get(ctx, client.ObjectKeyFromObject(binding), pod); err != nil {
		return err
	}
	pod.Spec.NodeName = binding.Target.Name
	return r.api.Update(ctx, pod)
}

// inform does the informers' part.
func (r *rig) inform() {
	var current []runtime.Object
	for _, list := range append([]client.ObjectList{
		&v1alpha1.ProvisionerList{}, &v1alpha1.MachineList{}, &corev1.NodeList{}, &corev1.PodList{}, &storagev1.VolumeAttachmentList{},
		&v1alpha1.MachinePoolList{}, &v1alpha1.ManagedMachinePoolList{},
		&appsv1.DeploymentList{}, &policyv1.PodDisruptionBudgetList{}, &schedulingv1beta1.PodGroupList{},
		&autoscaling.ProvisioningRequestList{}, &corev1.PodTemplateList{},
	}, r.moreKinds...) {
		list = list.DeepCopyObject().(client.ObjectList) // The state keeps the items.
		lo.Must0(r.api.List(r.Context(), list))
		if _, isPods := list.(*corev1.PodList); isPods && r.stalePods != nil {
			list = r.stalePods.DeepCopy()
		}
		current = append(current, lo.Must(meta.ExtractList(list))...)
	}
	uid := func(o runtime.Object) string { return string(o.(client.Object).GetUID()) }
	present := lo.KeyBy(current, uid)
	for _, old := range r.cached {
		if present[uid(old)] == nil {
			r.state.Delete(old)
		}
	}
	for _, object := range current {
		r.state.Update(object)
	}
	r.cached = current
}

// run lets the controller work for a while, or until it is killed.
func (r *rig) run(length time.Duration) {
	r.Helper()
	end := r.clock.Now().Add(length)
	r.inform()
	for rounds := 0; !r.dead; rounds++ {
		if rounds > 10_000 {
			r.Fatal("the controller never rests")
		}
		next := testrig.RunDue(r.Context(), r.loops, end.Add(time.Nanosecond))
		if next.After(end) {
			r.clock.SetTime(end)
			return
		}
		r.clock.SetTime(lo.Latest(next, r.clock.Now()))
	}
}

func (r *rig) create(object client.Object) {
	object.SetGeneration(1)
	lo.Must0(r.api.Create(r.Context(), object))
}

func (r *rig) delete(object client.Object) {
	lo.Must0(client.IgnoreNotFound(r.api.Delete(r.Context(), object)))
}

func (r *rig) inject(f fault.Fault) { lo.Must(r.sim.Inject(f)) }

func (r *rig) addProvisioner(name string, change func(*v1alpha1.ProvisionerSpec)) {
	p := &v1alpha1.Provisioner{ObjectMeta: metav1.ObjectMeta{Name: name}}
	p.Spec.Provider.AMIFamily = v1alpha1.AL2023
	p.Spec.Requirements = []v1alpha1.Requirement{{Key: v1alpha1.LabelCapacityType, Operator: "In", Values: []string{"spot", "on-demand"}}}
	change(&p.Spec)
	r.create(p)
}

// provisioner returns nil for one that has gone.
func (r *rig) provisioner(name string) *v1alpha1.Provisioner {
	p := &v1alpha1.Provisioner{}
	if err := r.api.Get(r.Context(), client.ObjectKey{Name: name}, p); err != nil {
		return nil
	}
	return p
}

// addMachines makes Machines named prefix-0 and so on, for an on-demand m5.large in zone a unless changed.
func (r *rig) addMachines(prefix string, count int, changes ...func(*v1alpha1.MachineSpec)) []*v1alpha1.Machine {
	return lo.Times(count, func(i int) *v1alpha1.Machine {
		machine := &v1alpha1.Machine{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-%d", prefix, i), Finalizers: []string{v1alpha1.Finalizer}},
			Spec: v1alpha1.MachineSpec{
				Provisioner: "default", CapacityType: v1alpha1.OnDemand,
				Candidates: []v1alpha1.Candidate{{InstanceType: "m5.large", Zones: []string{"us-east-1a"}}},
				Shapes:     []v1alpha1.ShapeCount{{ID: fmt.Sprint(i), Count: 1}},
			},
		}
		for _, change := range changes {
			change(&machine.Spec)
		}
		r.create(machine)
		return machine
	})
}

func spot(spec *v1alpha1.MachineSpec) { spec.CapacityType = v1alpha1.Spot }

func (r *rig) machines() []v1alpha1.Machine {
	var list v1alpha1.MachineList
	lo.Must0(r.api.List(r.Context(), &list))
	return list.Items
}

func (r *rig) calls(action string) int { return r.sim.Requests().Counts[action] }

func (r *rig) live() []string {
	return lo.FilterMap(r.sim.Instances(), func(i awssim.Instance, _ int) (string, bool) { return i.ID, !i.Ended() })
}

// wantPaired checks that there are this many Machines, each with a live instance of its own, and no other instance.
func (r *rig) wantPaired(count int) {
	r.Helper()
	var owned []string
	for _, machine := range r.machines() {
		owned = append(owned, machine.Status.InstanceID)
		if machine.DeletionTimestamp != nil || lo.FromPtr(machine.Status.Batch).Request != nil {
			r.Errorf("Machine %s has not settled: deleted at %v, %+v", machine.Name, machine.DeletionTimestamp, machine.Status)
		}
	}
	if live := r.live(); len(owned) != count || !lo.ElementsMatch(owned, live) {
		r.Fatalf("the Machines own %q and %q are live, want the same %d", owned, live, count)
	}
}
