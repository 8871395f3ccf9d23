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
	"github.com/fleetwright/fleetwright/pkg/spend"
)

// boundInterval spaces out the floor and the lower bound, which each take a solve over every pod.
const boundInterval = time.Minute

type reporter struct {
	env       loop.Env
	nextBound time.Time

	spend                                    *spendMetrics
	missing                                  *metrics.Sums
	spare                                    *spareMetrics
	lowerBound, machines, ready              *metrics.Sums
	limit, usage, clusterLimit, clusterUsage *metrics.Sums
}

// New returns the loop that keeps the gauges of Machines, costs and limits current.
func New(env loop.Env) loop.Loop {
	gauge := env.Metrics.Sums
	r := &reporter{
		env:        env,
		spend:      newSpendMetrics(env),
		spare:      newSpareMetrics(env),
		lowerBound: gauge("lower_bound_dollars_per_hour", "A bill that no choice of instances for the Machines' pods can beat."),
		machines: gauge("machines", "Machines by state: Launching, Booting, Held, Open, Closed, Chosen or Leaving.",
			"provisioner", "state"),
		missing:      gauge("provisioner_missing_nodes", "Ready nodes that a Provisioner with spec.replicas is short of.", "provisioner"),
		ready:        gauge("provisioner_ready", "1 while nodes can be launched from the Provisioner, or else 0.", "provisioner"),
		limit:        gauge("provisioner_limit", "A Provisioner's limit, in cores, bytes, dollars or a count.", "provisioner", "resource"),
		usage:        gauge("provisioner_usage", "What counts against that limit.", "provisioner", "resource"),
		clusterLimit: gauge("cluster_limit", "A limit on all Machines together, in cores, bytes, dollars or a count.", "resource"),
		clusterUsage: gauge("cluster_usage", "What counts against that limit.", "resource"),
	}
	return loop.Loop{
		Name:  "report",
		Wakes: state.BoundPods | state.Nodes | state.Machines | state.NodeSources | state.PendingPods | state.Other,
		Pause: 5 * time.Second,
		Pass:  r.pass,
	}
}

func (r *reporter) pass(context.Context) (loop.Result, error) {
	snapshot := r.env.Snapshot()
	billed := lo.Filter(snapshot.Nodes, func(node *cluster.Node, _ int) bool { return node.Machine == nil || hasInstance(node) })
	whole := spend.BillOf(snapshot, spend.WithSpare(billed, scheduling.FitSpare(snapshot)))
	r.spare.set(spend.SpareCosts(snapshot, whole, nil))
	bill := whole.Ours()
	r.spend.setBill(snapshot, bill)
	for node := range snapshot.Machines() {
		state := string(node.Phase)
		if !hasInstance(node) && node.Phase == cluster.Booting {
			state = "Launching"
		}
		r.machines.Add(1, node.Source, state)
	}
	for _, source := range snapshot.NodeSources {
		if !source.Autoscales {
			continue // It is neither meant to provide nodes for pods, nor in trouble at its maximum.
		}
		if source.IsFixed() {
			r.missing.Add(float64(max(source.Replicas()-lo.CountBy(snapshot.CountedNodes(source), (*cluster.Node).Serves), 0)), source.Name)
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
	for _, g := range []*metrics.Sums{r.machines, r.missing, r.ready, r.limit, r.usage, r.clusterLimit, r.clusterUsage} {
		g.Publish()
	}

	expiry := loop.RequeueAt(snapshot.NextExpiry, snapshot.Now) // The end of a commitment changes the bill.
	if snapshot.Now.Before(r.nextBound) {
		return loop.Soonest(expiry, loop.RequeueAt(r.nextBound, snapshot.Now)), nil
	}
	r.nextBound = snapshot.Now.Add(boundInterval)
	r.spend.setFloor(snapshot, bill)
	onPrices := func() float64 { return scheduling.LowerBound(snapshot, workloadPods(snapshot)) }
	r.lowerBound.Add(spend.LowerBound(snapshot, bill, nil, onPrices))
	r.lowerBound.Publish()
	return expiry, nil
}

func hasInstance(node *cluster.Node) bool {
	return node.Machine.Status.InstanceID != "" && !node.Machine.Is(v1alpha1.ConditionInstanceGone)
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
