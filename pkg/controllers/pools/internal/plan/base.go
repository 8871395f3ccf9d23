package plan

import (
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

func isOnDemand(node *cluster.Node) bool {
	return node.Machine.Status.CapacityType == v1alpha1.OnDemand
}

// launchMix is the mix that a group is given. A group counts an on-demand instance until it has ended, and so would
// launch spot in its place. The base is therefore raised by each one that is on its way out.
func (v View) launchMix(mix *v1alpha1.SpotMix, largest int32) *v1alpha1.SpotMix {
	if mix == nil || mix.OnDemandBase+mix.OnDemandPercent == 0 || !v.ControlsScaleIn() {
		return mix
	}
	members := v.members()
	succeeded := predecessors(v.staying())
	due := v.ToReplace()
	going := lo.CountBy(v.Nodes, func(node *cluster.Node) bool {
		member, inGroup := members[instanceOf(node)]
		return inGroup && !member.Leaving && isOnDemand(node) && (isLeaving(node) || (succeeded[node.Machine.Name] && due[member.ID]))
	})
	raised := *mix
	raised.OnDemandBase = max(min(mix.OnDemandBase+int32(going), largest), mix.OnDemandBase)
	return &raised
}

// keepsBaseWithout reports whether a roll leaves the on-demand base whole, or at least no smaller than it is.
func (s *scaler) keepsBaseWithout(old, successor *cluster.Node) bool {
	if !isOnDemand(old) || isOnDemand(successor) {
		return true
	}
	// An on-demand successor that has yet to replace a node does not count.
	others := lo.CountBy(lo.Without(s.kept, s.surging()...), func(node *cluster.Node) bool {
		return node != old && isOnDemand(node) && isInitialized(node)
	})
	return others >= int(v1alpha1.OnDemandBase(s.Pool))
}

// surplus picks the Machines above the desired size, in order, and skips those that the on-demand base needs.
func (s *scaler) surplus(counted []*cluster.Node) []*cluster.Node {
	spare := lo.CountBy(counted, isOnDemand) - int(min(v1alpha1.OnDemandBase(s.Pool), s.Desired))
	var picked []*cluster.Node
	for _, node := range counted {
		if len(counted)-len(picked) <= int(s.Desired) {
			break
		}
		if isOnDemand(node) {
			if spare <= 0 {
				continue
			}
			spare--
		}
		picked = append(picked, node)
	}
	return picked
}
