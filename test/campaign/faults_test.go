package campaign

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

func (w *world) inject(f fault.Fault) {
	w.note("fault: %s %v for %s", f.Kind, f.Scope, f.For)
	w.upset(f.For)
	w.happened[happening(f.Kind)] += min(len(lo.Must(w.sim.Inject(f))), 1)
	if f.Kind == fault.ZoneOutage && slices.ContainsFunc(w.ourInstances(), func(i awssim.Instance) bool { return i.Zone == f.Zone }) {
		w.count(happening(f.Kind))
	}
}

func (w *world) troubleAWS() {
	call := fault.Scope{Action: pick(w, "CreateFleet", "CreateFleet", "TerminateInstances", "DescribeInstances", "*LaunchTemplate*", "sqs:*", "ec2:*")}
	f := pick(w,
		fault.Fault{Kind: fault.NoCapacity, Scope: pick(w, fault.Scope{}, fault.Scope{CapacityType: "spot"}, fault.Scope{InstanceType: "c5.*"}, fault.Scope{Zone: w.zone()})},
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

// troubleGroups aims at the calls and work of pools, and then gives them some to do.
func (w *world) troubleGroups() {
	if slices.Contains(w.poolNames, managedPool) && w.random.IntN(4) == 0 {
		w.troubleNodeGroup()
		return
	}
	call := fault.Scope{Action: pick(w, "autoscaling:*", "eks:*", "TerminateInstanceInAutoScalingGroup", "SetDesiredCapacity", "Create*")}
	f := pick(w, fault.Fault{Kind: fault.Throttle, Scope: call}, fault.Fault{Kind: fault.FailCall, Scope: call}, fault.Fault{Kind: fault.LoseReply, Scope: call},
		fault.Fault{Kind: fault.LoseReply, Scope: call, Count: 1})
	f.For = w.between(5*time.Second, 5*time.Minute)
	w.inject(f)
	w.editPool()
}

// troubleNodeGroup has the user ask for what EKS then fails to do.
func (w *world) troubleNodeGroup() {
	switch pool := w.pool(managedPool.String()); {
	case pool == nil:
		w.inject(fault.Fault{Kind: fault.FailCreate, Count: 1})
		w.addPool(managedPool)
	case w.random.IntN(2) == 0:
		w.inject(fault.Fault{Kind: fault.FailDelete, Count: 1})
		w.store.delete(pool)
	default:
		w.inject(fault.Fault{Kind: fault.FailUpdate, Count: 1})
		edit(w.store, pool, func(p v1alpha1.Pool) {
			p.PoolSpec().Kubelet.MaxPods = new(20 + w.random.Int32N(9))
			p.SetGeneration(p.GetGeneration() + 1)
		})
	}
}

func (w *world) ourInstances() []awssim.Instance {
	return slices.DeleteFunc(w.sim.Instances(), func(i awssim.Instance) bool { return i.Ended() || w.audit.strangers[i.ID] })
}

func (w *world) strikeInstance() {
	ours := w.ourInstances()
	if len(ours) == 0 {
		return
	}
	f := pick(w, fault.Fault{Kind: fault.SpotInterruption}, fault.Fault{Kind: fault.SpotInterruption}, fault.Fault{Kind: fault.Terminate},
		fault.Fault{Kind: fault.Stop}, fault.Fault{Kind: fault.Maintenance, Delay: pick(w, 10*time.Minute, 3*time.Hour, 7*24*time.Hour)},
		fault.Fault{Kind: fault.Unhealthy, For: w.between(time.Minute, 10*time.Minute)})
	if spot := lo.Filter(ours, func(i awssim.Instance, _ int) bool { return i.CapacityType == "spot" }); f.Kind == fault.SpotInterruption && len(spot) > 0 {
		ours = spot
	}
	f.Instance = pick(w, ours...).ID
	w.audit.struck[f.Instance] = true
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

func (w *world) troubleAPI() {
	w.trouble = trouble{
		until:    w.clock.Now().Add(w.between(10*time.Second, 3*time.Minute)),
		failures: pick(w, 0, 0.1, 0.4, 1), lostReplies: pick(w, 0, 0.1, 0.4), conflicts: pick(w, 0, 0.3), slow: pick(w, 0, 0.5),
		lag: pick(w, 0, 2*time.Second, longestLag),
	}
	w.upset(w.trouble.until.Sub(w.clock.Now()) + longestLag)
	if w.trouble.lag > 0 {
		w.audit.laggingUntil = lo.Latest(w.audit.laggingUntil, w.trouble.until.Add(longestLag+longestPass))
	}
	w.note("fault: API server %+v", w.trouble)
}

func (w *world) crash() {
	w.controller.fuse, w.downtime = 1+w.random.IntN(40), pick(w, time.Second, time.Second, 20*time.Second, 20*time.Second, 6*time.Minute)
}

// ambush aims faults at a launch, which would seldom meet them by chance.
func (w *world) ambush() {
	w.inject(fault.Fault{Kind: fault.LateVisibility, Delay: w.between(10*time.Second, 2*time.Minute), For: 30 * time.Second})
	pick(w, w.crash, w.troubleAPI, func() {
		w.inject(fault.Fault{Kind: fault.LoseReply, Scope: fault.Scope{Action: "CreateFleet"}, Count: 2})
	})()
	w.rescale()
}

// ambushRelease kills the controller soon after some of its releases of a pod, which crashes would seldom meet by chance.
// More may go wrong while it is away.
func (w *world) ambushRelease(pod *corev1.Pod) {
	if w.stormy && w.random.IntN(2) == 0 {
		w.crash()
		w.controller.fuse = 1 + w.random.IntN(3)
		w.trap, w.sprung = pick(w, nil, nil, func() { w.loseMachineOf(pod) }, w.sicken, w.rollOut, w.replaceWorkload), true
	}
}

func (w *world) loseMachineOf(pod *corev1.Pod) {
	if m := w.machineOn(pod.Spec.NodeName); m != nil {
		w.lose(m)
	}
}

// setTrap holds a move back until the controller next starts to drain a node by choice.
func (w *world) setTrap() {
	w.trap = pick(w, w.crash, w.troubleAPI, w.troubleAPI, w.strikeInstance, w.meddle, w.rescale, w.shrink, w.rollOut, w.sicken, w.startJob, w.replaceWorkload)
}

func (w *world) springTrap() {
	if w.sprung && w.trap != nil {
		w.count(trapSprung)
		w.make(w.trap)
		w.trap = nil
	}
	w.sprung = false
}
