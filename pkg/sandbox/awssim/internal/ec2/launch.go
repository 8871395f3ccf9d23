package ec2

import (
	"cmp"
	"net/http"
	"time"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// launch makes one instance, if there is room for it.
func (s *Service) launch(r *launchConfig) (*Instance, error) {
	reserved, err := s.reservationFor(r)
	if err != nil {
		return nil, err
	}
	i := &Instance{launchConfig: r, reservation: reserved, State: Pending, LaunchedAt: s.World.Now}
	if err := s.checkRoom(i); err != nil {
		return nil, err
	}
	if r.metered && !s.take(launchedInstances, 1) {
		return nil, wire.EC2Query.Throttled()
	}
	s.launches++
	i.ID, i.number = s.World.ID("i"), s.launches
	i.Tags = r.tags["instance"]
	i.Address = r.Subnet.takeAddress()
	if reserved != nil {
		reserved.AvailableInstanceCount--
	}
	s.applyBootFaults(i)
	register(s, s.instances, instanceKind, i.ID, i)
	if f, struck := s.World.Strike(fault.DiesAtLaunch, i.scope()); struck {
		s.enter(i, Pending)
		s.World.Soon(func() { s.terminate(i, cmp.Or(f.Code, "Client.InternalError")) })
	} else {
		s.transition(i, Pending, Running, nil)
	}
	return i, nil
}

func (s *Service) checkRoom(i *Instance) error {
	subject := i.scope()
	if _, full := s.World.Strike(fault.SubnetFull, subject); full || i.Subnet.AvailableIPAddressCount == 0 {
		return wire.Errorf("InsufficientFreeAddressesInSubnet",
			"There are not enough free addresses in subnet '%s' to satisfy the requested number of instances.", subject.Subnet)
	}
	if _, down := s.World.InForce(fault.ZoneOutage, subject); down {
		return noCapacity("", subject)
	}
	// Shortages and quotas do not affect a reservation, unless the fault is aimed at reservations.
	reaches := func(f fault.Fault) bool { return i.reservation == nil || f.CapacityType == Reserved }
	if f, short := s.World.StrikeIf(fault.NoCapacity, subject, reaches); short {
		if i.reservation != nil {
			f.Code = cmp.Or(f.Code, "ReservationCapacityExceeded")
		}
		return noCapacity(f.Code, subject)
	}
	exceeded := func(f fault.Fault) bool { return reaches(f) && s.vcpusIn(f.Scope, i.market)+i.Type.VCPU > f.VCPUs }
	if f, over := s.World.StrikeIf(fault.Quota, subject, exceeded); over {
		if i.market == Spot {
			return wire.Errorf(cmp.Or(f.Code, "MaxSpotInstanceCountExceeded"), "Max spot instance count exceeded")
		}
		return wire.Errorf(cmp.Or(f.Code, "VcpuLimitExceeded"),
			"You have requested more vCPU capacity than your current vCPU limit of %d allows for the instance "+
				"bucket that the specified instance type belongs to.", f.VCPUs)
	}
	return s.checkPlacement(i)
}

func noCapacity(code string, subject fault.Scope) error {
	return wire.StatusErrorf(http.StatusInternalServerError, cmp.Or(code, "InsufficientInstanceCapacity"),
		"We currently do not have sufficient %s capacity in the Availability Zone you requested (%s).", subject.InstanceType, subject.Zone)
}

// vcpusIn counts one market, as each has its own quota.
func (s *Service) vcpusIn(scope fault.Scope, market string) int {
	total := 0
	for _, i := range s.instances {
		if i.Alive() && i.market == market && scope.Covers(i.scope()) {
			total += i.Type.VCPU
		}
	}
	return total
}

func (s *Service) applyBootFaults(i *Instance) {
	subject := i.scope()
	_, i.NeverRegisters = s.World.Strike(fault.NeverRegisters, subject)
	if !i.NeverRegisters {
		_, i.NeverReady = s.World.Strike(fault.NeverReady, subject)
	}
	if f, struck := s.World.Strike(fault.LessMemory, subject); struck {
		i.MissingMemoryPercent = cmp.Or(f.Percent, 10)
	}
	for _, kind := range []fault.Kind{fault.LateLabel, fault.ExtraResource, fault.VolumeLimit} {
		if f, struck := s.World.Strike(kind, subject); struck {
			i.NodeSetup.Add(f)
		}
	}
	if f, struck := s.World.Strike(fault.LateVisibility, subject); struck {
		i.visibleAt = s.World.Now.Add(cmp.Or(f.Delay, 30*time.Second))
	}
}
