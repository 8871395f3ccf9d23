package cluster

import (
	"fmt"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// QuotaName identifies one of EC2's vCPU quotas.
type QuotaName struct {
	CapacityType v1alpha1.CapacityType
	// Class names the families that share it.
	Class string
}

// Covers reports whether an instance counts against the quota. A reserved one does not: its reservation does.
func (n QuotaName) Covers(capacityType v1alpha1.CapacityType, t *catalog.InstanceType) bool {
	return n.CapacityType == capacityType && n.Class == t.QuotaClass()
}

// String names it for a person.
func (n QuotaName) String() string {
	return fmt.Sprintf("%s vCPU quota for %s instances", n.CapacityType, n.Class)
}

// Quota is what refusals have shown of a vCPU quota. Its figures are in vCPUs.
type Quota struct {
	QuotaName
	// Limit is the most that Machines can have of it, and Proven is how much they had when a launch was refused.
	Limit, Proven int
	// Launched is what the Machines' instances take. Planned is the most that the Machines without one will.
	Launched, Planned int
	// Size is that of the whole quota, where AWS has stated it.
	Size *int
	// Reason is AWS's error code.
	Reason string
	// RetryDue is true once pending pods may try for more. Disruption still keeps within the limit.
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
