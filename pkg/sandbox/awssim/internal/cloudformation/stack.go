package cloudformation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

// The statuses of stacks and of their resources.
const (
	creating              = "CREATE_IN_PROGRESS"
	created               = "CREATE_COMPLETE"
	rollingBack           = "ROLLBACK_IN_PROGRESS"
	updating              = "UPDATE_IN_PROGRESS"
	updateCleanup         = "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS"
	updated               = "UPDATE_COMPLETE"
	updateRollingBack     = "UPDATE_ROLLBACK_IN_PROGRESS"
	updateRollbackCleanup = "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS"
	updateRolledBack      = "UPDATE_ROLLBACK_COMPLETE"
	updateRollbackFailed  = "UPDATE_ROLLBACK_FAILED"
	deleting              = "DELETE_IN_PROGRESS"
	deleted               = "DELETE_COMPLETE"
	deleteFailed          = "DELETE_FAILED"
)

// phase is what a stack does in a passing status, and where it goes from there.
type phase struct {
	// removes is false for a phase that creates and updates.
	removes          bool
	success, failure string
}

// A clean-up that fails leaves its resources behind, and still ends well.
var phases = map[string]phase{
	creating:              {false, created, rollingBack},
	rollingBack:           {true, "ROLLBACK_COMPLETE", "ROLLBACK_FAILED"},
	updating:              {false, updateCleanup, updateRollingBack},
	updateCleanup:         {true, updated, updated},
	updateRollingBack:     {false, updateRollbackCleanup, updateRollbackFailed},
	updateRollbackCleanup: {true, updateRolledBack, updateRolledBack},
	deleting:              {true, deleted, deleteFailed},
}

type stack struct {
	*Service
	id, name, status, reason string
	createdAt                time.Time
	// host is where the stack's creator reached the simulator, for the URLs of queues.
	host string

	// target is the definition in force, and former the last one that was reached.
	target, former *definition
	resources      map[string]*resource
	// leaving holds the resources to delete.
	leaving []*resource
	outputs []output
	// events is newest first.
	events []event
	// round counts the phases, so that what belongs to an earlier one can tell.
	round int
}

type event struct {
	StackID, StackName, EventID, LogicalResourceID, PhysicalResourceID, ResourceType string
	ResourceStatus, ResourceStatusReason                                             string
	Timestamp                                                                        time.Time
}

func (s *stack) announce(e event) event {
	e.StackID, e.StackName = s.id, s.name
	e.EventID, e.Timestamp = s.world.UUID(), s.world.Now
	s.events = slices.Insert(s.events, 0, e)
	return e
}

// enter moves the stack to a status. A passing one takes a step after each transition.
func (s *stack) enter(status, reason string) {
	s.status, s.reason = status, reason
	s.round++
	s.announce(event{
		LogicalResourceID: s.name, PhysicalResourceID: s.id, ResourceType: "AWS::CloudFormation::Stack",
		ResourceStatus: status, ResourceStatusReason: reason,
	})
	switch status {
	case rollingBack, deleting:
		s.retire(func(string) bool { return true })
	case updateCleanup, updateRollbackCleanup:
		s.retire(func(id string) bool { return !lo.HasKey(s.target.needs, id) })
	case updateRollingBack:
		s.target = s.former
	case created, updated, updateRolledBack:
		s.former, s.leaving = s.target, nil
	}
	if lo.HasKey(phases, status) {
		s.schedule(s.round)
	}
}

func (s *stack) retire(goes func(id string) bool) {
	for _, r := range core.Sorted(s.resources) {
		if goes(r.logicalID) {
			s.leaving = append(s.leaving, r)
			delete(s.resources, r.logicalID)
		}
	}
}

func (s *stack) schedule(round int) {
	s.world.Soon(func() {
		if s.round == round {
			s.step()
		}
		if s.round == round {
			s.schedule(round)
		}
	})
}

func (s *stack) step() {
	p := phases[s.status]
	step, verb := s.stepApplying, "update"
	if p.removes {
		step, verb = s.stepRemoval, "delete"
	} else if s.status == creating {
		verb = "create"
	}
	busy, failed := step()
	if busy {
		return
	}
	reason := ""
	if len(failed) > 0 {
		reason = fmt.Sprintf("The following resource(s) failed to %s: [%s].", verb, strings.Join(failed, ", "))
	} else if !p.removes {
		var err error
		if s.outputs, err = s.evaluateOutputs(); err != nil {
			reason = "Template error: " + err.Error()
		}
	}
	switch {
	case reason == "":
		s.enter(p.success, "")
	case s.status == creating || s.status == updating:
		s.enter(p.failure, reason+" Rollback requested by user.")
	default:
		s.enter(p.failure, reason)
	}
}

// stepApplying finishes what is under way, and starts each resource whose needs are met. A failure stops it.
func (s *stack) stepApplying() (busy bool, failed []string) {
	for _, r := range core.Sorted(s.resources) {
		if r.round == s.round && !r.finish() {
			failed = append(failed, r.logicalID)
		}
	}
	if len(failed) > 0 {
		return false, failed
	}
	done := func(id string) bool {
		return s.resources[id] != nil && s.resources[id].round == s.round && !s.resources[id].working
	}
	for _, id := range slices.Sorted(maps.Keys(s.target.needs)) {
		if started := s.resources[id] != nil && s.resources[id].round == s.round; !started && lo.EveryBy(s.target.needs[id], done) {
			s.startApplying(id)
		}
	}
	return !lo.EveryBy(lo.Keys(s.target.needs), done), nil
}

// stepRemoval deletes each resource that no other one still needs, and goes on past those that fail.
func (s *stack) stepRemoval() (busy bool, failed []string) {
	s.leaving = slices.DeleteFunc(s.leaving, func(r *resource) bool { return r.round == s.round && r.finish() && !r.working })
	for _, r := range s.leaving {
		needed := slices.ContainsFunc(s.leaving, func(other *resource) bool { return slices.Contains(other.needs, r.logicalID) })
		if r.round != s.round && !needed {
			r.startRemoval()
		}
		if r.round == s.round && !r.working {
			failed = append(failed, r.logicalID)
		}
		busy = busy || r.round == s.round && r.working
	}
	return busy, failed
}
