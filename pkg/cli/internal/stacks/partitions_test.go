package stacks

import (
	"path"
	"slices"
	"testing"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/internal/names"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/settings"
)

func TestTheStackWorksInEveryPartition(t *testing.T) {
	for _, region := range []string{"eu-west-1", "cn-north-1", "us-gov-west-1", "eusc-de-east-1", "us-iso-east-1", "eu-isoe-west-1"} {
		t.Run(region, func(t *testing.T) {
			m5 := *oneType.Types[0]
			m5.Zones = []string{region + "a", region + "b", region + "c"}
			types := &catalog.Catalog{Region: region, Types: []*catalog.InstanceType{&m5}}
			a := bootstrappedIn(t, Bootstrap{Gates: settings.Gates()}, awssim.Options{Catalog: types})
			ctx, p, nodes := t.Context(), a.provider, names.Node(awssim.ClusterName, region)
			if outcome := a.launch(p, "web", v1alpha1.Provider{Role: nodes}, v1alpha1.Spot); len(outcome.Instances) != 1 {
				t.Errorf("nothing launched: %v", outcome.Failures)
			}
			pool := object[*v1alpha1.ManagedMachinePool]("ManagedMachinePool", "instanceTypes: [m5.large]")
			from, err := p.ResolvePool(ctx, pool, types)
			a.must(err)
			stacks, err := p.RoleARN(ctx, nodes)
			a.must(err)
			made, err := p.EnsureRole(ctx, cloud.RoleOwner{Name: pool.Ref().String(), UID: "1"}, cloud.NodeRole)
			a.must(err)
			config := cloud.NodeGroupConfig{Max: 1, Update: v1alpha1.UpdateConfig{MaxUnavailable: 1}}
			for name, role := range map[string]string{"given": stacks, "made": made} {
				pool.Name = name
				a.must(p.CreateNodeGroup(ctx, pool, from, role, config))
			}
		})
	}
}

func TestNodeRolesMayAssignIPv6Addresses(t *testing.T) {
	ipv6 := awssim.Cluster{ServiceCIDR: "fd00::/108"}
	a := bootstrappedIn(t, Bootstrap{Gates: settings.Gates()}, awssim.Options{Catalog: oneType, Cluster: ipv6})
	made, err := a.provider.EnsureRole(t.Context(), cloud.RoleOwner{Name: "ManagedMachinePool/web", UID: "1"}, cloud.NodeRole)
	a.must(err)
	for _, role := range []string{nodeName, path.Base(made)} {
		if granted := a.sim.UnusedActions(role); !slices.Contains(granted, "ec2:AssignIpv6Addresses") {
			t.Errorf("%s is granted %v", role, granted)
		}
	}
}

func TestAPoolKeepsTheRoleThatItsStatusRecords(t *testing.T) {
	a := bootstrapped(t, Bootstrap{Gates: settings.Gates()})
	ctx, p, owner := t.Context(), a.provider, cloud.RoleOwner{Name: "ManagedMachinePool/web", UID: "earlier"}
	first, err := p.EnsureRole(ctx, owner, cloud.NodeRole)
	a.must(err)
	owner.UID, owner.RoleARN = "restored", first
	if again, err := p.EnsureRole(ctx, owner, cloud.NodeRole); again != first {
		t.Errorf("it got %s, want %s: %v", again, first, err)
	}
	a.must(p.DeleteRole(ctx, owner))
	if _, err := p.RoleARN(ctx, path.Base(first)); err == nil {
		t.Error("the role is left")
	}
}
