package disruption

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/budgets"
	"github.com/fleetwright/fleetwright/pkg/internal/schedule"
)

// sourceState is what disruption knows of one NodeSource: its active budgets, and counts of its nodes.
type sourceState struct {
	*cluster.NodeSource
	// desired is nil when the source's nodes are not checked for drift here, as for a pool.
	desired *desiredSpec
	budgets budgets.Active
	daemons waitingDaemons
	// balance is of the nodes in service, and zero unless its consolidation is Balanced.
	balance balance

	// size counts the nodes in service. Each of them is in at most one of the next three counts.
	size, chosen, leaving, unhealthy int
	// draining counts the leaving nodes whose drain has not stalled.
	draining int
	// failing counts the nodes that are unhealthy or under repair, and repairing those whose repair has not stalled.
	failing, repairing int
	// excess counts a fixed source's nodes above its replicas, and scalingDown those of them that are chosen to go for that.
	excess, scalingDown int
	// starting counts the Machines that have not opened yet.
	starting int
	// pods counts the pods on its nodes, and arriving the pending ones that have a place there.
	pods, arriving int
	// needsItsRoom is true while its demand grows fast, and it has little more free room than that calls for.
	needsItsRoom bool
	// lastLaunch is when it last created a Machine for pending pods.
	lastLaunch time.Time
	// beyondBudget is how many extra nodes mergeSeveral may choose, to drain them one after another.
	beyondBudget int
	// rolling is true while one of its nodes is being replaced for drift or age.
	rolling bool
	// proven is true when a node with today's settings runs a Ready pod, and outdated when a node has other settings.
	proven, outdated bool
	// unready is the oldest pod that its roll has moved to an up-to-date node, and that is not Ready yet.
	unready *cluster.Pod
}

// sourceStates holds each NodeSource's state by name.
type sourceStates map[string]*sourceState

// newSourceStates counts each source's nodes and works out its budgets. It also returns when time alone changes any of that.
func newSourceStates(snapshot *cluster.Snapshot) (all sourceStates, next time.Time) {
	all = sourceStates{}
	daemons := snapshot.PendingDaemonsByNode()
	for _, source := range snapshot.NodeSources {
		all[source.Name] = &sourceState{
			NodeSource: source, daemons: daemons, excess: excessOf(snapshot, source), lastLaunch: snapshot.LastLaunch[source.Name],
		}
	}
	for node := range snapshot.Machines() {
		if all[node.Source] == nil && node.OwnsInstance() && node.Machine.Status.Retirement != nil {
			all[node.Source] = missingProvisioner(node.Source)
		}
	}
	for node := range snapshot.Machines() {
		if s := all[node.Source]; s != nil {
			s.count(node, snapshot.Now)
		}
		if stall := StallOf(node); stall.From.After(snapshot.Now) {
			next = schedule.Sooner(next, stall.From)
		}
	}
	for _, s := range all {
		s.budgets = budgets.OfSource(s.NodeSource).At(s.size, snapshot.Now)
		if s.size == 0 {
			continue
		}
		s.needsItsRoom = needsItsRoom(s.Name, snapshot.Growth[s.Name], snapshot.FreeRoom)
		next = schedule.Sooner(next, snapshot.NextExpiry)
		next = schedule.Sooner(next, s.budgets.Until)
		if s.OwnsInstances && s.OfferingSet != nil && !s.Deleted {
			s.desired = newDesiredSpec(s.NodeSource)
		}
	}
	for node := range snapshot.Machines() {
		all.noteSuccessors(node)
	}
	return all, next
}

func needsItsRoom(source string, growth cluster.Growth, freeRoom func(source string, mix catalog.Resources) float64) bool {
	room := growth.Room()
	return room.MilliCPU > 0 && growth.Span <= slowGrowth && freeRoom(source, room) < growthMargin
}

// missingProvisioner stands in for a Provisioner that does not exist, so that its retired nodes are still replaced within
// the default budget.
func missingProvisioner(name string) *sourceState {
	return &sourceState{NodeSource: &cluster.NodeSource{
		Name: name, Provisioner: &v1alpha1.Provisioner{}, OwnsInstances: true,
		Disruption: v1alpha1.Disruption{Consolidation: v1alpha1.ConsolidateNever, Budgets: []v1alpha1.Budget{{Nodes: "10%"}}},
	}}
}

// noteSuccessors records the unready pods that a roll has moved to a node. It skips a node that has drifted since, so that
// a corrected image lets the roll go on.
func (all sourceStates) noteSuccessors(node *cluster.Node) {
	unready := UnreadySuccessors(node)
	if len(unready) == 0 || node.Phase == cluster.Leaving {
		return
	}
	if own := all[node.Source]; own != nil && own.hasDrifted(node) {
		return
	}
	from := all[node.Machine.Status.Successors.From]
	for _, pod := range unready {
		if from != nil && (from.unready == nil || pod.Created.Before(from.unready.Created)) {
			from.unready = pod
		}
	}
}

// inService is false for new nodes, so that replacements do not widen a percentage budget, and failed launches
// do not use one up.
func inService(node *cluster.Node) bool {
	switch node.Phase {
	case cluster.Booting, cluster.Held:
		return false
	case cluster.Leaving, cluster.Closed:
		return node.Object != nil && node.Machine.Is(v1alpha1.ConditionInitialized)
	default:
		return true
	}
}

func (s *sourceState) count(node *cluster.Node, now time.Time) {
	s.lastLaunch = lo.Latest(s.lastLaunch, node.LaunchedForPods())
	if node.Unopened() {
		s.starting++
	}
	if !inService(node) {
		return
	}
	s.size++
	s.balance.add(s.NodeSource, node)
	s.pods += len(node.Pods)
	switch {
	case node.Phase == cluster.Leaving:
		s.leaving++
	case node.Phase == cluster.Chosen:
		s.chosen++
	case failureOf(node) != nil:
		s.unhealthy++
		s.failing++
	}
	reason := lo.FromPtr(node.Machine.Status.Disruption).Reason
	if reason == v1alpha1.ReasonUnhealthy {
		s.failing++
	}
	if reason == v1alpha1.ReasonScaledDown && node.Phase == cluster.Chosen {
		s.scalingDown++
	}
	if StallOf(node).Begun(now) {
		return
	}
	if node.Phase == cluster.Leaving {
		s.draining++
	}
	s.countReason(reason)
}

func (s *sourceState) countChosen(reason v1alpha1.DisruptionReason) {
	s.chosen++
	s.countReason(reason)
}

func (s *sourceState) countReason(reason v1alpha1.DisruptionReason) {
	if reason == v1alpha1.ReasonUnhealthy {
		s.repairing++
	}
	s.rolling = s.rolling || reason.IsRoll()
}

// compareSettings notes whether a node shows that the source's settings have changed, or that they work.
func (s *sourceState) compareSettings(node *cluster.Node) {
	if s.desired == nil || (!inService(node) && node.Phase != cluster.Held) {
		return
	}
	if _, drifted := s.desired.drift(node); drifted {
		s.outdated = true
		return
	}
	serves := func(pod *cluster.Pod) bool { return pod.Ready && !pod.BelongsToNode() }
	s.proven = s.proven || (failureOf(node) == nil && slices.ContainsFunc(node.Pods, serves))
}

// untried reports whether the settings have changed, and no node has shown that they work.
func (s *sourceState) untried() bool { return s.outdated && !s.proven }

// growing reports whether so many pods are arriving that kube-scheduler would give them the room that a consolidation
// counts on, and evicted pods would queue behind them.
func (s *sourceState) growing() bool {
	return s.arriving >= max(scaleUpPods, s.pods*scaleUpPercent/100)
}

// mayChoose is how many more nodes may be chosen for a reason.
func (s *sourceState) mayChoose(reason v1alpha1.DisruptionReason) int {
	return min(s.mayDrain(reason)-s.chosen+s.beyondBudget, s.aboveMinimum())
}

// mayDrain is how many more nodes may begin to drain for a reason. Unhealthy nodes count against the reasons that evict
// pods from healthy ones.
func (s *sourceState) mayDrain(reason v1alpha1.DisruptionReason) int {
	if reason == v1alpha1.ReasonScaledDown {
		return math.MaxInt32
	}
	allowed := s.budgets.Strictest(reason).Nodes - s.draining
	if reason == v1alpha1.ReasonEmpty || reason == v1alpha1.ReasonUnhealthy {
		return allowed
	}
	return allowed - s.unhealthy
}

// exhausted names the budget that has no room.
func (s *sourceState) exhausted(reason v1alpha1.DisruptionReason) *blocker {
	if s.aboveMinimum() <= 0 {
		return s.atMinimum(Budget)
	}
	strictest := s.budgets.Strictest(reason)
	return blocked(Budget, "%s of %s lets no more nodes go for the reason %s%s", strictest.Name, s.Name, reason, strictest.Note)
}

// halt returns a blocker while a working replacement may not be had, so that no node with pods should be given up.
func (s *sourceState) halt() *blocker {
	switch {
	case s.NotReady != "" && !s.Deleted:
		return blocked(Halted, "%s cannot launch nodes: %s", s.Name, s.NotReady)
	case s.untried() && s.rolling:
		return blocked(Halted, "no node with the new settings of %s has run a Ready pod yet", s.Name)
	}
	return nil
}

// unreadySuccessor keeps a roll from going on before the pods that it has moved are Ready.
func (s *sourceState) unreadySuccessor(now time.Time) *blocker {
	if s.unready == nil {
		return nil
	}
	pod := fmt.Sprintf("pod %s, which it moved to %s,", s.unready.Key(), s.unready.NodeName)
	if until := s.unready.Created.Add(podStartupTimeout(s.unready)); until.After(now) {
		return &blocker{code: Waiting, message: "the roll waits until " + pod + " is Ready", until: until}
	}
	return blocked(Halted, "the roll has halted: %s has not become Ready", pod)
}

// policyBlocker returns the setting that keeps the source's nodes from going to save money.
func (s *sourceState) policyBlocker(reason v1alpha1.DisruptionReason) *blocker {
	switch policy, byPool := s.Disruption.Consolidation, s.poolBlocker(); {
	case byPool != nil:
		return byPool
	case s.IsFixed():
		return blocked(Policy, "%s has a fixed number of nodes", s.Name)
	case policy == v1alpha1.ConsolidateNever, policy == v1alpha1.ConsolidateWhenEmpty && reason != v1alpha1.ReasonEmpty:
		return blocked(Policy, "%s has consolidation: %s", s.Name, policy)
	case s.Disruption.ConsolidateAfter == v1alpha1.Never:
		return blocked(Policy, "%s has consolidateAfter: Never", s.Name)
	}
	return nil
}

// podStartupTimeout is how long a pod that is not Ready counts as starting.
func podStartupTimeout(pod *cluster.Pod) time.Duration {
	const onLinux = 5 * time.Minute
	if pod.Shape.AsksForWindows() {
		return onLinux + v1alpha1.WindowsStartDelay
	}
	return onLinux
}

// UnreadySuccessors returns the pods that a roll has moved to a node, and that have yet to be Ready.
func UnreadySuccessors(node *cluster.Node) []*cluster.Pod {
	record := node.Machine.Status.Successors
	if record == nil || len(record.Unready) == 0 {
		return nil
	}
	return lo.Filter(node.Pods, func(pod *cluster.Pod, _ int) bool {
		return !pod.Ready && pod.Moves() && slices.Contains(record.Unready, pod.Key())
	})
}
