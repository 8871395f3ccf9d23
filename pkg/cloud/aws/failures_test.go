package aws

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

func TestFailuresReachAsFarAsTheirCause(t *testing.T) {
	const spot, spotQuota = v1alpha1.Spot, "MaxSpotInstanceCountExceeded"
	type scopes = []cluster.Scope
	type pools = []v1alpha1.FleetOverride
	m5 := v1alpha1.FleetOverride{InstanceType: "m5.large", Zone: "a", SubnetID: "subnet-a"}
	g5 := v1alpha1.FleetOverride{InstanceType: "g5.xlarge", Zone: "b", SubnetID: "subnet-b"}
	request := &v1alpha1.FleetRequest{
		CapacityType: spot, Tags: map[string]string{v1alpha1.TagProvisioner: "web"},
		Templates: []v1alpha1.FleetTemplate{{Overrides: pools{m5, g5}}},
	}
	m5Pool := cluster.Scope{CapacityType: spot, InstanceType: "m5.large", Zone: "a"}
	provisioner := cluster.Scope{Provisioner: "web", CapacityType: spot}
	for _, test := range []struct {
		code, message string
		pools         pools
		kind          cloud.FailureKind
		want          scopes
	}{
		{"InsufficientInstanceCapacity", "", pools{m5}, cloud.NoCapacity, scopes{m5Pool}},
		{"InsufficientNewThing", "", pools{m5}, cloud.NoCapacity, scopes{m5Pool}},
		{"UnfulfillableCapacity", "", pools{{}}, cloud.NoCapacity, scopes{m5Pool, {CapacityType: spot, InstanceType: "g5.xlarge", Zone: "b"}}},
		{spotQuota, "", pools{g5, g5}, cloud.QuotaExceeded, scopes{{CapacityType: spot, InstanceType: "g5.xlarge"}}},
		{"MaxFleetCountExceeded", "", pools{{}}, cloud.QuotaExceeded, scopes{{CapacityType: spot}}},
		{"InsufficientFreeAddressesInSubnet", "", pools{m5}, cloud.SubnetFull, scopes{{Subnet: "subnet-a"}}},
		{"AuthFailure.ServiceLinkedRoleCreationNotPermitted", "", pools{m5, g5}, cloud.Unauthorized, scopes{{CapacityType: spot}}},
		{"PendingVerification", "", pools{m5}, cloud.Unauthorized, scopes{{}}},
		{"UnauthorizedOperation", "", pools{{}}, cloud.Unauthorized, scopes{provisioner}},
		{"UnauthorizedOperation", "", pools{g5}, cloud.Unauthorized, scopes{{Provisioner: "web", CapacityType: spot, InstanceType: "g5.xlarge"}}},
		{"InvalidAMIID.NotFound", "", pools{m5, g5}, cloud.Misconfigured, scopes{provisioner}},
		{"NeverSeenBefore", "", pools{m5, g5}, cloud.Misconfigured, scopes{provisioner}},
		{"InvalidParameterValue", "Invalid IAM Instance Profile name", pools{m5, g5}, cloud.Transient, scopes{{}}},
		{"RequestLimitExceeded", "", pools{m5}, cloud.Transient, scopes{{}}},
		{"InvalidLaunchTemplateId.NotFound", "", pools{{}}, cloud.TemplateMissing, scopes{{}}},
	} {
		got := classify(request, lo.Map(test.pools, func(pool v1alpha1.FleetOverride, _ int) fleetError {
			return fleetError{test.code, test.message, pool}
		}), false)
		want := lo.Map(test.want, func(scope cluster.Scope, _ int) cloud.Failure {
			return cloud.Failure{Kind: test.kind, Code: test.code, Message: test.message, Scope: scope, VCPUQuota: test.code == spotQuota}
		})
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", test.code, diff)
		}
	}
}
