package ec2

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

type runInput struct {
	LaunchData
	LaunchTemplate        *TemplateRef
	SubnetID, ClientToken string
	MinCount, MaxCount    int
}

func (s *Service) runInstances(c *core.Call, in runInput) (launchGroup, error) {
	if in.MinCount < 1 || in.MaxCount < in.MinCount {
		return launchGroup{}, invalid("MinCount must be at least 1, and MaxCount at least MinCount")
	}
	tags, err := in.tags()
	if err != nil {
		return launchGroup{}, err
	}
	in.TagSpecifications = nil // They are merged with the template's, and do not replace them.
	candidate := Candidate{Data: in.LaunchData, SubnetID: in.SubnetID}
	if in.LaunchTemplate != nil {
		if candidate.Version, err = s.Version(*in.LaunchTemplate); err != nil {
			return launchGroup{}, err
		}
		candidate.Data = core.Overlay(candidate.Data, candidate.Version.LaunchTemplateData)
	}
	market := cmp.Or(lo.FromPtr(candidate.Data.InstanceMarketOptions).MarketType, OnDemand)
	order := LaunchRequest{Call: c, Candidates: []Candidate{candidate}, Count: in.MaxCount, Market: market, Tags: tags, ClientToken: in.ClientToken}
	return s.runTokens.Once(s.World, c, in.ClientToken, func() (launchGroup, error) {
		if _, err := s.prepare(order, candidate); err != nil {
			return launchGroup{}, err
		}
		if err := c.Authorize(); err != nil {
			return launchGroup{}, err
		}
		attempt := s.Fill(order)[0]
		if len(attempt.Instances) < in.MinCount {
			for _, i := range attempt.Instances {
				s.terminate(i, "Server.InsufficientInstanceCapacity")
			}
			return launchGroup{}, attempt.Err
		}
		return launchGroupsOf(attempt.Instances)[0], nil
	})
}

type instancesInput struct {
	query
	InstanceID []string
}

type instancesOutput struct {
	ReservationSet []launchGroup
	NextToken      string
}

func (s *Service) describeInstances(c *core.Call, in instancesInput) (instancesOutput, error) {
	if len(in.InstanceID) == 0 && s.failsInOutage(in.Filters) {
		return instancesOutput{}, wire.StatusErrorf(http.StatusServiceUnavailable, "Unavailable", "The service is unavailable. Please try again shortly.")
	}
	page, next, err := describe(s, c, in.query, s.instances, instanceKind, in.InstanceID, filters[*Instance]{
		"instance-id":             func(i *Instance) string { return i.ID },
		"instance-state-name":     func(i *Instance) string { return i.State },
		"instance-type":           func(i *Instance) string { return i.Type.Name },
		"instance-lifecycle":      func(i *Instance) string { return i.view().InstanceLifecycle },
		"availability-zone":       func(i *Instance) string { return i.Subnet.AvailabilityZone },
		"image-id":                func(i *Instance) string { return i.Image.ImageID },
		"client-token":            func(i *Instance) string { return i.clientToken },
		"subnet-id":               func(i *Instance) string { return i.view().SubnetID },
		"vpc-id":                  func(i *Instance) string { return i.view().VpcID },
		"private-dns-name":        func(i *Instance) string { return i.view().PrivateDNSName },
		"capacity-reservation-id": func(i *Instance) string { return i.view().CapacityReservationID },
	})
	return instancesOutput{launchGroupsOf(page), next}, err
}

// failsInOutage fails one in four of the listings that reach into a zone that is down.
func (s *Service) failsInOutage(sent []filter) bool {
	reached := slices.ContainsFunc(s.zones, func(z zone) bool {
		_, down := s.World.InForce(fault.ZoneOutage, fault.Scope{Zone: z.ZoneName})
		return down && !slices.ContainsFunc(sent, func(f filter) bool { return f.Name == "availability-zone" && !f.accepts(z.ZoneName) })
	})
	return reached && s.World.Rand.IntN(4) == 0
}

type stateChange struct {
	InstanceID                  string
	PreviousState, CurrentState instanceState
}

type stateChanges struct{ InstancesSet []stateChange }

func change(instances []*Instance, act func(*Instance)) stateChanges {
	return stateChanges{lo.Map(instances, func(i *Instance, _ int) stateChange {
		previous := i.state()
		act(i)
		return stateChange{i.ID, previous, i.state()}
	})}
}

func (s *Service) openInstances(c *core.Call, ids []string) ([]*Instance, error) {
	if len(ids) == 0 {
		return nil, badCombination("No instances specified")
	}
	if len(ids) > 1000 {
		return nil, invalid("A call takes at most 1000 instance ids")
	}
	if err := s.checkUnknown(c, instanceKind, ids...); err != nil {
		return nil, err
	}
	instances, err := named(s, s.instances, instanceKind, ids)
	if err != nil {
		return nil, err
	}
	return instances, c.Authorize(lo.Map(instances, func(i *Instance, _ int) core.Access { return i.access("") })...)
}

func (s *Service) terminateInstances(c *core.Call, in instancesInput) (stateChanges, error) {
	instances, err := s.openInstances(c, in.InstanceID)
	if err != nil {
		return stateChanges{}, err
	}
	if !s.take(terminatedInstances, len(instances)) {
		return stateChanges{}, wire.EC2Query.Throttled()
	}
	// A protected instance fails the call and saves those in its zone. The other zones' go all the same.
	saved := map[string]bool{}
	for _, i := range instances {
		if i.protected && !i.Ended() {
			saved[i.Subnet.AvailabilityZone] = true
			err = wire.Errorf("OperationNotPermitted", "The instance '%s' may not be terminated. Modify its 'disableApiTermination' instance attribute and try again.", i.ID)
		}
	}
	return change(slices.DeleteFunc(instances, func(i *Instance) bool { return saved[i.Subnet.AvailabilityZone] }), s.Terminate), err
}

func (s *Service) stopInstances(c *core.Call, in instancesInput) (stateChanges, error) {
	instances, err := s.openInstances(c, in.InstanceID)
	if err != nil {
		return stateChanges{}, err
	}
	for _, i := range instances {
		if i.market == Spot {
			return stateChanges{}, wire.Errorf("UnsupportedOperation", "You can't stop the Spot Instance '%s' because it is associated with a one-time Spot Instance request.", i.ID)
		}
		if i.Ended() || i.State == Pending {
			return stateChanges{}, wire.Errorf("IncorrectInstanceState", "This instance '%s' is not in a state from which it can be stopped.", i.ID)
		}
	}
	return change(instances, func(i *Instance) { s.stop(i, "Client.UserInitiatedShutdown") }), nil
}

type attributeInput struct {
	InstanceID            string
	DisableAPITermination *struct{ Value bool }
}

func (s *Service) modifyInstanceAttribute(c *core.Call, in attributeInput) (done, error) {
	i, err := open(s, c, s.instances, instanceKind, in.InstanceID)
	if err != nil {
		return done{}, err
	}
	if in.DisableAPITermination == nil {
		return done{}, wire.Errorf("UnsupportedOperation", "The simulator changes only disableApiTermination.")
	}
	i.protected = in.DisableAPITermination.Value
	return done{true}, nil
}
