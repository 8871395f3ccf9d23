package campaign

import (
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

// happening is a fault or a user's action that took effect, or a promise that was put to the test.
type happening string

// The simulator's faults are happenings too.
const (
	writeFailed    happening = "an API write fails"
	readFailed     happening = "an API read fails"
	replyLost      happening = "an API write loses its reply"
	writeConflicts happening = "an API write conflicts"
	cacheLags      happening = "an event comes late"
	callSlow       happening = "a call is slow"
	callsOverlap   happening = "a call is made while another is under way"
	restarted      happening = "the controller is killed"

	rescaled           happening = "a workload is scaled"
	provisionerEdited  happening = "a Provisioner is edited"
	provisionerDeleted happening = "a Provisioner is deleted"
	poolEdited         happening = "a pool is edited"
	poolDeleted        happening = "a pool is deleted"
	nodeDeleted        happening = "a Machine or Node is deleted"
	forcedAway         happening = "a Machine's finalizer is removed"
	evictionRefused    happening = "a PodDisruptionBudget refuses an eviction"
	groupUpgraded      happening = "EKS replaces a node group's nodes"

	provisionerRenamed happening = "a Provisioner is renamed"
	rolledOut          happening = "a Deployment is rolled out"
	workloadDeleted    happening = "a workload is deleted"
	neverReady         happening = "a pod never gets Ready"
	jobEnded           happening = "a Job's pod succeeds"
	trapSprung         happening = "a fault or a user meets the start of a drain"

	consolidated happening = "a node is drained to save money"
	podReleased  happening = "a pod is released from its ReplicaSet"
	podRestored  happening = "a released pod is given back"
	steered      happening = "a node is tainted to steer a successor"
	outOfService happening = "a node is put out of service"
)

// everything is what a long campaign must have met, or it would prove less than it claims.
var everything = append([]happening{
	happening(fault.Throttle), happening(fault.ThrottleInReply), happening(fault.FailCall), happening(fault.LoseReply),
	happening(fault.LateVisibility), happening(fault.NoCapacity), happening(fault.Quota), happening(fault.SubnetFull),
	happening(fault.ZoneOutage), happening(fault.NeverRegisters), happening(fault.NeverReady), happening(fault.LessMemory),
	happening(fault.SpotInterruption), happening(fault.Terminate), happening(fault.Stop), happening(fault.Maintenance),
	happening(fault.Unhealthy), happening(fault.NewImage), happening(fault.FailCreate), happening(fault.FailUpdate), happening(fault.FailDelete),
	happening(fault.DiesAtLaunch),
	writeFailed, readFailed, replyLost, writeConflicts, cacheLags, callSlow, callsOverlap, restarted,
	rescaled, provisionerEdited, provisionerDeleted, poolEdited, poolDeleted, nodeDeleted, forcedAway, evictionRefused, groupUpgraded,
	provisionerRenamed, rolledOut, workloadDeleted, neverReady, jobEnded, trapSprung,
	consolidated, podReleased, podRestored, steered, outOfService,
	oneMachineEach, othersUntouched, limitsHold, poolBounds, nodeBudgets, podBudgets, protection, gracePeriods, volumesDetach, targetsDrain, podsFit,
	staysUp, jobsFinish, staysSpread, aQuarterAtMost, noneLeftReleased, launchesBounded, othersRun, settles,
}, lo.Map(neighbours, func(n *neighbour, _ int) happening { return n.name })...)

func (w *world) count(what happening) { w.happened[what]++ }

// tally sums up several seeds.
type tally map[happening]struct{ times, seeds int }

func (t tally) add(w *world) {
	for kind, times := range w.sim.Strikes() {
		w.happened[happening(kind)] += times
	}
	for what, times := range w.happened {
		sum := t[what]
		sum.times, sum.seeds = sum.times+times, sum.seeds+min(times, 1)
		t[what] = sum
	}
}

func (t tally) String() string {
	var table strings.Builder
	fmt.Fprintf(&table, "\n%8s %6s\n", "times", "seeds")
	for _, what := range everything {
		fmt.Fprintf(&table, "%8d %6d  %s\n", t[what].times, t[what].seeds, what)
	}
	return table.String()
}
