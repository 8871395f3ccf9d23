package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

func newNodeGroup(env *harness.Env, fields, provider string) *testPool {
	return newPool(env, v1alpha1.KindManagedMachinePool,
		fmt.Sprintf("{instanceTypes: [m5.large], replicas: 1, provider: {role: %s, %s}, %s}", awssim.NodeRole, provider, fields))
}

func TestNodeGroupUpgradesItsRelease(t *testing.T) {
	p := newNodeGroup(harness.Shared(t),
		"releaseVersion: 1.34.0-20260101, diskSize: 40, taints: [{key: a, value: b, effect: PreferNoSchedule}]", "tags: {a: b}")
	p.awaitSettled(1)
	old := p.Instances()[0]
	if old.VolumeGiB["/dev/xvda"] != 40 || len(p.object().PoolStatus().Subnets) != 6 {
		t.Errorf("it has the disks %v and the subnets %v", old.VolumeGiB, p.object().PoolStatus().Subnets)
	}
	p.Create(harness.Deployment("web", 1, "100m", "100Mi"))
	p.AwaitRunning(1)
	p.edit(`spec: {releaseVersion: 1.34.1-20260201, labels: {tier: new}, ` +
		`taints: [{key: a, value: c, effect: PreferNoSchedule}], provider: {tags: {a: null, c: d}}}`)
	p.awaitEnded(old.ID)
	p.awaitSettled(1)
	p.AwaitRunning(1)
	group := p.nodeGroup()
	if group.Release != "1.34.1-20260201" || group.Taints[0].Value != "c" ||
		p.Nodes()[0].Labels["tier"] != "new" || group.Tags["c"] != "d" || lo.HasKey(group.Tags, "a") {
		t.Errorf("the node group is %+v", group)
	}
	for _, call := range controllerCalls(p.Env, "eks:UpdateNodegroup", "") {
		if call.ErrorCode == "ResourceInUseException" {
			t.Errorf("updates overlapped: %+v", call)
		}
	}
}

func TestNodeGroupWithOwnImageUpgrades(t *testing.T) {
	p := newNodeGroup(harness.Shared(t), "", "amiSelectorTerms: [{alias: al2023@v20260101}]")
	p.awaitSettled(1)
	old := p.Instances()[0]
	p.edit("spec: {provider: {amiSelectorTerms: [{name: " + awssim.CustomImage + "-x86_64}]}}")
	p.awaitEnded(old.ID)
	p.awaitSettled(1)
	if got := p.Instances()[0]; got.ImageID == old.ImageID || p.nodeGroup().Template.Version != 2 {
		t.Errorf("it runs %s, from %+v", got.ImageID, p.nodeGroup().Template)
	}
}

func TestNodeGroupFollowsTheClustersUpgrade(t *testing.T) {
	env := harness.Own(t, harness.Options{})
	p := newNodeGroup(env, `version: "1.34"`, "")
	p.awaitSettled(1)
	p.edit(`spec: {version: "1.35"}`)
	p.awaitReason("Refused")
	lo.Must(eks.NewFromConfig(outsideConfig(env)).UpdateClusterVersion(t.Context(), &eks.UpdateClusterVersionInput{
		Name: new(awssim.ClusterName), Version: new("1.35"),
	}))
	p.awaitSettled(1)
	version := p.Instances()[0].KubernetesVersion
	if version != "1.35" || p.object().(*v1alpha1.ManagedMachinePool).Status.Version != "1.35" {
		t.Errorf("the node runs %s", version)
	}
}

func TestFailedNodeGroupCanBeCorrected(t *testing.T) {
	env := harness.Shared(t)
	lo.Must(env.AWS.Inject(fault.Fault{Kind: fault.FailCreate, Scope: fault.Scope{Resource: env.Name}, Count: 1}))
	p := newNodeGroup(env, "", `userData: "#!/bin/sh\nexit 1"`)
	p.awaitReason("CreateFailed")
	p.edit(`spec: {provider: {userData: "#!/bin/sh\necho second"}}`)
	p.awaitSettled(1)
	if !strings.Contains(p.Instances()[0].UserData, "echo second") {
		t.Error("the node has the old user data")
	}
}

func TestFailedUpdateCanBeCorrected(t *testing.T) {
	p := newNodeGroup(harness.Shared(t), "", "")
	p.awaitSettled(1)
	p.inject(fault.Fault{Kind: fault.FailUpdate, Count: 1})
	p.edit(`spec: {provider: {userData: "#!/bin/sh\nexit 1"}}`)
	p.awaitReason("UpdateFailed")
	p.Consistently(3*time.Second, "the update is not repeated", func() error {
		return harness.Count("instances ever", len(p.Launched()), 1)
	})
	p.inject(fault.Fault{Kind: fault.Degraded})
	p.awaitReason("Degraded")
	p.edit(`spec: {provider: {userData: "#!/bin/sh\necho second"}}`)
	p.Eventually("the degraded group takes the correction", func() error {
		if group := p.nodeGroup(); group.State != cloud.Degraded || group.Template.Version != 3 {
			return fmt.Errorf("it is %s, at %+v", group.State, group.Template)
		}
		return nil
	})
}

func TestNodeGroupOutlivesAFailedDeletion(t *testing.T) {
	p := newNodeGroup(harness.Shared(t), "", "")
	p.awaitSettled(1)
	p.inject(fault.Fault{Kind: fault.FailDelete, Count: 1})
	pool := p.object()
	p.Delete(pool)
	p.awaitReason("DeleteFailed")
	awaitDeleted(p.Env, p.Name, pool)
	if group := lo.Must(p.outside.NodeGroup(t.Context(), p.Name, pool.Ref().String())); group != nil {
		t.Errorf("the node group is still %s", group.State)
	}
}
