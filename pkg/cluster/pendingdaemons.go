package cluster

import "github.com/samber/lo"

// PendingDaemonsByNode groups the PendingDaemons by the name of the node that each was created for.
func (s *Snapshot) PendingDaemonsByNode() map[string][]*Pod {
	return lo.GroupBy(s.PendingDaemons, func(pod *Pod) string { return pod.TargetNode })
}
