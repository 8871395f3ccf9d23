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

// errorScope says which launches an error applies to, beyond the type and zone that it was reported for.
type errorScope int

const (
	scopeNone errorScope = iota
	scopeOffering
	scopeZone
	scopeSubnet
	// scopeQuota covers the types that share the vCPU quota and are at least as large.
	scopeQuota
	scopeCapacityType
	// scopeProvisioner covers this Provisioner's launches of the type, or of every type if all failed alike.
	scopeProvisioner
	scopeAccount
)

type errorClass struct {
	kind  cloud.FailureKind
	scope errorScope
}

var errorClasses = map[string]errorClass{
	"UnfulfillableCapacity":       {cloud.NoCapacity, scopeOffering},
	"Unsupported":                 {cloud.NoCapacity, scopeOffering},
	"SpotMaxPriceTooLow":          {cloud.NoCapacity, scopeOffering},
	"ReservationCapacityExceeded": {cloud.NoCapacity, scopeOffering},
	"InsufficientVolumeCapacity":  {cloud.NoCapacity, scopeZone},

	"InsufficientFreeAddressesInSubnet": {cloud.SubnetFull, scopeSubnet},
	"InvalidSubnetID.NotFound":          {cloud.Misconfigured, scopeSubnet},

	"VcpuLimitExceeded":            {cloud.QuotaExceeded, scopeQuota},
	"InstanceLimitExceeded":        {cloud.QuotaExceeded, scopeQuota},
	"MaxSpotInstanceCountExceeded": {cloud.QuotaExceeded, scopeQuota},
	"MaxFleetCountExceeded":        {cloud.QuotaExceeded, scopeCapacityType},

	"UnauthorizedOperation": {cloud.Unauthorized, scopeProvisioner},
	"OptInRequired":         {cloud.Unauthorized, scopeProvisioner},
	"AuthFailure":           {cloud.Unauthorized, scopeProvisioner}, // Also for an image that is not shared.
	"AuthFailure.ServiceLinkedRoleCreationNotPermitted": {cloud.Unauthorized, scopeCapacityType},
	"PendingVerification":                               {cloud.Unauthorized, scopeAccount},
	"Blocked":                                           {cloud.Unauthorized, scopeAccount},

	"IdempotentParameterMismatch": {cloud.Transient, scopeNone},
	"RequestExpired":              {cloud.Transient, scopeNone},
	"ExpiredToken":                {cloud.Transient, scopeNone},
	"InternalError":               {cloud.Transient, scopeNone},
	"InternalFailure":             {cloud.Transient, scopeNone},
	"ServerInternal":              {cloud.Transient, scopeNone},
	"ServiceUnavailable":          {cloud.Transient, scopeNone},
	"Unavailable":                 {cloud.Transient, scopeNone},
}

// classOf classifies an error. It guesses from the wording of unknown codes, since AWS keeps adding them.
func classOf(code, message string) errorClass {
	if known, listed := errorClasses[code]; listed {
		return known
	}
	switch {
	case calls.IsThrottle(code):
		return errorClass{cloud.Transient, scopeNone}
	case code == "InvalidParameterValue" && strings.Contains(strings.ToLower(message), "invalid iam instance profile"):
		return errorClass{cloud.Transient, scopeNone} // EC2 does not see it yet. Resolve reports one that does not exist.
	case strings.HasPrefix(code, "InvalidLaunchTemplate") && strings.Contains(code, "NotFound"):
		return errorClass{cloud.TemplateMissing, scopeNone}
	case strings.HasPrefix(code, "Insufficient"), strings.HasPrefix(code, "InvalidCapacityReservation"):
		return errorClass{cloud.NoCapacity, scopeOffering}
	case strings.HasSuffix(code, "LimitExceeded"):
		return errorClass{cloud.QuotaExceeded, scopeProvisioner}
	case strings.HasPrefix(code, "AccessDenied"):
		return errorClass{cloud.Unauthorized, scopeProvisioner}
	}
	return errorClass{cloud.Misconfigured, scopeProvisioner}
}

// fleetError is one of CreateFleet's errors. The fields of its override that AWS did not name are empty.
type fleetError struct {
	code, message string
	override      v1alpha1.FleetOverride
}

// classify returns one Failure for each distinct code and scope.
func classify(request *v1alpha1.FleetRequest, failed []fleetError, launchedAny bool) []cloud.Failure {
	asked := lo.FlatMap(request.Templates, func(t v1alpha1.FleetTemplate, _ int) []v1alpha1.FleetOverride { return t.Overrides })
	var failures []cloud.Failure
	for _, alike := range lo.PartitionBy(failed, func(e fleetError) string { return e.code }) {
		everyType := !launchedAny && failsEveryType(asked, alike)
		for _, e := range alike {
			class := classOf(e.code, e.message)
			for _, override := range affectedOverrides(asked, e.override) {
				failures = append(failures, cloud.Failure{
					Kind: class.kind, Code: e.code, Message: e.message, Scope: scopeOf(class.scope, request, override, everyType),
					VCPUQuota: class.scope == scopeQuota, QuotaSize: quotaSizeIn(e.message),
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

// affectedOverrides returns the requested overrides that match what an error names. If none matches, all are affected.
func affectedOverrides(asked []v1alpha1.FleetOverride, named v1alpha1.FleetOverride) []v1alpha1.FleetOverride {
	affected := lo.Filter(asked, func(override v1alpha1.FleetOverride, _ int) bool {
		return (named.InstanceType == "" || named.InstanceType == override.InstanceType) &&
			(named.Zone == "" || named.Zone == override.Zone)
	})
	return lo.CoalesceSliceOrEmpty(affected, asked)
}

// failsEveryType reports whether an error comes from the Provisioner's settings, and not from one type, as with a
// policy against that type. If the request has a single type the two cannot be told apart, and blaming only the type
// does less harm.
func failsEveryType(asked []v1alpha1.FleetOverride, failed []fleetError) bool {
	affected := lo.Keyify(lo.Map(failed, func(e fleetError, _ int) string { return e.override.InstanceType }))
	types := lo.UniqMap(asked, func(override v1alpha1.FleetOverride, _ int) string { return override.InstanceType })
	return lo.HasKey(affected, "") || (len(types) > 1 && lo.EveryBy(types, func(name string) bool { return lo.HasKey(affected, name) }))
}

func scopeOf(reach errorScope, request *v1alpha1.FleetRequest, override v1alpha1.FleetOverride, everyType bool) cluster.Scope {
	switch reach {
	case scopeOffering:
		return cluster.Scope{CapacityType: request.CapacityType, InstanceType: override.InstanceType, Zone: override.Zone}
	case scopeZone:
		return cluster.Scope{Zone: override.Zone}
	case scopeSubnet:
		return cluster.Scope{Subnet: override.SubnetID}
	case scopeQuota:
		return cluster.Scope{CapacityType: request.CapacityType, InstanceType: override.InstanceType}
	case scopeCapacityType:
		return cluster.Scope{CapacityType: request.CapacityType}
	case scopeProvisioner:
		// A policy may forbid spot alone, so the other capacity types get their own try.
		scope := cluster.Scope{Provisioner: request.Tags[v1alpha1.TagProvisioner], CapacityType: request.CapacityType}
		if !everyType {
			scope.InstanceType = override.InstanceType
		}
		return scope
	default:
		return cluster.Scope{}
	}
}
