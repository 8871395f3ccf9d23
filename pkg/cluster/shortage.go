package cluster

import (
	"time"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// Shortage is a launch failure that is remembered for a while. It covers the offerings that match every
// field of its scope that is set.
type Shortage struct {
	Scope Scope
	// Reason is AWS's error code.
	Reason string
	Until  time.Time
}

// Scope says which launches a failure affects. An empty field matches all.
type Scope struct {
	CapacityType v1alpha1.CapacityType
	InstanceType string
	Zone         string
	// Subnet makes a zone unavailable to a Provisioner only when all of its subnets in that zone have a shortage.
	Subnet      string
	Reservation string
	Provisioner string
}

// Covers reports whether a launch, described by all of its fields, is within the scope.
func (s Scope) Covers(launch Scope) bool {
	return within(s.CapacityType, launch.CapacityType) && within(s.InstanceType, launch.InstanceType) &&
		within(s.Zone, launch.Zone) && within(s.Subnet, launch.Subnet) &&
		within(s.Reservation, launch.Reservation) && within(s.Provisioner, launch.Provisioner)
}

func within[T ~string](scope, value T) bool { return scope == "" || scope == value }
