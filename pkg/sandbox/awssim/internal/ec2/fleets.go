package ec2

import (
	"strconv"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// fleetMemory is how long a fleet whose instances have all gone can still be described.
const fleetMemory = 24 * time.Hour

type fleet struct {
	resource
	fleetRequest
	fleetOutput
	FleetState, ActivityStatus string
	CreateTime                 time.Time
	FulfilledCapacity          int

	instances []*Instance
}

type fleetOutput struct {
	FleetID          string
	ErrorSet         []fleetError
	FleetInstanceSet []fleetInstances
}

type candidateName struct {
	LaunchTemplateSpecification TemplateRef
	Overrides                   override
}

type fleetError struct {
	LaunchTemplateAndOverrides         candidateName
	Lifecycle, ErrorCode, ErrorMessage string
}

type fleetInstances struct {
	LaunchTemplateAndOverrides candidateName
	Lifecycle, InstanceType    string
	InstanceIDs                []string
}

type fleetInput struct {
	fleetRequest
	TagSpecification []tagSpecification
}

func (s *Service) createFleet(c *core.Call, in fleetInput) (fleetOutput, error) {
	return s.fleetTokens.Once(s.World, c, in.ClientToken, func() (fleetOutput, error) {
		if err := in.check(); err != nil {
			return fleetOutput{}, err
		}
		tags, err := tagsByType(in.TagSpecification, "fleet", "instance", "volume", "network-interface")
		if err != nil {
			return fleetOutput{}, err
		}
		for _, config := range in.LaunchTemplateConfigs {
			if err := s.checkUnknown(c, templateKind, config.LaunchTemplateSpecification.LaunchTemplateID); err != nil {
				return fleetOutput{}, err
			}
		}
		candidates, names, err := s.candidatesOf(in.fleetRequest)
		if err != nil {
			return fleetOutput{}, err
		}
		if err := c.Authorize(s.fleetAccesses(candidates, tags)...); err != nil {
			return fleetOutput{}, err
		}
		f := &fleet{resource: resource{Tags: tags["fleet"]}, fleetRequest: in.fleetRequest, FleetState: "active", CreateTime: s.World.Now}
		f.FleetID = "fleet-" + s.World.UUID()
		s.fillFleet(f, names, LaunchRequest{
			Call: c, Candidates: candidates, Tags: lo.OmitByKeys(tags, []string{"fleet"}),
			OwnTags: core.Tags{"aws:ec2:fleet-id": f.FleetID}, ClientToken: f.FleetID + "-0",
		})
		register(s, s.fleets, fleetKind, f.FleetID, f)
		s.forgetWhenIdle(f)
		return f.fleetOutput, nil
	})
}

func (s *Service) fleetAccesses(candidates []Candidate, tags map[string]core.Tags) []core.Access {
	var accesses []core.Access
	for _, made := range []string{"fleet", "instance", "volume"} {
		sent := tags[made]
		if fromTemplate, err := candidates[0].Data.tags(); err == nil {
			sent = fromTemplate[made].With(sent)
		}
		accesses = append(accesses, s.creating("CreateFleet", made, sent)...)
	}
	var used []string
	for _, candidate := range candidates {
		used = append(used, candidate.Version.Template.LaunchTemplateID, candidate.SubnetID, candidate.Data.ImageID)
	}
	for _, id := range lo.Uniq(used) {
		if r := s.resources[id]; r != nil {
			accesses = append(accesses, r.access(""))
		}
	}
	return accesses
}

func (s *Service) fillFleet(f *fleet, names []candidateName, request LaunchRequest) {
	request.Market, request.MarketType = f.market()
	request.Count = f.TargetCapacitySpecification.TotalTargetCapacity
	request.Strategy = f.strategy()
	f.ActivityStatus = "error"
	_, throttled := s.World.Strike(fault.ThrottleInReply, fault.Scope{})
	if !throttled {
		throttled = !s.take(launchCalls, 1)
	}
	if throttled {
		f.record(&Attempt{Err: wire.EC2Query.Throttled()}, names[0], request.Market)
		return
	}
	for _, attempt := range s.Fill(request) {
		f.record(attempt, names[attempt.Candidate], request.Market)
	}
	if f.FulfilledCapacity >= request.Count {
		f.ActivityStatus = "fulfilled"
	}
}

func (f *fleet) record(attempt *Attempt, name candidateName, market string) {
	if attempt.Err != nil {
		refusal := wire.AsError(attempt.Err)
		f.ErrorSet = append(f.ErrorSet, fleetError{name, market, refusal.Code, refusal.Message})
	}
	if len(attempt.Instances) == 0 {
		return
	}
	ids := lo.Map(attempt.Instances, func(i *Instance, _ int) string { return i.ID })
	f.FleetInstanceSet = append(f.FleetInstanceSet, fleetInstances{name, market, attempt.config.Type.Name, ids})
	f.instances = append(f.instances, attempt.Instances...)
	f.FulfilledCapacity += len(ids)
}

func (s *Service) forgetWhenIdle(f *fleet) {
	s.World.After(fleetMemory, func() {
		if lo.EveryBy(f.instances, (*Instance).Ended) {
			forget(s, s.fleets, f.FleetID)
		} else {
			s.forgetWhenIdle(f)
		}
	})
}

// candidatesOf crosses each template with its overrides.
func (s *Service) candidatesOf(request fleetRequest) ([]Candidate, []candidateName, error) {
	var candidates []Candidate
	var names []candidateName
	seen := map[[2]string]bool{}
	for _, config := range request.LaunchTemplateConfigs {
		version, err := s.Version(config.LaunchTemplateSpecification)
		if err != nil {
			return nil, nil, err
		}
		// The reply names a template by id and number, whatever was sent.
		ref := TemplateRef{LaunchTemplateID: version.Template.LaunchTemplateID, Version: strconv.Itoa(version.VersionNumber)}
		for _, o := range config.Overrides {
			candidate := Candidate{Version: version, Data: version.LaunchTemplateData, SubnetID: o.SubnetID, Priority: o.Priority}
			candidate.Data.InstanceType = o.InstanceType
			pair := [2]string{candidate.Data.InstanceType, s.zoneOf(candidate)}
			if seen[pair] {
				return nil, nil, wire.Errorf("InvalidFleetConfig",
					"The fleet configuration contains duplicate instance pools: %s in %s.", pair[0], pair[1])
			}
			seen[pair] = true
			candidates = append(candidates, candidate)
			names = append(names, candidateName{ref, o})
		}
	}
	return candidates, names, nil
}

type fleetsInput struct {
	query
	FleetID []string
}

type fleetsOutput struct {
	FleetSet  []*fleet
	NextToken string
}

func (s *Service) describeFleets(c *core.Call, in fleetsInput) (out fleetsOutput, err error) {
	if len(in.FleetID) == 0 {
		return out, nil // Instant fleets show only by id.
	}
	out.FleetSet, out.NextToken, err = describe(s, c, in.query, s.fleets, fleetKind, in.FleetID, nil)
	return out, err
}
