// Package interruption deletes a Machine as soon as AWS announces the end of its instance, so that the drain and
// the replacement start at once.
package interruption

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/internal/loop"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
)

// +kubebuilder:rbac:groups=fleetwright.sh,resources=machines,verbs=get;delete
// +kubebuilder:rbac:groups=fleetwright.sh,resources=machines/status;provisioners/status,verbs=patch

// emptyPause keeps a queue that answers at once from being polled without a break.
const emptyPause = 500 * time.Millisecond

// response is what a kind of notice calls for, beside deleting the Machine.
type response struct {
	message string
	// gone means that there is nothing left to drain. short means that the replacement should avoid the pool.
	gone, short bool
}

var responses = map[cloud.NoticeKind]response{
	cloud.SpotInterruption:        {message: "AWS is about to reclaim the spot instance", short: true},
	cloud.RebalanceRecommendation: {message: "The spot instance is at a high risk of being reclaimed", short: true},
	cloud.ReservationInterruption: {message: "AWS is about to reclaim the instance's capacity reservation", short: true},
	cloud.ScheduledMaintenance:    {message: "AWS has scheduled maintenance for the instance"},
	cloud.InstanceStopped:         {message: "The instance was stopped", gone: true},
	cloud.InstanceTerminated:      {message: "The instance was terminated", gone: true},
}

type listener struct {
	loop.Env
	queue   cloud.NoticeQueue
	notices *prometheus.CounterVec
}

// New returns the loop that reads the interruption queue.
func New(env loop.Env, queue cloud.NoticeQueue) loop.Loop {
	l := &listener{Env: env, queue: queue, notices: env.Metrics.Counter("interruptions_total",
		"Machines that were deleted because of a notice from AWS.", "kind")}
	return loop.Loop{Name: "interruption", Pass: l.pass}
}

func (l *listener) pass(ctx context.Context) (time.Duration, error) {
	messages, err := l.queue.Receive(ctx)
	if err != nil {
		return 0, fmt.Errorf("reading the interruption queue: %w", err)
	}
	if len(messages) == 0 {
		return emptyPause, nil
	}
	byInstance, launching := map[string]*v1alpha1.Machine{}, false
	for node := range l.Snapshot().Machines() {
		byInstance[node.Machine.Status.InstanceID] = node.Machine
		launching = launching || node.Machine.AwaitsLaunch()
	}
	delete(byInstance, "")

	// A message that is not acknowledged comes again. An unknown instance may yet turn out to be an open batch's.
	again := make([]bool, len(messages))
	_, err = loop.Each(ctx, l.Env, lo.Range(len(messages)), func(ctx context.Context, i int) (time.Duration, error) {
		var err error
		for _, notice := range messages[i].Notices {
			if machine := byInstance[notice.InstanceID]; machine != nil {
				err = errors.Join(err, l.respond(ctx, machine, notice.Kind))
			} else if launching && !responses[notice.Kind].gone {
				again[i] = true
			}
		}
		again[i] = again[i] || err != nil
		return 0, err
	})
	if handled := lo.Reject(messages, func(_ cloud.Message, i int) bool { return again[i] }); len(handled) > 0 {
		err = errors.Join(err, l.queue.Acknowledge(ctx, handled))
	}
	if err != nil && !loop.OnlyConflicts(err) {
		l.Log.Error(err, "Some notices will be handled again") // Backing off would delay the notices behind them.
	}
	return time.Millisecond, nil
}

func (l *listener) respond(ctx context.Context, machine *v1alpha1.Machine, kind cloud.NoticeKind) error {
	action, known := responses[kind]
	if !known || kind == cloud.RebalanceRecommendation && !l.Settings().ReplaceOnRebalance {
		return nil
	}
	if machine.Spec.Pool != nil && machine.Is(v1alpha1.ConditionDrained) {
		return nil // Its pool is ending it, and watches for that.
	}
	if machine.DeletionTimestamp == nil && !machine.Is(v1alpha1.ConditionInstanceGone) {
		l.notices.WithLabelValues(string(kind)).Inc()
		if action.short {
			l.State.AddShortage(cluster.Shortage{Scope: poolOf(machine), Reason: string(kind), Until: l.Clock.Now().Add(l.Settings().ShortageTTL)})
		}
	}
	if action.gone {
		return instances.MarkGone(ctx, l.Env, machine, string(kind), action.message)
	}
	return instances.Retire(ctx, l.Env, machine, string(kind), action.message)
}

func poolOf(machine *v1alpha1.Machine) cluster.Scope {
	if reservation := machine.Spec.CapacityReservation; reservation != "" {
		return cluster.Scope{Reservation: reservation}
	}
	return cluster.Scope{CapacityType: machine.Status.CapacityType, InstanceType: machine.Status.InstanceType, Zone: machine.Status.Zone}
}
