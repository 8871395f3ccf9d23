package cluster

import (
	"cmp"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// reservedShare is the part of its price that a reserved instance counts for. It is above 0 only so that
// the smaller of two reservations is used first.
const reservedShare = 0.001

// tieShare is the part of a discount that a cost still counts. It is just enough that, of two offerings that adjustments
// give one price, the one with the lower list price costs less.
const tieShare = 1e-6

// CostModel turns list prices into what one Provisioner's nodes cost.
type CostModel struct {
	adjustments []v1alpha1.PriceAdjustment
	nodeFee     float64
	// volumes is what a node's volumes cost, by the size that was chosen for the pods' one. 0 stands for no choice.
	volumes map[int32]float64
}

func NewCostModel(spec *v1alpha1.ProvisionerSpec) CostModel {
	volumes := map[int32]float64{0: catalog.DiskCost(spec.Provider)}
	for _, size := range catalog.DiskSizes(spec.Provider, nil) {
		volumes[size] = catalog.DiskCost(catalog.WithDiskSize(spec.Provider, size))
	}
	return CostModel{spec.Pricing.Adjustments, spec.Pricing.NodeFee.Dollars(), volumes}
}

func (p CostModel) DiskCost(sizeGiB int32) float64 { return cmp.Or(p.volumes[sizeGiB], p.volumes[0]) }

// ListPrice is 0 when it is unknown.
func ListPrice(t *catalog.InstanceType, zone string, capacityType v1alpha1.CapacityType) float64 {
	if capacityType == v1alpha1.Spot {
		return t.Spot[zone]
	}
	return t.OnDemand
}

// Quote asks for the node's labels only if there is an adjustment to match them with.
func (p CostModel) Quote(
	list float64, capacityType v1alpha1.CapacityType, diskGiB int32, nodeLabels func() labels.Set,
) (price, cost float64) {
	perNode := p.DiskCost(diskGiB) + p.nodeFee
	price = list
	if len(p.adjustments) > 0 {
		price = p.adjust(list, nodeLabels())
	}
	tieBreak := (list - price) * tieShare
	if capacityType == v1alpha1.Reserved {
		return price, price*reservedShare + perNode + tieBreak
	}
	return price, price + perNode + tieBreak
}

func (p CostModel) adjust(list float64, set labels.Set) float64 {
	for _, adjustment := range p.adjustments {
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

func AllowAll(requirements []v1alpha1.Requirement, set labels.Set) bool {
	for _, requirement := range requirements {
		if !requirement.Allows(set.Lookup(CanonicalLabel(requirement.Key))) {
			return false
		}
	}
	return true
}
