package report

import (
	"context"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/metrics"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// boundInterval spaces out the lower bound, which takes a solve over every pod.
const boundInterval = 30 * time.Second

type reporter struct {
	env       loop.Env
	nextBound time.Time

	bill, lowerBound, machines, ready        *metrics.Sums
	limit, usage, clusterLimit, clusterUsage *metrics.Sums
}

// New returns the loop that keeps the gauges of Machines, costs and limits current.
func New(env loop.Env) loop.Loop {
	gauge := env.Metrics.Sums
	r := &reporter{
		env: env,
		bill: gauge("bill_dollars_per_hour", "What the launched Machines' instances cost, at today's prices.",
			"provisioner", "capacity_type"),
		lowerBound: gauge("lower_bound_dollars_per_hour", "A bill that no choice of instances for the Machines' pods can beat."),
		machines: gauge("machines", "Machines by state: Launching, Booting, Held, Open, Closed, Chosen or Leaving.",
			"provisioner", "state"),
		ready:        gauge("provisioner_ready", "1 while nodes can be launched from the Provisioner, or else 0.", "provisioner"),
		limit:        gauge("provisioner_limit", "A Provisioner's limit, in cores, bytes or a count.", "provisioner", "resource"),
		usage:        gauge("provisioner_usage", "What counts against that limit.", "provisioner", "resource"),
		clusterLimit: gauge("cluster_limit", "A limit on all Machines together, in cores, bytes or a count.", "resource"),
		clusterUsage: gauge("cluster_usage", "What counts against that limit.", "resource"),
	}
	return loop.Loop{
		Name:  "report",
		Wakes: state.BoundPods | state.Nodes | state.Machines | state.NodeSources,
		Pause: 2 * time.Second,
		Pass:  r.pass,
	}
}

func (r *reporter) pass(context.Context) (loop.Result, error) {
	snapshot := r.env.Snapshot()
	for node := range snapshot.Machines() {
		state := string(node.Phase)
		if status := node.Machine.Status; status.InstanceID != "" && !node.Machine.Is(v1alpha1.ConditionInstanceGone) {
			r.bill.Add(node.Price, node.Source, string(status.CapacityType))
		} else if node.Phase == cluster.Booting {
			state = "Launching"
		}
		r.machines.Add(1, node.Source, state)
	}
	for _, source := range snapshot.NodeSources {
		if !source.Autoscales {
			continue // It is neither meant to provide nodes for pods, nor in trouble at its maximum.
		}
		r.ready.Add(0, source.Name)
		if source.NotReady == "" {
			r.ready.Add(1, source.Name)
		}
		for name, limit := range source.Limits {
			r.limit.Add(limit.AsApproximateFloat64(), source.Name, string(name))
			r.usage.Add(used(source.Used, name), source.Name, string(name))
		}
	}
	for name, limit := range snapshot.Policy.Limits {
		r.clusterLimit.Add(limit.AsApproximateFloat64(), string(name))
		r.clusterUsage.Add(used(snapshot.Used, name), string(name))
	}
	for _, g := range []*metrics.Sums{r.bill, r.machines, r.ready, r.limit, r.usage, r.clusterLimit, r.clusterUsage} {
		g.Publish()
	}

	if snapshot.Now.Before(r.nextBound) {
		return loop.RequeueAfter(r.nextBound.Sub(snapshot.Now)), nil
	}
	r.nextBound = snapshot.Now.Add(boundInterval)
	r.lowerBound.Add(scheduling.LowerBound(snapshot, workloadPods(snapshot)))
	r.lowerBound.Publish()
	return loop.Result{}, nil
}

// workloadPods returns the pods that the Machines are paid for.
func workloadPods(snapshot *cluster.Snapshot) []*cluster.Pod {
	var pods []*cluster.Pod
	for node := range snapshot.Machines() {
		pods = append(pods, node.Pods...)
	}
	return lo.Filter(pods, func(pod *cluster.Pod, _ int) bool { return pod.Moves() })
}

func used(usage cluster.Usage, name corev1.ResourceName) float64 {
	quantity := usage.Of(name)
	return quantity.AsApproximateFloat64()
}
