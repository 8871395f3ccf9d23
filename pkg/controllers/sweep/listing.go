package sweep

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Reading a long listing is most of what an idle controller does. So while nothing changes, a listing stands for a time that
// grows with its length, and the passes in between only ask whether an instance has stopped.
const (
	standsPerInstance = 400 * time.Millisecond
	standsAtMost      = 5 * time.Minute
)

// cleanListing is a listing in which the running instances were exactly those of the Machines.
type cleanListing struct {
	ids   []string
	until time.Time
}

// newCleanListing returns the zero value for a listing that leaves anything to follow up.
func newCleanListing(snapshot *cluster.Snapshot, listed []cloud.Instance) cleanListing {
	ids := lo.FilterMap(listed, func(i cloud.Instance, _ int) (string, bool) { return i.ID, !i.State.Ended() })
	slices.Sort(ids)
	if !ownsExactly(snapshot, ids) {
		return cleanListing{}
	}
	return cleanListing{ids: ids, until: snapshot.Now.Add(min(time.Duration(len(listed))*standsPerInstance, standsAtMost))}
}

// ownsExactly reports whether the Provisioners' Machines have exactly these sorted instances, and all have a Ready node.
func ownsExactly(snapshot *cluster.Snapshot, ids []string) bool {
	owned := make([]string, 0, len(ids))
	for node := range snapshot.Machines() {
		if !node.OwnsInstance() {
			continue
		}
		if !node.Ready() {
			return false
		}
		owned = append(owned, node.Machine.Status.InstanceID)
	}
	slices.Sort(owned)
	return slices.Equal(owned, ids)
}

// listingStands reports whether the pass can do without a new listing.
func (c *controller) listingStands(ctx context.Context, snapshot *cluster.Snapshot) bool {
	if !snapshot.Now.Before(c.clean.until) || !ownsExactly(snapshot, c.clean.ids) {
		return false
	}
	stopped, err := c.cloud.AnyStopped(ctx, c.clean.ids)
	return err == nil && !stopped // The listing uses the same action, and reports its errors.
}
