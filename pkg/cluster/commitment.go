package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// Commitment is a Savings Plan or some Reserved Instances, as a quantity that on-demand instances draw on.
type Commitment struct {
	*v1alpha1.Commitment
	// NotInForce names the field that keeps it out of the bill: it has Ended, or it can cover nothing.
	NotInForce string
	Ended      bool
	// Quantity is how much there is to draw on: dollars an hour at list prices for a Savings Plan, normalization units for
	// Reserved Instances with size flexibility, and instances for the others.
	Quantity float64
	// Coverage is equal for commitments that cover the same instances in the same unit.
	Coverage string

	// draws holds what one instance of each covered type takes of the Quantity.
	draws map[coveredType]float64
	// zones holds the zones that it covers. It is nil for all.
	zones []string
}

// coveredType is an instance type with a tenancy.
type coveredType struct {
	name    string
	tenancy v1alpha1.Tenancy
}

// NewCommitments resolves Commitments against a catalog, and returns them in the order in which AWS applies them. labelsOf returns
// an instance type's labels.
func NewCommitments(
	objects []*v1alpha1.Commitment, c *catalog.Catalog, labelsOf func(*catalog.InstanceType) labels.Set, now time.Time,
) []*Commitment {
	all := lo.Map(objects, func(object *v1alpha1.Commitment, _ int) *Commitment {
		commitment := &Commitment{Commitment: object, Ended: object.Spec.End != nil && !object.Spec.End.After(now)}
		if commitment.Ended {
			commitment.NotInForce = "spec.end: it ended at " + object.Spec.End.UTC().Format(time.RFC3339)
		} else {
			commitment.NotInForce = commitment.resolve(c, labelsOf)
		}
		if !commitment.InForce() {
			commitment.Quantity, commitment.draws = 0, nil
		}
		return commitment
	})
	slices.SortFunc(all, func(a, b *Commitment) int {
		deeperFirst := cmp.Compare(b.Spec.DiscountPercent, a.Spec.DiscountPercent)
		return cmp.Or(a.precedence()-b.precedence(), deeperFirst, cmp.Compare(a.Name, b.Name))
	})
	return all
}

// InForce reports whether it is part of the bill.
func (c *Commitment) InForce() bool { return c.NotInForce == "" }

// CoversType reports whether it covers an instance type in some zone.
func (c *Commitment) CoversType(t *catalog.InstanceType) bool {
	return !t.Windows && c.draws[coveredType{t.Name, t.Tenancy()}] > 0
}

// Draw returns what one on-demand instance takes of the Quantity, or 0 if it is not covered. A Commitment states the
// discount on Linux, so it covers no Windows instance.
func (c *Commitment) Draw(t *catalog.InstanceType, zone string) float64 {
	if t.Windows || (c.zones != nil && !slices.Contains(c.zones, zone)) {
		return 0
	}
	return c.draws[coveredType{t.Name, t.Tenancy()}]
}

func (c *Commitment) precedence() int {
	switch reserved := c.Spec.ReservedInstances; {
	case reserved != nil && reserved.Zone != "":
		return 0
	case reserved != nil:
		return 1
	case c.Spec.PlanType == v1alpha1.EC2InstancePlan:
		return 2
	default:
		return 3
	}
}

// resolve works out what it covers. If that is nothing, it returns why.
func (c *Commitment) resolve(all *catalog.Catalog, labelsOf func(*catalog.InstanceType) labels.Set) (invalid string) {
	resolveQuantity := c.resolveSavingsPlan
	if c.Spec.ReservedInstances != nil {
		resolveQuantity = c.resolveReservedInstances
	}
	if why := resolveQuantity(all); why != "" {
		return why
	}
	for i, r := range c.Spec.Requirements {
		if !c.narrow(r, all, labelsOf) {
			return fmt.Sprintf("spec.requirements[%d]: leaves no on-demand instance in %s to cover", i, all.Region)
		}
	}
	c.Coverage = fmt.Sprint(c.Coverage, c.Spec.Requirements)
	return ""
}

func (c *Commitment) resolveSavingsPlan(all *catalog.Catalog) (invalid string) {
	c.Quantity = c.Spec.DollarsPerHour.Dollars() * 100 / float64(100-c.Spec.DiscountPercent)
	if c.Quantity == 0 {
		return "spec.dollarsPerHour: must be above 0"
	}
	c.draws = make(map[coveredType]float64, 2*len(all.Types))
	for _, t := range all.Types {
		c.draws[coveredType{t.Name, v1alpha1.TenancyDefault}] = t.OnDemand
		c.draws[coveredType{t.Name, v1alpha1.TenancyDedicated}] = t.ForDedicated().OnDemand
	}
	return ""
}

func (c *Commitment) resolveReservedInstances(all *catalog.Catalog) (invalid string) {
	reserved := c.Spec.ReservedInstances
	t, tenancy := all.Type(reserved.InstanceType), cmp.Or(reserved.Tenancy, v1alpha1.TenancyDefault)
	var sizes map[string]float64
	switch {
	case t == nil:
		return fmt.Sprintf("spec.reservedInstances.instanceType: %s has no type %q", all.Region, reserved.InstanceType)
	case reserved.Zone == "":
		if tenancy == v1alpha1.TenancyDefault {
			sizes = all.NormalizationFactors(t.Name)
		}
	case !slices.Contains(t.Zones, reserved.Zone):
		return fmt.Sprintf("spec.reservedInstances.zone: %s is not offered in a zone %q of %s", t.Name, reserved.Zone, all.Region)
	default:
		c.zones = []string{reserved.Zone}
	}
	if sizes == nil {
		sizes = map[string]float64{t.Name: 1}
	}
	c.draws = lo.MapKeys(sizes, func(_ float64, name string) coveredType { return coveredType{name, tenancy} })
	c.Quantity = float64(reserved.Count) * sizes[t.Name]
	c.Coverage = fmt.Sprint(c.draws, c.zones)
	return ""
}

// narrow drops the zones or types that a requirement excludes, and reports whether any is left.
func (c *Commitment) narrow(r v1alpha1.Requirement, all *catalog.Catalog, labelsOf func(*catalog.InstanceType) labels.Set) bool {
	switch r.Key {
	case v1alpha1.LabelCapacityType:
		return r.Allows(string(v1alpha1.OnDemand), true)
	case corev1.LabelTopologyZone:
		if c.zones == nil {
			c.zones = all.Zones()
		}
		c.zones = lo.Filter(c.zones, func(zone string, _ int) bool { return r.Allows(zone, true) })
		return len(c.zones) > 0
	case v1alpha1.LabelInstanceTenancy:
		c.draws = lo.PickBy(c.draws, func(t coveredType, _ float64) bool { return r.Allows(string(t.tenancy), true) })
	default:
		c.draws = lo.PickBy(c.draws, func(t coveredType, _ float64) bool { return r.Allows(labelsOf(all.Type(t.name)).Lookup(r.Key)) })
	}
	return len(c.draws) > 0
}
