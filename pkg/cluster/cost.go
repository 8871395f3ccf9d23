package cluster

import (
	"cmp"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

const (
	// prepaidShare is the part of its price that a prepaid instance still costs. It is above 0 only so that the smaller of two
	// reservations is used first.
	prepaidShare = 0.001
	// discountShare is the part of a discount that a cost still counts. It is just enough that, of two offerings that adjustments
	// give one price, the one with the lower list price costs less.
	discountShare = 1e-6
)

// CostModel says what the nodes of one NodeSource cost, and what removing one saves. It alone knows which usage is paid for
// already, so a new kind of commitment belongs here.
type CostModel struct {
	adjustments []v1alpha1.PriceAdjustment
	nodeFee     float64
	// volumes is what a node's volumes cost, by the size that was chosen for the pods' one. 0 stands for no choice.
	volumes map[int32]float64
}

// NewCostModel returns the cost model of a Provisioner.
func NewCostModel(spec *v1alpha1.ProvisionerSpec) CostModel {
	volumes := map[int32]float64{0: catalog.DiskCost(spec.Provider)}
	for _, size := range catalog.DiskSizes(spec.Provider, nil) {
		volumes[size] = catalog.DiskCost(catalog.WithDiskSize(spec.Provider, size))
	}
	return CostModel{spec.Pricing.Adjustments, spec.Pricing.NodeFee.Dollars(), volumes}
}

// prepaid reports whether an instance is paid for whether or not it runs.
func prepaid(capacityType v1alpha1.CapacityType) bool { return capacityType == v1alpha1.Reserved }

// Prepaid reports whether the offering is paid for whether or not it is launched. Plans use such offerings first.
func (o *Offering) Prepaid() bool { return prepaid(o.CapacityType) }

// ListPrice returns the catalog's price of an instance in dollars an hour, or 0 when it is unknown.
func ListPrice(t *catalog.InstanceType, zone string, capacityType v1alpha1.CapacityType) float64 {
	if capacityType == v1alpha1.Spot {
		return t.Spot[zone]
	}
	return t.OnDemand
}

// Quote turns a list price into the Price and Cost of an Offering or a Node. It asks for the node's labels only if there is an
// adjustment to match them with.
func (m CostModel) Quote(
	list float64, capacityType v1alpha1.CapacityType, diskGiB int32, nodeLabels func() labels.Set,
) (price, cost float64) {
	price = list
	if len(m.adjustments) > 0 {
		price = m.adjust(list, nodeLabels())
	}
	instance := price
	if prepaid(capacityType) {
		instance *= prepaidShare
	}
	perNode := m.DiskCost(diskGiB) + m.nodeFee
	return price, instance + perNode + (list-price)*discountShare
}

// adjust applies the first adjustment that matches.
func (m CostModel) adjust(list float64, set labels.Set) float64 {
	for _, adjustment := range m.adjustments {
		switch {
		case !AllowAll(adjustment.Selector, set):
		case adjustment.Percent != nil:
			return list * float64(100+*adjustment.Percent) / 100
		default:
			return adjustment.PricePerHour.Dollars()
		}
	}
	return list
}

// DiskCost returns what a node's volumes cost when the pods' volume has a size.
func (m CostModel) DiskCost(sizeGiB int32) float64 { return cmp.Or(m.volumes[sizeGiB], m.volumes[0]) }

// AddedByLaunching returns what one more node of an offering costs.
func (m CostModel) AddedByLaunching(o *Offering) HourlyCost {
	return m.hourly(o.CapacityType, o.Price, o.Cost)
}

// SavedByRemoving returns what removing a node saves. The node must have a Machine.
func (m CostModel) SavedByRemoving(node *Node) HourlyCost {
	return m.hourly(node.Machine.Status.CapacityType, node.Price, node.Cost)
}

func (m CostModel) hourly(capacityType v1alpha1.CapacityType, price, cost float64) HourlyCost {
	if prepaid(capacityType) {
		price = 0
	}
	return HourlyCost{Bill: price + m.nodeFee, Cost: cost}
}

// HourlyCost is what some nodes come to in dollars an hour. Consolidation must lower both figures.
type HourlyCost struct {
	// Bill is the node fees, and the prices of the instances that are not prepaid.
	Bill float64
	// Cost is what plans minimise, which includes volumes.
	Cost float64
}

// Plus returns the sum.
func (c HourlyCost) Plus(other HourlyCost) HourlyCost {
	return HourlyCost{c.Bill + other.Bill, c.Cost + other.Cost}
}

// Minus returns the difference.
func (c HourlyCost) Minus(other HourlyCost) HourlyCost {
	return HourlyCost{c.Bill - other.Bill, c.Cost - other.Cost}
}
