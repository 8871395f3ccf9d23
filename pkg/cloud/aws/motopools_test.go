package aws_test

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws"
)

// moto keeps no Context, and has no updates of a node group's version.
func groupOnMoto(t *testing.T, p *aws.Provider, provider v1alpha1.Provider) {
	ctx := t.Context()
	pool := &v1alpha1.MachinePool{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	pool.Spec.InstanceTypes, pool.Spec.Provider = []string{"m5.large", "m5a.large"}, provider
	// moto does not take a disk's size from the image.
	pool.Spec.Provider.BlockDeviceMappings = []v1alpha1.BlockDeviceMapping{
		{DeviceName: "/dev/sda1", EBS: v1alpha1.EBS{VolumeSize: new(resource.MustParse("20Gi"))}},
	}
	name, owner := p.GroupName(pool.Name), pool.Ref().String()
	for _, c := range []struct {
		userData string
		version  int64
	}{{"", 1}, {"", 1}, {"#!/bin/sh", 2}, {"", 1}} {
		pool.Spec.Provider.UserData = c.userData
		if got := lo.Must(p.ResolvePool(ctx, pool, embedded)).Template; got.Version != c.version {
			t.Fatalf("%+v: got %+v", c, got)
		}
	}
	from := lo.Must(p.ResolvePool(ctx, pool, embedded))
	settings := cloud.GroupSettings{
		Max: 3, Subnets: []string{from.Subnets[0].ID}, Template: *from.Template, InstanceTypes: pool.Spec.InstanceTypes, Protected: true,
		Spot: &v1alpha1.SpotMix{OnDemandBase: 1, AllocationStrategy: "capacity-optimized"},
	}
	lo.Must0(p.CreateGroup(ctx, name, owner, settings, 1, map[string]string{"a": "b"}))
	lo.Must0(errors.Join(p.ResizeGroup(ctx, name, 2), p.StopRebalancing(ctx, name),
		p.TagGroup(ctx, name, cloud.TagChange{Set: map[string]string{"c": "d"}, Remove: []string{"a"}})))
	group := lo.Must(p.Group(ctx, name, owner))
	if diff := cmp.Diff(settings, group.GroupSettings); diff != "" || group.Rebalances || group.Tags["c"] != "d" || group.Tags["a"] != "" {
		t.Errorf("%+v\n%s", group, diff)
	}
	if _, err := p.Group(ctx, name, "MachinePool/other"); !errors.Is(err, cloud.ErrNotOwned) {
		t.Errorf("another's group gave %v", err)
	}
	if instances := lo.Must(p.GroupInstances(ctx, name)); len(instances) != 2 || len(group.Members) != 2 {
		t.Fatalf("it has %v, and %v", instances, group.Members)
	}
	lo.Must0(errors.Join(p.Protect(ctx, name, []string{group.Members[0].ID}, false), p.EndMember(ctx, group.Members[0].ID, true)))
	settings.Max = 2
	lo.Must0(p.UpdateGroup(ctx, group, settings))
	if after := lo.Must(p.Group(ctx, name, owner)); after.Desired != 1 || after.Max != 2 || after.Members[0].ID != group.Members[1].ID {
		t.Errorf("got %+v", after)
	}
	lo.Must0(errors.Join(p.DeleteGroup(ctx, name), p.ReleasePool(ctx, pool)))
	if left := lo.Must(p.Group(ctx, name, owner)); left != nil {
		t.Errorf("%+v is left", left)
	}
}

func nodeGroupOnMoto(t *testing.T, p *aws.Provider) {
	ctx := t.Context()
	pool := &v1alpha1.ManagedMachinePool{ObjectMeta: metav1.ObjectMeta{Name: "system"}}
	pool.Spec.InstanceTypes = []string{"m5.large"}
	owner := pool.Ref().String()
	config := cloud.NodeGroupConfig{
		Max: 2, Desired: 1, Labels: map[string]string{"a": "b"}, Taints: []v1alpha1.Taint{{Key: "k", Effect: "NoExecute"}},
	}
	config.Update.MaxUnavailable = 1
	ofRole := cloud.RoleOwner{Name: owner, UID: "1"}
	from, role := lo.Must(p.ResolvePool(ctx, pool, embedded)), lo.Must(p.EnsureRole(ctx, ofRole, cloud.NodeRole))
	lo.Must0(p.CreateNodeGroup(ctx, pool, from, role, config))
	group := lo.Must(p.NodeGroup(ctx, pool.Name, owner))
	if group.RoleARN != role || *group.Template != *from.Template ||
		!cmp.Equal(group.Taints, config.Taints) || group.AutoScalingGroup == "" {
		t.Errorf("got %+v", group)
	}
	config.Labels = map[string]string{"c": "d"}
	lo.Must(p.ConfigureNodeGroup(ctx, group, config))
	if labels := lo.Must(p.NodeGroup(ctx, pool.Name, owner)).Labels; !cmp.Equal(labels, config.Labels) {
		t.Errorf("its labels are %v", labels)
	}
	lo.Must0(errors.Join(p.DeleteNodeGroup(ctx, pool.Name), p.DeleteRole(ctx, ofRole), p.ReleasePool(ctx, pool)))
	if left := lo.Must(p.NodeGroup(ctx, pool.Name, owner)); left != nil {
		t.Errorf("%+v is left", left)
	}
}

func fargateOnMoto(t *testing.T, p *aws.Provider) {
	ctx := t.Context()
	profile := &v1alpha1.FargateProfile{ObjectMeta: metav1.ObjectMeta{Name: "jobs"}}
	profile.Spec.Selectors = []v1alpha1.FargateSelector{{Namespace: "jobs"}}
	owner := cloud.RoleOwner{Name: profile.Owner(), UID: "2"}
	subnets, role := lo.Must(p.PrivateSubnets(ctx, nil)), lo.Must(p.EnsureRole(ctx, owner, cloud.FargateRole))
	if again := lo.Must(p.EnsureRole(ctx, owner, cloud.FargateRole)); again != role {
		t.Errorf("the role %s became %s", role, again)
	}
	lo.Must0(p.CreateFargateProfile(ctx, profile, role, subnets))
	if got := lo.Must(p.FargateProfile(ctx, profile.Name, profile.Owner())); got.RoleARN != role || !cmp.Equal(got.Subnets, subnets) {
		t.Errorf("got %+v", got)
	}
	lo.Must0(errors.Join(p.DeleteFargateProfile(ctx, profile.Name), p.DeleteRole(ctx, owner)))
	if left := lo.Must(p.FargateProfile(ctx, profile.Name, profile.Owner())); left != nil {
		t.Errorf("%+v is left", left)
	}
}
