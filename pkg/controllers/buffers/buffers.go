// Package buffers writes the status of each CapacityBuffer. The provisioning and disruption loops make and keep its room.
package buffers

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/autoscaling"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/owned"
	"github.com/fleetwright/fleetwright/pkg/internal/words"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// +kubebuilder:rbac:groups=autoscaling.x-k8s.io,resources=capacitybuffers/status,verbs=patch

// explainInterval spaces out the plans that say why a buffer's room cannot be launched.
const explainInterval = 15 * time.Second

type controller struct {
	env loop.Env
	// refusals has the last plan's reason for each room that was short then. It is empty for one that a launch would complete.
	refusals    map[*cluster.SpareRoom]string
	nextExplain time.Time
}

// New returns the loop.
func New(env loop.Env) loop.Loop {
	c := &controller{env: env}
	return loop.Loop{Name: "buffers", Wakes: state.NodeSources | clusterChanges, Pause: 2 * time.Second, Pass: c.pass}
}

const clusterChanges = state.BoundPods | state.PendingPods | state.Nodes | state.Machines | state.Other

// tally counts a room's pods that fit on an open node, and those that fit on no node.
type tally struct{ ready, unplaced int }

func (c *controller) pass(ctx context.Context) (loop.Result, error) {
	snapshot := c.env.Snapshot()
	if len(snapshot.Buffers) == 0 {
		c.refusals = nil
		return loop.Result{}.Ignoring(clusterChanges), nil
	}
	tallies := tallyRooms(snapshot)
	short := lo.FilterMap(snapshot.Buffers, func(b *cluster.Buffer, _ int) (*cluster.SpareRoom, bool) {
		return b.Room, tallies[b.Room].unplaced > 0
	})
	result := c.explain(snapshot, short)
	return result, loop.Do(ctx, snapshot.Buffers, func(buffer *cluster.Buffer) error {
		_, err := loop.PatchStatus(ctx, c.env.Client, buffer.CapacityBuffer, func(object *autoscaling.CapacityBuffer) {
			setStatus(&object.Status, buffer, provisioning(buffer, tallies[buffer.Room], c.refusals[buffer.Room]), snapshot.Now)
		})
		return err
	})
}

func tallyRooms(snapshot *cluster.Snapshot) map[*cluster.SpareRoom]tally {
	nodes, tallies := scheduling.FitSpare(snapshot).Nodes(), map[*cluster.SpareRoom]tally{}
	for _, room := range snapshot.Spare {
		var t tally
		for _, pod := range room.Pods {
			if node := nodes[pod]; node == nil {
				t.unplaced++
			} else if node.Phase == cluster.Open {
				t.ready++
			}
		}
		tallies[room] = t
	}
	return tallies
}

// explain keeps the refusals of the rooms that are short current, and says when it must be called again.
func (c *controller) explain(snapshot *cluster.Snapshot, short []*cluster.SpareRoom) loop.Result {
	explained := lo.EveryBy(short, func(room *cluster.SpareRoom) bool { return lo.HasKey(c.refusals, room) })
	if len(short) == 0 {
		c.refusals = nil
		return loop.Result{}
	}
	if !explained || !snapshot.Now.Before(c.nextExplain) {
		c.nextExplain = snapshot.Now.Add(explainInterval)
		c.refusals = lo.Associate(short, func(room *cluster.SpareRoom) (*cluster.SpareRoom, string) { return room, "" })
		for _, refused := range scheduling.Plan(snapshot).Spare.Unplaced {
			c.refusals[refused.Pod.Spare] = refused.Reason
		}
		return loop.RequeueAt(snapshot.NextExpiry, snapshot.Now)
	}
	return loop.RequeueAt(c.nextExplain, snapshot.Now)
}

func setStatus(status *autoscaling.CapacityBufferStatus, buffer *cluster.Buffer, provisioning metav1.Condition, now time.Time) {
	ready := owned.False(string(buffer.State), buffer.Problem)
	*status = autoscaling.CapacityBufferStatus{ProvisioningStrategy: autoscaling.ActiveCapacity, Conditions: status.Conditions}
	if buffer.State == cluster.BufferResolved {
		ready.Status, ready.Message = metav1.ConditionTrue, strings.Join(buffer.Notes, "; ")
		status.Replicas = new(int64(buffer.Pods()))
	}
	if template := buffer.Template; template != nil {
		status.PodTemplateRef, status.PodTemplateGeneration = &autoscaling.Reference{Name: template.Name}, new(template.Generation)
	}
	owned.Set(&status.Conditions, autoscaling.ConditionReadyForProvisioning, ready, buffer.Generation, now)
	owned.Set(&status.Conditions, autoscaling.ConditionProvisioning, provisioning, buffer.Generation, now)
}

func provisioning(buffer *cluster.Buffer, t tally, refusal string) metav1.Condition {
	progress := fmt.Sprintf("there is room for %s of %s", words.Number(t.ready), words.Count(buffer.Pods(), "pod"))
	switch {
	case buffer.State != cluster.BufferResolved:
		return owned.False("NotReadyForProvisioning", buffer.Problem)
	case buffer.Room == nil:
		return owned.False("BufferEmpty", "The spec comes to no pods")
	case t.ready == buffer.Pods():
		return owned.True("FitsExistingCapacity", "")
	case t.unplaced > 0 && refusal != "":
		return owned.False("NotProvisioned", fmt.Sprintf("%s: %s, and not all of the rest can get a node: %s",
			buffer.Reference(), progress, refusal))
	default:
		return owned.False("RequiresNewCapacity", "Until new nodes are ready, "+progress)
	}
}
