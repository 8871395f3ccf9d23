package state

import (
	"reflect"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
)

type commitmentTable struct {
	objects collections.Store[*v1alpha1.Commitment]
	// resolved follows from the objects' specs and this catalog. The catalog is nil when a spec has changed.
	resolved []*cluster.Commitment
	catalog  *catalog.Catalog
	// covered is what the commitments in coveredBy cover of coveredNodes.
	covered      map[string]int64
	coveredBy    []*cluster.Commitment
	coveredNodes []*cluster.Node
}

func (t *commitmentTable) apply(next *v1alpha1.Commitment, gone bool) Change {
	stored := t.objects.Apply(next, gone)
	if gone || stored == nil || stored == next || stored.Generation != next.Generation || !reflect.DeepEqual(stored.Spec, next.Spec) {
		t.catalog = nil
		return NodeSources
	}
	// Only the status has changed, which no decision reads.
	t.resolved = lo.Map(t.resolved, func(c *cluster.Commitment, _ int) *cluster.Commitment {
		if c.Commitment == stored {
			c = new(*c)
			c.Commitment = next
		}
		return c
	})
	return 0
}

// resolvedCommitments returns none until there is a catalog, without which each would seem to cover nothing.
func (s *Cache) resolvedCommitments(now time.Time) []*cluster.Commitment {
	t := &s.commitments
	if len(t.objects) == 0 || len(s.catalog.Types) == 0 {
		t.resolved = nil
		return nil
	}
	hasJustEnded := func(c *cluster.Commitment) bool { return !c.Ended && c.Spec.End != nil && !c.Spec.End.After(now) }
	if t.catalog != s.catalog || slices.ContainsFunc(t.resolved, hasJustEnded) {
		t.resolved, t.catalog = cluster.NewCommitments(lo.Values(t.objects), s.catalog, s.labelsOf, now), s.catalog
	}
	return t.resolved
}

// coveredBySource works out the coverage again only after a change. One to a capacity reservation gives every node a new pointer.
func (t *commitmentTable) coveredBySource(snapshot *cluster.Snapshot) map[string]int64 {
	if !slices.Equal(t.coveredBy, snapshot.Commitments) || !slices.Equal(t.coveredNodes, snapshot.Nodes) {
		t.covered, t.coveredBy, t.coveredNodes = cluster.CoveredBySource(snapshot), snapshot.Commitments, snapshot.Nodes
	}
	return t.covered
}
