package aws

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// reach is how far an error goes beyond the pool that it was reported for.
type reach int

const (
	reachNothing reach = iota
	reachPool
	reachZone
	reachSubnet
	// reachSize is the types of that size or more that share the vCPU quota.
	reachSize
	reachCapacityType
	// reachSettings is the Provisioner's use of the type, or of any type if all fail alike.
	reachSettings
	reachAccount
)

type meaning struct {
	kind  cloud.FailureKind
	reach reach
}

var meanings = map[string]meaning{
	"UnfulfillableCapacity":       {cloud.NoCapacity, reachPool},
	"Unsupported":                 {cloud.NoCapacity, reachPool},
	"SpotMaxPriceTooLow":          {cloud.NoCapacity, reachPool},
	"ReservationCapacityExceeded": {cloud.NoCapacity, reachPool},
	"InsufficientVolumeCapacity":  {cloud.NoCapacity, reachZone},

	"InsufficientFreeAddressesInSubnet": {cloud.SubnetFull, reachSubnet},
	"InvalidSubnetID.NotFound":          {cloud.Misconfigured, reachSubnet},

	"VcpuLimitExceeded":            {cloud.QuotaExceeded, reachSize},
	"InstanceLimitExceeded":        {cloud.QuotaExceeded, reachSize},
	"MaxSpotInstanceCountExceeded": {cloud.QuotaExceeded, reachSize},
	"MaxFleetCountExceeded":        {cloud.QuotaExceeded, reachCapacityType},

	"UnauthorizedOperation": {cloud.Unauthorized, reachSettings},
	"OptInRequired":         {cloud.Unauthorized, reachSettings},
	"AuthFailure":           {cloud.Unauthorized, reachSettings}, // Also for an image that is not shared.
	"AuthFailure.ServiceLinkedRoleCreationNotPermitted": {cloud.Unauthorized, reachCapacityType},
	"PendingVerification":                               {cloud.Unauthorized, reachAccount},
	"Blocked":                                           {cloud.Unauthorized, reachAccount},

	"IdempotentParameterMismatch": {cloud.Transient, reachNothing},
	"RequestExpired":              {cloud.Transient, reachNothing},
	"ExpiredToken":                {cloud.Transient, reachNothing},
	"InternalError":               {cloud.Transient, reachNothing},
	"InternalFailure":             {cloud.Transient, reachNothing},
	"ServerInternal":              {cloud.Transient, reachNothing},
	"ServiceUnavailable":          {cloud.Transient, reachNothing},
	"Unavailable":                 {cloud.Transient, reachNothing},
}

// meaningOf also reads codes that it has never seen, since AWS's list is open-ended.
func meaningOf(code, message string) meaning {
	if known, listed := meanings[code]; listed {
		return known
	}
	switch {
	case calls.IsThrottle(code):
		return meaning{cloud.Transient, reachNothing}
	case code == "InvalidParameterValue" && strings.Contains(strings.ToLower(message), "invalid iam instance profile"):
		return meaning{cloud.Transient, reachNothing} // EC2 does not see it yet. Resolve reports one that does not exist.
	case strings.HasPrefix(code, "InvalidLaunchTemplate") && strings.Contains(code, "NotFound"):
		return meaning{cloud.TemplateMissing, reachNothing}
	case strings.HasPrefix(code, "Insufficient"), strings.HasPrefix(code, "InvalidCapacityReservation"):
		return meaning{cloud.NoCapacity, reachPool}
	case strings.HasSuffix(code, "LimitExceeded"):
		return meaning{cloud.QuotaExceeded, reachSettings}
	case strings.HasPrefix(code, "AccessDenied"):
		return meaning{cloud.Unauthorized, reachSettings}
	}
	return meaning{cloud.Misconfigured, reachSettings}
}

// fleetError is one of CreateFleet's errors. The parts of its pool that AWS did not name are empty.
type fleetError struct {
	code, message string
	pool          v1alpha1.FleetOverride
}

// classify returns one Failure for each distinct code and scope.
func classify(request *v1alpha1.FleetRequest, failed []fleetError, launchedAny bool) []cloud.Failure {
	asked := lo.FlatMap(request.Templates, func(t v1alpha1.FleetTemplate, _ int) []v1alpha1.FleetOverride { return t.Overrides })
	var failures []cloud.Failure
	for _, alike := range lo.PartitionBy(failed, func(e fleetError) string { return e.code }) {
		everyType := !launchedAny && failsEveryType(asked, alike)
		for _, e := range alike {
			means := meaningOf(e.code, e.message)
			for _, pool := range poolsStruck(asked, e.pool) {
				failures = append(failures, cloud.Failure{
					Kind: means.kind, Code: e.code, Message: e.message, Scope: scopeOf(means.reach, request, pool, everyType),
					VCPUQuota: means.reach == reachSize, QuotaSize: quotaSizeIn(e.message),
				})
			}
		}
	}
	return lo.UniqBy(failures, func(f cloud.Failure) cloud.Failure { return cloud.Failure{Code: f.Code, Scope: f.Scope} })
}

// quotaSizePattern is in the message for on-demand. The one for spot states no size.
var quotaSizePattern = regexp.MustCompile(`vCPU limit of (\d+)`)

func quotaSizeIn(message string) *int {
	size, err := strconv.Atoi(lo.LastOrEmpty(quotaSizePattern.FindStringSubmatch(message)))
	if err != nil {
		return nil
	}
	return &size
}

// poolsStruck returns the pools asked for that agree with what an error names. One that names none strikes all.
func poolsStruck(asked []v1alpha1.FleetOverride, named v1alpha1.FleetOverride) []v1alpha1.FleetOverride {
	struck := lo.Filter(asked, func(pool v1alpha1.FleetOverride, _ int) bool {
		return (named.InstanceType == "" || named.InstanceType == pool.InstanceType) && (named.Zone == "" || named.Zone == pool.Zone)
	})
	return lo.Ternary(len(struck) > 0, struck, asked)
}

// failsEveryType tells an error that the settings cause from one that a type does, such as a policy against it.
// With a single type in the request the two look alike, and the narrower reading does less harm.
func failsEveryType(asked []v1alpha1.FleetOverride, failed []fleetError) bool {
	struck := lo.Keyify(lo.Map(failed, func(e fleetError, _ int) string { return e.pool.InstanceType }))
	types := lo.UniqMap(asked, func(pool v1alpha1.FleetOverride, _ int) string { return pool.InstanceType })
	return lo.HasKey(struck, "") || (len(types) > 1 && lo.EveryBy(types, func(name string) bool { return lo.HasKey(struck, name) }))
}

func scopeOf(reach reach, request *v1alpha1.FleetRequest, pool v1alpha1.FleetOverride, everyType bool) cluster.Scope {
	switch reach {
	case reachPool:
		return cluster.Scope{CapacityType: request.CapacityType, InstanceType: pool.InstanceType, Zone: pool.Zone}
	case reachZone:
		return cluster.Scope{Zone: pool.Zone}
	case reachSubnet:
		return cluster.Scope{Subnet: pool.SubnetID}
	case reachSize:
		return cluster.Scope{CapacityType: request.CapacityType, InstanceType: pool.InstanceType}
	case reachCapacityType:
		return cluster.Scope{CapacityType: request.CapacityType}
	case reachSettings:
		// A policy may forbid spot alone, so the other capacity types get their own try.
		return cluster.Scope{
			Provisioner: request.Tags[v1alpha1.TagProvisioner], CapacityType: request.CapacityType,
			InstanceType: lo.Ternary(everyType, "", pool.InstanceType),
		}
	default:
		return cluster.Scope{}
	}
}
