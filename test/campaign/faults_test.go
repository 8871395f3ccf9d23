package campaign

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/test/fixtures/store"
)

func (w *world) inject(f fault.Fault) {
	w.note("fault: %s %v for %s", f.Kind, f.Scope, f.For)
	w.noteDisturbance(f.For)
	w.happened[occurrence(f.Kind)] += min(len(lo.Must(w.sim.Inject(f))), 1)
	if f.Kind == fault.ZoneOutage && slices.ContainsFunc(w.ourInstances(), func(i awssim.Instance) bool { return i.Zone == f.Zone }) {
		w.count(occurrence(f.Kind))
	}
}

func (w *world) injectAWSFault() {
	call := fault.Scope{
		Action: pick(w, "CreateFleet", "CreateFleet", "TerminateInstances", "DescribeInstances", "*LaunchTemplate*", "sqs:*", "ec2:*"),
	}
	f := pick(w,
		fault.Fault{
			Kind: fault.NoCapacity,
			Scope: pick(w, fault.Scope{}, fault.Scope{CapacityType: "spot"},
				fault.Scope{InstanceType: "c5.*"}, fault.Scope{Zone: w.zone()}),
		},
		fault.Fault{Kind: fault.Quota, VCPUs: pick(w, 8, 16, 32)},
		fault.Fault{Kind: fault.SubnetFull, Scope: fault.Scope{Zone: w.zone()}},
		fault.Fault{Kind: fault.ZoneOutage, Scope: fault.Scope{Zone: w.zone()}},
		fault.Fault{Kind: fault.Throttle, Scope: call},
		fault.Fault{Kind: fault.ThrottleInReply},
		fault.Fault{Kind: fault.FailCall, Scope: call, Code: pick(w, "", "", "UnauthorizedOperation")},
		fault.Fault{Kind: fault.LoseReply, Scope: call},
		fault.Fault{Kind: fault.LateVisibility, Delay: w.between(10*time.Second, 4*time.Minute)},
		fault.Fault{Kind: fault.NeverRegisters, Count: pick(w, 0, 1, 3)},
		fault.Fault{Kind: fault.NeverReady, Count: pick(w, 0, 1, 3)},
		fault.Fault{Kind: fault.DiesAtLaunch, Count: pick(w, 0, 1, 3)},
		fault.Fault{Kind: fault.LessMemory},
		fault.Fault{Kind: fault.NewImage},
	)
	if f.Kind != fault.NewImage {
		f.For = w.between(5*time.Second, pick(w, time.Minute, 8*time.Minute))
	}
	w.inject(f)
}

// injectGroupFault aims at the calls and work of pools, and then gives them some to do.
func (w *world) injectGroupFault() {
	if slices.Contains(w.poolNames, managedPool) && w.random.IntN(4) == 0 {
		w.injectNodeGroupFault()
		return
	}
	call := fault.Scope{Action: pick(w, "autoscaling:*", "eks:*", "TerminateInstanceInAutoScalingGroup", "SetDesiredCapacity", "Create*")}
	f := pick(w, fault.Fault{Kind: fault.Throttle, Scope: call}, fault.Fault{Kind: fault.FailCall, Scope: call},
		fault.Fault{Kind: fault.LoseReply, Scope: call}, fault.Fault{Kind: fault.LoseReply, Scope: call, Count: 1})
	f.For = w.between(5*time.Second, 5*time.Minute)
	w.inject(f)
	w.editPool()
}

// injectNodeGroupFault has the user ask for what EKS then fails to do.
func (w *world) injectNodeGroupFault() {
	switch pool := w.pool(managedPool.String()); {
	case pool == nil:
		w.inject(fault.Fault{Kind: fault.FailCreate, Count: 1})
		w.addPool(managedPool)
	case w.random.IntN(2) == 0:
		w.inject(fault.Fault{Kind: fault.FailDelete, Count: 1})
		w.store.Delete(pool)
	default:
		w.inject(fault.Fault{Kind: fault.FailUpdate, Count: 1})
		store.Edit(w.store, pool, func(p v1alpha1.Pool) {
			p.PoolSpec().Kubelet.MaxPods = new(20 + w.random.Int32N(9))
			p.SetGeneration(p.GetGeneration() + 1)
		})
	}
}

func (w *world) ourInstances() []awssim.Instance {
	return slices.DeleteFunc(w.sim.Instances(), func(i awssim.Instance) bool { return i.Ended() || w.audit.foreign[i.ID] })
}

func (w *world) injectInstanceFault() {
	ours := w.ourInstances()
	if len(ours) == 0 {
		return
	}
	f := pick(w, fault.Fault{Kind: fault.SpotInterruption}, fault.Fault{Kind: fault.SpotInterruption}, fault.Fault{Kind: fault.Terminate},
		fault.Fault{Kind: fault.Stop}, fault.Fault{Kind: fault.Maintenance, Delay: pick(w, 10*time.Minute, 3*time.Hour, 7*24*time.Hour)},
		fault.Fault{Kind: fault.Unhealthy, For: w.between(time.Minute, 10*time.Minute)})
	spot := lo.Filter(ours, func(i awssim.Instance, _ int) bool { return i.CapacityType == "spot" })
	if f.Kind == fault.SpotInterruption && len(spot) > 0 {
		ours = spot
	}
	f.Instance = pick(w, ours...).ID
	w.audit.faulted[f.Instance] = true
	w.inject(f)
	switch {
	case f.Kind == fault.SpotInterruption && ours[0].CapacityType == "spot":
		w.announce(f.Instance, 2*time.Minute)
	case f.Kind == fault.Maintenance:
		w.announce(f.Instance, f.Delay)
	}
	w.controller.queue.ends = time.Time{}
}

func (w *world) announce(id string, notice time.Duration) {
	end := w.clock.Now().Add(notice)
	if earlier, announced := w.audit.notices[id]; !announced || end.Before(earlier) {
		w.audit.notices[id] = end
	}
}

func (w *world) injectAPIFault() {
	w.apiFaults = apiFaults{
		until:    w.clock.Now().Add(w.between(10*time.Second, 3*time.Minute)),
		failures: pick(w, 0, 0.1, 0.4, 1), lostReplies: pick(w, 0, 0.1, 0.4), conflicts: pick(w, 0, 0.3), slow: pick(w, 0, 0.5),
		lag: pick(w, 0, 2*time.Second, maxCacheLag),
	}
	w.noteDisturbance(w.apiFaults.until.Sub(w.clock.Now()) + maxCacheLag)
	if w.apiFaults.lag > 0 {
		w.audit.laggingUntil = lo.Latest(w.audit.laggingUntil, w.apiFaults.until.Add(maxCacheLag+maxPassLength))
	}
	w.note("fault: API server %+v", w.apiFaults)
}

func (w *world) crash() {
	w.controller.killAfter = 1 + w.random.IntN(40)
	w.downtime = pick(w, time.Second, time.Second, 20*time.Second, 20*time.Second, 6*time.Minute)
}

// faultDuringLaunch aims faults at a launch, which would seldom meet them by chance.
func (w *world) faultDuringLaunch() {
	w.inject(fault.Fault{Kind: fault.LateVisibility, Delay: w.between(10*time.Second, 2*time.Minute), For: 30 * time.Second})
	pick(w, w.crash, w.injectAPIFault, func() {
		w.inject(fault.Fault{Kind: fault.LoseReply, Scope: fault.Scope{Action: "CreateFleet"}, Count: 2})
	})()
	w.rescale()
}

// crashAfterRelease kills the controller soon after some of its releases of a pod, which crashes would seldom meet by chance.
// More may go wrong while it is away.
func (w *world) crashAfterRelease(pod *corev1.Pod) {
	if w.injectingFaults && w.random.IntN(2) == 0 {
		w.crash()
		w.controller.killAfter = 1 + w.random.IntN(3)
		w.onDrainStart = pick(w, nil, nil, func() { w.loseMachineOf(pod) }, w.breakReadiness, w.rollOut, w.replaceWorkload)
		w.drainStarted = true
	}
}

func (w *world) loseMachineOf(pod *corev1.Pod) {
	if m := w.machineOn(pod.Spec.NodeName); m != nil {
		w.forceDeleteMachine(m)
	}
}

// armDrainTrigger picks a fault or a user's action, to apply when the controller next starts a voluntary drain.
func (w *world) armDrainTrigger() {
	w.onDrainStart = pick(w, w.crash, w.injectAPIFault, w.injectAPIFault, w.injectInstanceFault,
		w.deleteMachineOrNode, w.rescale, w.shrink, w.rollOut, w.breakReadiness, w.startJob, w.replaceWorkload)
}

func (w *world) fireDrainTrigger() {
	if w.drainStarted && w.onDrainStart != nil {
		w.count(triggerFired)
		w.perform(w.onDrainStart)
		w.onDrainStart = nil
	}
	w.drainStarted = false
}
