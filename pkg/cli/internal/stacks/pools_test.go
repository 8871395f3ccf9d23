package stacks

import (
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/manifest"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/settings"
)

// Between them, these call every method of cloud.Pools and cloud.Fargate.

var retagging = cloud.TagChange{Set: map[string]string{"team": "web"}, Remove: []string{"old"}}

func object[T manifest.Object](kind, spec string) T {
	loose := &unstructured.Unstructured{}
	lo.Must0(yaml.Unmarshal([]byte("{apiVersion: fleetwright.sh/v1alpha1, kind: "+kind+", metadata: {name: web}, spec: {"+spec+"}}"),
		loose))
	return lo.Must(manifest.Typed(loose)).(T)
}

// resolveTwice leaves the pool's template with two versions.
func (a *account) resolveTwice(pool v1alpha1.Pool, between func(cloud.PoolResources)) cloud.PoolResources {
	first, err := a.provider.ResolvePool(a.Context(), pool, oneType)
	a.must(err)
	between(first)
	pool.PoolSpec().Provider.UserData = "#!/bin/sh\necho changed\n"
	second, err := a.provider.ResolvePool(a.Context(), pool, oneType)
	a.must(err)
	return second
}

func (a *account) steerGroup(name string) *cloud.Group {
	ctx, p := a.Context(), a.provider
	a.must(p.StopRebalancing(ctx, name))
	a.must(p.TagGroup(ctx, name, retagging))
	a.must(p.ResizeGroup(ctx, name, 2))
	a.do(p.LaunchFailure(ctx, name))
	a.do(p.GroupInstances(ctx, name))
	group, err := p.Group(ctx, name, "")
	a.must(err)
	a.must(p.EndMember(ctx, group.Members[1].ID, true))
	return group
}

func (a *account) runGroup() {
	ctx, p := a.Context(), a.provider
	pool := object[*v1alpha1.MachinePool]("MachinePool", "instanceTypes: [m5.large], provider: {role: "+nodeName+"}")
	name, shape := p.GroupName(pool.Name), cloud.GroupSettings{Max: 3, InstanceTypes: pool.Spec.InstanceTypes}
	shape.Template = *a.resolveTwice(pool, func(from cloud.PoolResources) {
		shape.Subnets, shape.Template = []string{from.Subnets[0].ID}, *from.Template
		a.must(p.CreateGroup(ctx, name, pool.Ref().String(), shape, 1, nil))
	}).Template
	group := a.steerGroup(name)
	a.must(p.Protect(ctx, name, []string{group.Members[0].ID}, true))
	a.must(p.UpdateGroup(ctx, group, shape))
	a.must(p.DeleteGroup(ctx, name))
	a.must(p.ReleasePool(ctx, pool))
}

// withRole runs with a role that the controller makes, if it may, and otherwise with the user's.
func (a *account) withRole(b Bootstrap, owner, users string, purpose cloud.RolePurpose, run func(arn string)) {
	arn, err := a.provider.RoleARN(a.Context(), users)
	if b.has(settings.ManageIAMRoles) {
		owner := cloud.RoleOwner{Name: owner, UID: "1"}
		arn, err = a.provider.EnsureRole(a.Context(), owner, purpose)
		defer func() { a.must(a.provider.DeleteRole(a.Context(), owner)) }()
	}
	a.must(err)
	run(arn)
}

func (a *account) runNodeGroup(b Bootstrap) {
	ctx, p := a.Context(), a.provider
	pool := object[*v1alpha1.ManagedMachinePool]("ManagedMachinePool", "instanceTypes: [m5.large], kubelet: {maxPods: 20}")
	owner, config := pool.Ref().String(), cloud.NodeGroupConfig{Max: 3, Desired: 1, Update: v1alpha1.UpdateConfig{MaxUnavailable: 1}}
	a.withRole(b, owner, awssim.NodeRole, cloud.NodeRole, func(role string) {
		a.do(p.NodeGroup(ctx, pool.Name, owner))
		newer := a.resolveTwice(pool, func(from cloud.PoolResources) { a.must(p.CreateNodeGroup(ctx, pool, from, role, config)) })
		group, err := p.NodeGroup(ctx, pool.Name, owner)
		a.must(err)
		a.steerGroup(group.AutoScalingGroup)
		a.must(p.TagEKS(ctx, group.ARN, retagging))
		config.Repair = true
		a.do(p.ConfigureNodeGroup(ctx, group, config))
		update, err := p.UpgradeNodeGroup(ctx, pool.Name, cloud.NodeGroupVersion{Template: newer.Template})
		a.must(err)
		a.do(p.NodeGroupUpdate(ctx, pool.Name, update))
		a.must(p.DeleteNodeGroup(ctx, pool.Name))
		a.must(p.ReleasePool(ctx, pool))
	})
}

func (a *account) runFargate(b Bootstrap) {
	ctx, p := a.Context(), a.provider
	profile := object[*v1alpha1.FargateProfile]("FargateProfile", "selectors: [{namespace: jobs}]")
	const owner = "FargateProfile/web"
	a.withRole(b, owner, awssim.FargateRole, cloud.FargateRole, func(role string) {
		subnets, err := p.PrivateSubnets(ctx, nil)
		a.must(err)
		a.do(p.FargateProfile(ctx, profile.Name, owner))
		a.must(p.CreateFargateProfile(ctx, profile, role, subnets))
		made, err := p.FargateProfile(ctx, profile.Name, owner)
		a.must(err)
		a.must(p.TagEKS(ctx, made.ARN, retagging))
		a.must(p.DeleteFargateProfile(ctx, profile.Name))
	})
}
