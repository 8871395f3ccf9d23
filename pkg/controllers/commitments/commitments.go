// Package commitments shows the use of each Commitment, in its status and in gauges.
package commitments

import (
	"context"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/owned"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/metrics"
)

// +kubebuilder:rbac:groups=fleetwright.sh,resources=commitments/status,verbs=patch

type controller struct {
	env             loop.Env
	dollars, unused *metrics.Sums
}

// New returns the loop.
func New(env loop.Env) loop.Loop {
	c := &controller{
		env:     env,
		dollars: env.Metrics.Sums("commitment_dollars_per_hour", "What a Commitment that is in force costs, used or not.", "commitment"),
		unused:  env.Metrics.Sums("commitment_unused_dollars_per_hour", "The part of that which no node uses.", "commitment"),
	}
	return loop.Loop{Name: "commitments", Wakes: state.Nodes | state.Machines | state.NodeSources, Pause: 5 * time.Second, Pass: c.pass}
}

func (c *controller) pass(ctx context.Context) (loop.Result, error) {
	defer c.dollars.Publish()
	defer c.unused.Publish()
	snapshot := c.env.Snapshot()
	if len(snapshot.Commitments) == 0 {
		return loop.Result{}.Ignoring(state.Nodes | state.Machines), nil
	}
	uses := snapshot.Bill().Commitments
	for _, use := range uses {
		if use.InForce() {
			c.dollars.Add(use.Used+use.Unused, use.Name)
			c.unused.Add(use.Unused, use.Name)
		}
	}
	return loop.RequeueAt(snapshot.NextExpiry, snapshot.Now), loop.Do(ctx, uses, func(use cluster.CommitmentUse) error {
		_, err := loop.PatchStatus(ctx, c.env.Client, use.Commitment.Commitment, func(commitment *v1alpha1.Commitment) {
			status := &commitment.Status
			status.UsedPercent = int32(math.Round(100 * use.Share))
			status.UnusedPerHour, status.CoveredPerHour = v1alpha1.PriceOf(use.Unused), v1alpha1.PriceOf(use.Covered)
			owned.Set(&status.Conditions, v1alpha1.ConditionReady, readiness(use.Commitment), commitment.Generation, snapshot.Now)
		})
		return err
	})
}

func readiness(c *cluster.Commitment) metav1.Condition {
	switch {
	case c.InForce():
		return owned.True("InForce", "")
	case c.Ended:
		return owned.False(v1alpha1.CommitmentEnded, c.NotInForce)
	default:
		return owned.False("Invalid", c.NotInForce)
	}
}
