// Package ec2 simulates EC2: the network, images, launch templates, fleets and instances.
package ec2

import (
	"golang.org/x/time/rate"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/iam"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/sqs"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/ssm"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// Config holds the service's dependencies.
type Config struct {
	World   *core.World
	Catalog *catalog.Catalog
	IAM     *iam.Service
	SQS     *sqs.Service
	SSM     *ssm.Service
	// ReservedInstances are the account's purchases in the region.
	ReservedInstances []ReservedInstances
	// Unthrottled turns the rate limits off.
	Unthrottled bool
}

// Service holds the region's EC2 resources, each kind by id.
type Service struct {
	Config
	// OnEnding, if set, is called for each instance that starts to stop or terminate.
	OnEnding func(*Instance)

	zones        []zone
	vpcs         map[string]*vpc
	subnets      map[string]*Subnet
	groups       map[string]*securityGroup
	images       map[string]*Image
	templates    map[string]*Template
	fleets       map[string]*fleet
	reservations map[string]*reservation
	placements   map[string]*placementGroup
	instances    map[string]*Instance
	// resources holds all of the above.
	resources map[string]*resource

	blockOfferings []blockOffering

	launches int
	market   market
	releases releases
	buckets  map[string]*rate.Limiter

	fleetTokens    core.Tokens[fleetOutput]
	templateTokens core.Tokens[templateOutput]
	versionTokens  core.Tokens[versionOutput]
}

// New returns a region with zones, types and prices, and nothing else.
func New(config Config) *Service {
	return &Service{
		Config: config, zones: zonesOf(config.World.Region, config.Catalog), market: market{opened: config.World.Now},
		vpcs: map[string]*vpc{}, subnets: map[string]*Subnet{}, groups: map[string]*securityGroup{},
		images: map[string]*Image{}, templates: map[string]*Template{}, fleets: map[string]*fleet{},
		reservations: map[string]*reservation{}, placements: map[string]*placementGroup{},
		instances: map[string]*Instance{}, resources: map[string]*resource{}, buckets: map[string]*rate.Limiter{},
	}
}

// API returns the service's actions.
func (s *Service) API() *core.API {
	return &core.API{Name: "ec2", Protocol: wire.EC2Query, Admit: s.admit, Actions: map[string]core.Handler{
		"DescribeAvailabilityZones":      core.Op(s.describeAvailabilityZones),
		"DescribeInstanceTypes":          core.Op(s.describeInstanceTypes),
		"DescribeInstanceTypeOfferings":  core.Op(s.describeInstanceTypeOfferings),
		"DescribeSpotPriceHistory":       core.Op(s.describeSpotPriceHistory),
		"DescribeVpcs":                   core.Op(s.describeVpcs),
		"DescribeSubnets":                core.Op(s.describeSubnets),
		"DescribeRouteTables":            core.Op(s.describeRouteTables),
		"DescribeSecurityGroups":         core.Op(s.describeSecurityGroups),
		"DescribeImages":                 core.Op(s.describeImages),
		"CreateLaunchTemplate":           core.ScopedOp(s.createLaunchTemplate),
		"DeleteLaunchTemplate":           core.ScopedOp(s.deleteLaunchTemplate),
		"DescribeLaunchTemplates":        core.Op(s.describeLaunchTemplates),
		"CreateLaunchTemplateVersion":    core.ScopedOp(s.createLaunchTemplateVersion),
		"DescribeLaunchTemplateVersions": core.Op(s.describeLaunchTemplateVersions),
		"CreateFleet":                    core.ScopedOp(s.createFleet),
		"DescribeFleets":                 core.Op(s.describeFleets),
		"RunInstances":                   core.ScopedOp(s.runInstances),
		"DescribeInstances":              core.Op(s.describeInstances),
		"DescribeInstanceStatus":         core.Op(s.describeInstanceStatus),
		"TerminateInstances":             core.ScopedOp(s.terminateInstances),
		"ModifyInstanceAttribute":        core.ScopedOp(s.modifyInstanceAttribute),
		"CreateTags":                     core.ScopedOp(s.createTags),
		"DeleteTags":                     core.ScopedOp(s.deleteTags),
		"DescribeTags":                   core.Op(s.describeTags),
		"CreateCapacityReservation":      core.Op(s.createCapacityReservation),
		"DescribeCapacityReservations":   core.Op(s.describeCapacityReservations),
		"DescribeReservedInstances":      core.Op(s.describeReservedInstances),
		"CreatePlacementGroup":           core.Op(s.createPlacementGroup),
		"DescribePlacementGroups":        core.Op(s.describePlacementGroups),

		"DescribeCapacityBlockOfferings":                   core.Op(s.describeCapacityBlockOfferings),
		"PurchaseCapacityBlock":                            core.Op(s.purchaseCapacityBlock),
		"CreateInterruptibleCapacityReservationAllocation": core.Op(s.createInterruptibleAllocation),
		"UpdateInterruptibleCapacityReservationAllocation": core.Op(s.updateInterruptibleAllocation),
	}}
}

// done is the reply of an action that only succeeds or fails.
type done struct{ Return bool }

func invalid(format string, args ...any) error { return wire.EC2Query.Invalid(format, args...) }

func missing(parameter string) error {
	return wire.Errorf("MissingParameter", "The request must contain the parameter %s", parameter)
}

func badCombination(message string) error {
	return wire.Errorf("InvalidParameterCombination", "%s", message)
}
