package aws

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

func TestAFailuresScopeFollowsItsCause(t *testing.T) {
	const spot, spotQuota = v1alpha1.Spot, "MaxSpotInstanceCountExceeded"
	type scopes = []cluster.Scope
	type overrides = []v1alpha1.FleetOverride
	m5 := v1alpha1.FleetOverride{InstanceType: "m5.large", Zone: "a", SubnetID: "subnet-a"}
	g5 := v1alpha1.FleetOverride{InstanceType: "g5.xlarge", Zone: "b", SubnetID: "subnet-b"}
	request := &v1alpha1.FleetRequest{
		CapacityType: spot, Tags: map[string]string{v1alpha1.TagProvisioner: "web"},
		Templates: []v1alpha1.FleetTemplate{{Overrides: overrides{m5, g5}}},
	}
	m5Offering := cluster.Scope{CapacityType: spot, InstanceType: "m5.large", Zone: "a"}
	provisioner := cluster.Scope{Provisioner: "web", CapacityType: spot}
	for _, test := range []struct {
		code, message string
		overrides     overrides
		kind          cloud.FailureKind
		want          scopes
	}{
		{"InsufficientInstanceCapacity", "", overrides{m5}, cloud.NoCapacity, scopes{m5Offering}},
		{"InsufficientNewThing", "", overrides{m5}, cloud.NoCapacity, scopes{m5Offering}},
		{
			"UnfulfillableCapacity", "", overrides{{}}, cloud.NoCapacity,
			scopes{m5Offering, {CapacityType: spot, InstanceType: "g5.xlarge", Zone: "b"}},
		},
		{spotQuota, "", overrides{g5, g5}, cloud.QuotaExceeded, scopes{{CapacityType: spot, InstanceType: "g5.xlarge"}}},
		{"MaxFleetCountExceeded", "", overrides{{}}, cloud.QuotaExceeded, scopes{{CapacityType: spot}}},
		{"InsufficientFreeAddressesInSubnet", "", overrides{m5}, cloud.SubnetFull, scopes{{Subnet: "subnet-a"}}},
		{"AuthFailure.ServiceLinkedRoleCreationNotPermitted", "", overrides{m5, g5}, cloud.Unauthorized, scopes{{CapacityType: spot}}},
		{"PendingVerification", "", overrides{m5}, cloud.Unauthorized, scopes{{}}},
		{"UnauthorizedOperation", "", overrides{{}}, cloud.Unauthorized, scopes{provisioner}},
		{
			"UnauthorizedOperation", "", overrides{g5}, cloud.Unauthorized,
			scopes{{Provisioner: "web", CapacityType: spot, InstanceType: "g5.xlarge"}},
		},
		{"InvalidAMIID.NotFound", "", overrides{m5, g5}, cloud.Misconfigured, scopes{provisioner}},
		{"NeverSeenBefore", "", overrides{m5, g5}, cloud.Misconfigured, scopes{provisioner}},
		{"InvalidParameterValue", "Invalid IAM Instance Profile name", overrides{m5, g5}, cloud.Transient, scopes{{}}},
		{"RequestLimitExceeded", "", overrides{m5}, cloud.Transient, scopes{{}}},
		{"InvalidLaunchTemplateId.NotFound", "", overrides{{}}, cloud.TemplateMissing, scopes{{}}},
	} {
		got := classify(request, lo.Map(test.overrides, func(override v1alpha1.FleetOverride, _ int) fleetError {
			return fleetError{test.code, test.message, override}
		}), false)
		want := lo.Map(test.want, func(scope cluster.Scope, _ int) cloud.Failure {
			return cloud.Failure{Kind: test.kind, Code: test.code, Message: test.message, Scope: scope, VCPUQuota: test.code == spotQuota}
		})
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", test.code, diff)
		}
	}
}
