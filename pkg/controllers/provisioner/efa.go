package provisioner

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/owned"
)

// setEFAReady says whether the security groups let EFA traffic through, if the Provisioner's nodes have EFAs. Launches go on either
// way, since a pod that uses EFA on one node alone needs no rule.
func (c *controller) setEFAReady(p *v1alpha1.Provisioner, nodes []*cluster.Node) {
	used := slices.ContainsFunc(p.Spec.Provider.NetworkInterfaces, v1alpha1.NetworkInterface.IsEFA) ||
		slices.ContainsFunc(nodes, func(node *cluster.Node) bool { return node.Machine.Spec.EFA })
	if !used || len(p.Status.SecurityGroups) == 0 {
		meta.RemoveStatusCondition(&p.Status.Conditions, v1alpha1.ConditionEFAReady)
		return
	}
	condition := owned.True("Ready", "")
	if p.Status.BlocksEFA {
		condition = owned.False("SecurityGroupBlocksEFA", "EFA needs a security group that allows all traffic to and from itself, "+
			"and none of these does: "+strings.Join(p.Status.SecurityGroups, ", "))
	}
	owned.Set(&p.Status.Conditions, v1alpha1.ConditionEFAReady, condition, p.Generation, c.Clock.Now())
}

// warnOfBlockedEFA records an event when the condition has just become false.
func (c *controller) warnOfBlockedEFA(before, after *v1alpha1.Provisioner) {
	blocked := func(p *v1alpha1.Provisioner) bool {
		return meta.IsStatusConditionFalse(p.Status.Conditions, v1alpha1.ConditionEFAReady)
	}
	if blocked(after) && !blocked(before) {
		condition := meta.FindStatusCondition(after.Status.Conditions, v1alpha1.ConditionEFAReady)
		c.Events.Event(after, corev1.EventTypeWarning, condition.Reason, condition.Message)
	}
}
