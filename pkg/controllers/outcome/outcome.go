// Package outcome evaluates launches with pkg/backoff, saves the results on Provisioners, pools and Machines, and reports them.
package outcome

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/backoff"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
	"github.com/fleetwright/fleetwright/pkg/metrics"
)

// +kubebuilder:rbac:groups=fleetwright.sh,resources=machines/status;provisioners/status,verbs=patch

// eventsPerUpdate keeps a wave of many workloads from flooding the API server. The status has them all.
const eventsPerUpdate = 5

type controller struct {
	env      loop.Env
	attempts *metrics.Sums
}

// New returns the loop that evaluates launches. Provisioning and disruption also evaluate, just before they launch.
func New(env loop.Env) loop.Loop {
	c := &controller{env: env, attempts: env.Metrics.Sums("fruitless_attempts",
		"The longest run of fruitless attempts that now holds something back, by kind: Launch, Zone, Family or Disruption.",
		"provisioner", "kind")}
	return loop.Loop{
		Name:  "outcome",
		Wakes: state.PendingPods | state.BoundPods | state.Nodes | state.Machines | state.NodeSources,
		Pause: time.Second,
		Pass:  c.pass,
	}
}

func (c *controller) pass(ctx context.Context) (loop.Result, error) {
	snapshot := c.env.Snapshot()
	evaluation := backoff.Evaluate(snapshot, backoff.Plan{})
	due := loop.Soonest(c.report(snapshot), loop.RequeueAt(evaluation.Next, snapshot.Now))
	return due, Save(ctx, c.env, evaluation)
}

// report publishes the gauge, and asks for a pass when the next pause ends.
func (c *controller) report(snapshot *cluster.Snapshot) (due loop.Result) {
	for _, source := range snapshot.NodeSources {
		longest := map[v1alpha1.FruitlessKind]int32{
			v1alpha1.FruitlessLaunch: 0, v1alpha1.FruitlessZone: 0, v1alpha1.FruitlessFamily: 0, v1alpha1.FruitlessDisruption: 0,
		}
		for _, record := range backoff.Active(snapshot, source) {
			longest[record.Kind] = max(longest[record.Kind], record.Failures)
			if record.Until.After(snapshot.Now) {
				due = loop.Soonest(due, loop.RequeueAt(record.Until.Time, snapshot.Now))
			}
		}
		for kind, failures := range longest {
			c.attempts.Add(float64(failures), source.Name, string(kind))
		}
	}
	c.attempts.Publish()
	return due
}

// Save writes an evaluation. A Machine gets its outcome only after its source's records have been saved.
func Save(ctx context.Context, env loop.Env, evaluation *backoff.Evaluation) error {
	var errs []error
	unsaved := map[string]bool{}
	for _, update := range evaluation.Updates {
		if err := loop.IgnoreGone(saveRecords(ctx, env, update)); err != nil {
			unsaved[update.Source.Name] = true
			errs = append(errs, fmt.Errorf("recording outcomes on %s: %w", update.Source.Name, err))
		}
	}
	return errors.Join(append(errs, loop.Do(ctx, evaluation.Outcomes, func(outcome backoff.Outcome) error {
		if unsaved[outcome.Machine.Supplier()] {
			return nil
		}
		_, err := saveOutcome(ctx, env, outcome.Machine, outcome.Condition)
		return err
	}))...)
}

func saveRecords(ctx context.Context, env loop.Env, update backoff.Update) error {
	var saved client.Object
	var err error
	if pool := update.Source.Pool; pool != nil {
		saved, err = loop.PatchStatus(ctx, env.Client, pool, func(p v1alpha1.Pool) { p.PoolStatus().Fruitless = update.Records })
	} else {
		saved, err = loop.PatchStatus(ctx, env.Client, update.Source.Provisioner, func(p *v1alpha1.Provisioner) {
			p.Status.Fruitless = update.Records
		})
	}
	if err != nil {
		return err
	}
	for _, record := range update.Failed[:min(len(update.Failed), eventsPerUpdate)] {
		message := backoff.Describe(record, env.Clock.Now())
		env.Events.Event(saved, corev1.EventTypeWarning, "Fruitless", message)
		env.Log.Info("Backing off", "provisioner", update.Source.Name, "message", message)
	}
	return nil
}

// Dismiss sets the outcome of a replacement whose action was undone. The failure counts against the action, so it must not count
// against the pods too.
func Dismiss(ctx context.Context, env loop.Env, machine *v1alpha1.Machine) (*v1alpha1.Machine, error) {
	if !machine.AwaitsOutcome() {
		return machine, nil
	}
	return saveOutcome(ctx, env, machine, metav1.Condition{
		Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonActionUndone, Message: "Its action was undone",
	})
}

func saveOutcome(ctx context.Context, env loop.Env, machine *v1alpha1.Machine, condition metav1.Condition) (*v1alpha1.Machine, error) {
	return loop.PatchStatus(ctx, env.Client, machine, func(m *v1alpha1.Machine) { machines.SetOutcome(m, condition, env.Clock.Now()) })
}
