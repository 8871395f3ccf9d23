package machines_test

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/test/fixtures/account"
)

// nodeGroup returns what EKS has for the pool.
func (r *poolRig) nodeGroup() *types.Nodegroup {
	input := &eks.DescribeNodegroupInput{ClusterName: new(awssim.ClusterName), NodegroupName: new(r.pool.GetName())}
	return lo.Must(eks.NewFromConfig(account.Config(r.sim)).DescribeNodegroup(r.Context(), input)).Nodegroup
}

func TestOnDemandPercentSplitsTheInstancesAboveTheBase(t *testing.T) {
	pool := machinePool(5)
	pool.Spec.Spot = &v1alpha1.SpotMix{OnDemandBase: 1, OnDemandPercent: 50, AllocationStrategy: "price-capacity-optimized"}
	r := newPoolRig(t, pool)
	r.want(5, "UpToDate", "")
	if got := r.onDemand(); got != 3 {
		t.Errorf("%d of 5 nodes are on-demand, want the base of 1 and half of the other 4", got)
	}
	if updates := r.calls("autoscaling:UpdateAutoScalingGroup"); updates != 0 {
		t.Errorf("the group was updated %d times, though its settings did not change", updates)
	}
}

func TestNodeRepairFollowsTheSpecAndReplacesNoNode(t *testing.T) {
	pool := nodeGroupPool(2)
	pool.Spec.NodeRepair = true
	r := newPoolRig(t, pool)
	repairs := func() bool { return lo.FromPtr(lo.FromPtr(r.nodeGroup().NodeRepairConfig).Enabled) }
	if !repairs() {
		t.Fatal("the node group was created without repair")
	}
	r.edit(func(*v1alpha1.PoolSpec) { pool.Spec.NodeRepair = false })
	r.runBooting(2 * time.Minute)
	r.want(2, "UpToDate", "")
	if repairs() {
		t.Error("the node group still repairs its nodes")
	}
}

func TestRemoteAccessIsLimitedToTheSourceSecurityGroups(t *testing.T) {
	groups := []string{"sg-0123456789abcdef0", "sg-0123456789abcdef1"}
	pool := nodeGroupPool(1)
	pool.Spec.RemoteAccess = &v1alpha1.RemoteAccess{SSHKeyName: "admin", SourceSecurityGroups: groups}
	access := lo.FromPtr(newPoolRig(t, pool).nodeGroup().RemoteAccess)
	if key := lo.FromPtr(access.Ec2SshKey); key != "admin" || !slices.Equal(access.SourceSecurityGroups, groups) {
		t.Errorf("the node group admits key %q from %q", key, access.SourceSecurityGroups)
	}
}

func TestMaxUnavailablePercentageSetsHowManyNodesAnUpgradeTakesAtOnce(t *testing.T) {
	for percentage, want := range map[int32]int{25: 1, 50: 2} {
		pool := nodeGroupPool(4)
		pool.Spec.UpdateConfig = v1alpha1.UpdateConfig{MaxUnavailablePercentage: percentage}
		r := newPoolRig(t, pool)
		r.changeTemplate()
		left, most := len(r.first), 0
		r.runBooting(10*time.Minute, func() {
			now := len(lo.Intersect(r.first, r.live()))
			most = max(most, left-now)
			left = now
		})
		r.want(0, "UpToDate", "")
		if most != want {
			t.Errorf("at %d%%, the upgrade ended %d of 4 nodes at once, want %d", percentage, most, want)
		}
	}
}
