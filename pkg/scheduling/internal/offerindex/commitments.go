package offerindex

import (
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
)

// Coverage is what is unused of the commitments that cover the same instances.
type Coverage struct {
	// Offerings are those that it covers. The set is not empty.
	Offerings *Set
	// Left is in the unit of the commitments' Quantity.
	Left  float64
	first *cluster.Commitment
}

const (
	// The packer's limits are whole numbers, so quantities are counted in millionths, up to one that no plan could use.
	stepsPerUnit = 1e6
	maxQuantity  = 1e9
)

func inSteps(quantity float64) int64 {
	return int64(math.Round(min(quantity, maxQuantity) * stepsPerUnit))
}

// UnusedCoverage returns the commitments that a ledger leaves unused and that some offering could use, in AWS's order.
func (x *Index) UnusedCoverage(ledger *cluster.Ledger) (unused []Coverage) {
	for i, c := range ledger.Commitments() {
		left := ledger.Unused(i)
		if inSteps(left) == 0 {
			continue
		}
		if at := slices.IndexFunc(unused, func(u Coverage) bool { return u.first.Coverage == c.Coverage }); at >= 0 {
			unused[at].Left += left
			continue
		}
		if covered := x.coveredBy(c); !covered.Empty() {
			unused = append(unused, Coverage{covered, left, c})
		}
	}
	return unused
}

func (x *Index) coveredBy(c *cluster.Commitment) *Set {
	return x.query("covered "+c.Coverage, func(t *nodeTemplate) bitset.Set {
		covered := t.none()
		// One type's offerings in its several zones are neighbours, and most types are not covered.
		var uncovered *catalog.InstanceType
		for i, o := range t.offerings {
			switch {
			case o.CapacityType != v1alpha1.OnDemand || o.Type == uncovered:
			case !c.CoversType(o.Type):
				uncovered = o.Type
			case c.Draw(o.Type, o.Zone) > 0:
				covered.Add(i)
			}
		}
		return covered
	})
}

// Draw returns what a node of an offering takes of it, or 0 if that is not covered.
func (c Coverage) Draw(o *cluster.Offering) float64 {
	if o.CapacityType != v1alpha1.OnDemand {
		return 0
	}
	return c.first.Draw(o.Type, o.Zone)
}

// CoversWhole reports whether enough is left for all of a node of a covered offering.
func (c Coverage) CoversWhole(o *cluster.Offering) bool { return inSteps(c.Draw(o)) <= inSteps(c.Left) }

// CostOf returns the cost of one node of a covered offering, once what is left has paid for as much of it as it can.
func (c Coverage) CostOf(o *cluster.Offering) float64 {
	return cluster.CostLessCovered(o.Cost, o.Price*min(c.Left/c.Draw(o), 1))
}

// ListPrice returns the list price of the usage that it could still cover.
func (c Coverage) ListPrice() float64 {
	o := c.Offerings.First()
	return c.Left * o.Type.OnDemand / c.Draw(o)
}

// AddTo adds it to a packing problem as a limit, and adds some covered classes whose bins use that limit.
func (c Coverage) AddTo(problem *binpack.Problem, classes []*Class) {
	limit := len(problem.Limits)
	problem.Limits = append(problem.Limits, inSteps(c.Left))
	for _, class := range classes {
		types := lo.Map(class.Types, func(t binpack.BinType, i int) binpack.BinType {
			t.Uses = append(slices.Clip(t.Uses), binpack.LimitUse{Limit: limit, Amount: max(inSteps(c.Draw(class.Offering(i))), 1)})
			return t
		})
		problem.Classes = append(problem.Classes, binpack.Class{Types: types, Tier: class.Tier})
	}
}

// Cover keeps a bin's launches to some covered offerings, unless too few of those would be left for minValues.
func (b *PackedBin) Cover(offerings *Set) {
	covered := *b
	if covered.Restrict(offerings) {
		b.Allowed, b.covered = covered.Allowed, true
	}
}
