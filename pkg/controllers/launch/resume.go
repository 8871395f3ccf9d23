package launch

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// resume finishes a batch that a crash or an error left open. The members are from the API server, since a cache
// that lacked the leader would make a batch that was sent look like one that was not.
func (l *launcher) resume(ctx context.Context, snapshot *cluster.Snapshot, members []*v1alpha1.Machine, owned map[string]bool) error {
	slices.SortFunc(members, func(a, b *v1alpha1.Machine) int { return cmp.Compare(a.Status.Batch.Index, b.Status.Batch.Index) })
	if members[0].Status.Batch.Request == nil {
		return l.completeBatch(ctx, snapshot, members, assignment{}, failureResponse{reason: reasonLaunching})
	}
	outcome, err := l.send(ctx, members[0])
	if err != nil {
		return errors.Join(err, l.giveUp(ctx, snapshot, lo.Filter(members, func(m *v1alpha1.Machine, _ int) bool { return l.overdue(m) })))
	}
	response := l.handleFailures(ctx, snapshot, members[0], outcome)
	return l.completeBatch(ctx, snapshot, members, assign(members, outcome.Instances, owned), response)
}

// assignment shares out a batch's instances.
type assignment struct {
	instances map[types.UID]cloud.Instance
	// surplus holds the ids of those that no member wants.
	surplus []string
}

// assign gives each open member the instance at its index. A replay that had to go by tags may list other instances
// than the first reply did, so one that a Machine owns already goes to nobody.
func assign(open []*v1alpha1.Machine, launched []cloud.Instance, owned map[string]bool) assignment {
	result := assignment{instances: map[types.UID]cloud.Instance{}}
	byIndex := lo.KeyBy(open, func(m *v1alpha1.Machine) int { return int(m.Status.Batch.Index) })
	for index, instance := range launched {
		switch member := byIndex[index]; {
		case owned[instance.ID] || instance.State.Ended():
		case member == nil:
			result.surplus = append(result.surplus, instance.ID)
		default:
			result.instances[member.UID] = instance
		}
	}
	return result
}
