package autoscaling

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/ec2"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// Settings is what a caller sets on a group. In a request, nil leaves a setting as it is.
type Settings struct {
	Source
	MinSize, MaxSize, DesiredCapacity *int
	NewInstancesProtectedFromScaleIn  *bool
	// VPCZoneIdentifier is a list of subnets, with commas.
	VPCZoneIdentifier, Context *string
}

// Source is what a group launches: one of the two.
type Source struct {
	LaunchTemplate       *ec2.TemplateRef
	MixedInstancesPolicy *MixedPolicy
}

// MixedPolicy launches several types, on demand and on spot.
type MixedPolicy struct {
	LaunchTemplate struct {
		LaunchTemplateSpecification ec2.TemplateRef
		Overrides                   []Override
	}
	InstancesDistribution Distribution
}

// Override is one of a policy's types.
type Override struct{ InstanceType string }

// Distribution divides a group between on-demand and spot.
type Distribution struct {
	OnDemandAllocationStrategy, SpotAllocationStrategy        string
	OnDemandBaseCapacity, OnDemandPercentageAboveBaseCapacity *int
}

var defaultDistribution = Distribution{
	OnDemandAllocationStrategy: "prioritized", SpotAllocationStrategy: "lowest-price",
	OnDemandBaseCapacity: new(0), OnDemandPercentageAboveBaseCapacity: new(100),
}

func (s Source) given() bool { return s != Source{} }

// policy treats a plain template as a policy with nothing but defaults.
func (s Source) policy() MixedPolicy {
	if s.MixedInstancesPolicy != nil {
		return *s.MixedInstancesPolicy
	}
	plain := MixedPolicy{InstancesDistribution: defaultDistribution}
	plain.LaunchTemplate.LaunchTemplateSpecification = lo.FromPtr(s.LaunchTemplate)
	return plain
}

// Template returns the launch template that instances come from.
func (s Source) Template() ec2.TemplateRef {
	return s.policy().LaunchTemplate.LaunchTemplateSpecification
}

// over keeps what an update of a mixed policy leaves out.
func (s Source) over(old Source) Source {
	if !s.given() {
		return old
	}
	if mixed := s.MixedInstancesPolicy; mixed != nil {
		before := old.policy()
		mixed.InstancesDistribution = core.Overlay(mixed.InstancesDistribution, before.InstancesDistribution)
		if old.MixedInstancesPolicy != nil {
			before.LaunchTemplate.LaunchTemplateSpecification.LaunchTemplateName = ""
			mixed.LaunchTemplate = core.Overlay(mixed.LaunchTemplate, before.LaunchTemplate)
		}
	}
	return s
}

// over applies a request to the previous settings. If a bound moves past the desired capacity, that moves with it.
func (s Settings) over(old Settings) Settings {
	merged := core.Overlay(s, old)
	merged.Source = s.Source.over(old.Source)
	if s.DesiredCapacity == nil {
		merged.DesiredCapacity = new(max(*merged.MinSize, min(*merged.DesiredCapacity, *merged.MaxSize)))
	}
	return merged
}

func (s Settings) subnets() []string {
	return strings.FieldsFunc(lo.FromPtr(s.VPCZoneIdentifier), func(r rune) bool { return r == ',' || r == ' ' })
}

func (s *Service) checkSettings(settings Settings) error {
	least, most, desired := *settings.MinSize, *settings.MaxSize, *settings.DesiredCapacity
	switch {
	case least < 0 || most < least:
		return invalid("Max bound, %d, must be greater than or equal to min bound, %d, which cannot be negative", most, least)
	case desired < least || desired > most:
		return invalid("Desired capacity:%d must be between the specified min size:%d and max size:%d", desired, least, most)
	case len(settings.subnets()) == 0:
		return invalid("At least one Availability Zone or VPC Subnet is required.")
	case lo.FromPtr(settings.Context) != "" && settings.Template().Floating():
		return invalid("A launch template version of $Latest or $Default cannot be used with Context.")
	}
	for _, id := range settings.subnets() {
		if _, err := s.ec2.Subnet(id); err != nil {
			return invalid("The subnet ID '%s' does not exist", id)
		}
	}
	return nil
}

// checkSource tries a new source out as the caller, and then names its template by both id and name.
func (s *Service) checkSource(c *core.Call, source Source, subnets []string) error {
	if (source.LaunchTemplate == nil) == (source.MixedInstancesPolicy == nil) {
		return invalid("Valid requests must contain either LaunchTemplate, LaunchConfigurationName, " +
			"InstanceId or MixedInstancesPolicy parameter.")
	}
	if err := source.policy().check(); err != nil {
		return err
	}
	unusable := func(err error) error {
		return invalid("You must use a valid fully-formed launch template. %s", wire.AsError(err).Message)
	}
	ref := source.LaunchTemplate
	if ref == nil {
		ref = &source.MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification
	}
	version, err := s.ec2.Version(*ref)
	if err != nil {
		return unusable(err)
	}
	*ref = ec2.TemplateRef{
		LaunchTemplateID: version.Template.LaunchTemplateID, LaunchTemplateName: version.Template.LaunchTemplateName,
		Version: cmp.Or(ref.Version, "$Default"),
	}
	candidates, err := s.candidatesOf(source, subnets)
	if err != nil {
		return unusable(err)
	}
	for _, candidate := range candidates {
		if err := s.ec2.Check(c, candidate); err != nil {
			if wire.AsError(err).Code == "AccessDenied" {
				return err
			}
			return unusable(err)
		}
	}
	return nil
}

func (p MixedPolicy) check() error {
	overrides, d := p.LaunchTemplate.Overrides, p.InstancesDistribution
	switch share := *d.OnDemandPercentageAboveBaseCapacity; {
	case len(overrides) > 40:
		return invalid("The number of LaunchTemplateOverrides must be between 1 and 40 inclusive.")
	case len(lo.Uniq(overrides)) < len(overrides):
		return invalid("Cannot add same instance type override more than once. Remove these duplicates from the request and try again")
	case share < 0 || share > 100 || *d.OnDemandBaseCapacity < 0:
		return invalid("OnDemandPercentageAboveBaseCapacity must be from 0 to 100, and OnDemandBaseCapacity cannot be negative.")
	case !slices.Contains(ec2.Strategies(ec2.OnDemand), d.OnDemandAllocationStrategy):
		return invalid("OnDemandAllocationStrategy is not valid.")
	case !slices.Contains(ec2.Strategies(ec2.Spot), d.SpotAllocationStrategy):
		return invalid("SpotAllocationStrategy is not valid.")
	}
	return nil
}

// candidatesOf returns every pairing of a source's instance types with the subnets.
func (s *Service) candidatesOf(source Source, subnets []string) ([]ec2.Candidate, error) {
	ref := source.Template()
	version, err := s.ec2.Version(ec2.TemplateRef{LaunchTemplateID: ref.LaunchTemplateID, Version: ref.Version})
	if err != nil {
		return nil, err
	}
	var candidates []ec2.Candidate
	for rank, override := range lo.CoalesceSliceOrEmpty(source.policy().LaunchTemplate.Overrides, []Override{{}}) {
		data := version.LaunchTemplateData
		data.InstanceType = cmp.Or(override.InstanceType, data.InstanceType)
		for _, subnet := range subnets {
			candidates = append(candidates, ec2.Candidate{Version: version, Data: data, SubnetID: subnet, Priority: new(float64(rank))})
		}
	}
	return candidates, nil
}
