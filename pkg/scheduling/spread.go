package scheduling

import "github.com/fleetwright/fleetwright/pkg/cluster"

// SpreadChecker answers questions about the spread that plans give workloads: two nodes in two zones, soft zone spreads, and at
// most a third of the replicas on a node under a soft host rule. It is not safe for concurrent use.
type SpreadChecker struct {
	snapshot *cluster.Snapshot
	// planner is nil until the first question, and last is the job for the pod of the last one.
	planner *Planner
	last    *problem
	depends map[ownedShape]bool
}

type ownedShape struct {
	shape *cluster.Shape
	owner cluster.Owner
}

// NewSpreadChecker does no work until it is asked something. Pods count where they are, on nodes that are going too.
func NewSpreadChecker(snapshot *cluster.Snapshot) *SpreadChecker {
	return &SpreadChecker{snapshot: snapshot, depends: map[ownedShape]bool{}}
}

// Breaks reports whether a running pod's successor, by landing on a node, would leave its workload less spread than
// it is and than plans would. It is quickest when asked about one pod after another.
func (s *SpreadChecker) Breaks(pod *cluster.Pod, node *cluster.Node) bool {
	j := s.jobFor(pod)
	if len(j.groups) == 0 || !j.groups[0].paidFor().has(resilient) {
		return false
	}
	defer j.state.Rollback(j.state.Checkpoint())
	if h := j.state.Node(pod.NodeName); h != nil {
		j.state.Uncount(pod, h)
	}
	c := j.changes(map[*cluster.Pod]location{pod: {node: node}})[pod.Workload()]
	return c.after.exceeds(c.before)
}

// DependsOn reports whether it matters to a workload's spread, or to a preference that is paid for, which node a
// pending pod gets.
func (s *SpreadChecker) DependsOn(pod *cluster.Pod) bool {
	key := ownedShape{pod.Shape, pod.Owner}
	if _, known := s.depends[key]; !known {
		groups := s.jobFor(pod).groups
		s.depends[key] = len(groups) > 0 && groups[0].paidFor() != 0
	}
	return s.depends[key]
}

func (s *SpreadChecker) jobFor(pod *cluster.Pod) *problem {
	if s.planner == nil {
		s.planner = newPlannerOfAllNodes(s.snapshot)
	}
	if s.last == nil || s.last.lifted != pod {
		s.last = &problem{Planner: s.planner, lifted: pod}
		s.last.admit([]podRequest{{Pod: pod}})
	}
	return s.last
}
