package cluster

import (
	"fmt"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// QuotaName identifies one of EC2's vCPU quotas.
type QuotaName struct {
	CapacityType v1alpha1.CapacityType
	// Class names the instance families that share the quota.
	Class string
}

// Covers reports whether an instance counts against the quota. A reserved one does not: its reservation does.
func (n QuotaName) Covers(capacityType v1alpha1.CapacityType, t *catalog.InstanceType) bool {
	return n.CapacityType == capacityType && n.Class == t.QuotaClass()
}

// String describes the quota for a message.
func (n QuotaName) String() string {
	return fmt.Sprintf("%s vCPU quota for %s instances", n.CapacityType, n.Class)
}

// Quota is what refused launches have revealed about a vCPU quota. Its figures are in vCPUs.
type Quota struct {
	QuotaName
	// Limit is the most that our Machines can use. Proven is how much they were using when a launch was refused.
	Limit, Proven int
	// Launched is what the Machines' instances use. Planned is the most that the Machines without an instance will add.
	Launched, Planned int
	// Size is the whole quota, if AWS has stated it.
	Size *int
	// Reason is AWS's error code.
	Reason string
	// RetryDue is true once pending pods may try to exceed Limit again. Disruption still keeps within it.
	RetryDue bool
}

// QuotaRefusal is EC2's refusal of an instance that is too large for what is left of its vCPU quota.
type QuotaRefusal struct {
	CapacityType v1alpha1.CapacityType
	InstanceType string
	// Size and Reason are as in a Quota.
	Size   *int
	Reason string
}
