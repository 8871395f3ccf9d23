package cloudformation

import (
	"errors"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

// resource is one of a stack's resources.
type resource struct {
	declaration
	// physical is nil until something has been made.
	*physical
	stack     *stack
	logicalID string
	needs     []string
	// applied is empty if the last attempt failed.
	applied settings
	latest  event

	// round is the stack's round in which it was last taken up. It is then working, until err or success.
	round   int
	working bool
	err     error
}

// physical is what a resource is in the account.
type physical struct {
	// id is what Ref gives, and attributes what Fn::GetAtt does. They are nil for a type that is only recorded.
	id         string
	attributes map[string]string
	// madeFrom holds the properties of a type that cannot be updated.
	madeFrom string
	// The functions may each be nil. detach undoes what an update is about to do again.
	detach func()
	remove func() error
	// outcome follows a creation or removal that takes its own time.
	outcome func() (busy bool, err error)
}

func (r *resource) report(status, reason string) {
	r.latest = r.stack.announce(event{
		LogicalResourceID: r.logicalID, PhysicalResourceID: lo.FromPtr(r.physical).id, ResourceType: r.Type,
		ResourceStatus: status, ResourceStatusReason: reason,
	})
}

// begin starts a piece of work, unless a fault aimed at the resource's id or type fails it.
func (r *resource) begin(status string, kind fault.Kind, work func() error) {
	r.round, r.working = r.stack.round, true
	r.report(status, "")
	for _, name := range []string{r.logicalID, r.Type} {
		if f, struck := r.stack.world.Strike(kind, fault.Scope{Resource: name}); struck {
			r.err = errors.New(strings.TrimSpace("The simulator was told to fail this resource. " + f.Code))
			return
		}
	}
	r.err = work()
}

// finish reports the end of the resource's work, if it has come. It returns false if the work failed.
func (r *resource) finish() bool {
	if !r.working {
		return r.err == nil
	}
	if r.err == nil && r.physical != nil && r.outcome != nil {
		var busy bool
		if busy, r.err = r.outcome(); busy {
			return true
		}
	}
	r.working = false
	verb := strings.TrimSuffix(r.latest.ResourceStatus, "IN_PROGRESS")
	if r.err != nil {
		r.report(verb+"FAILED", "Resource handler returned message: "+r.err.Error())
		r.applied = settings{}
		return false
	}
	r.report(verb+"COMPLETE", "")
	return true
}

func (s *stack) startApplying(id string) {
	wanted, err := s.wanted(s.target, id)
	r := s.resources[id]
	// A rollback takes back the resource that the update had replaced.
	at := slices.IndexFunc(s.leaving, func(old *resource) bool { return old.logicalID == id && old.applied == wanted })
	if at >= 0 && r != nil {
		r, s.leaving[at] = s.leaving[at], r
	}
	if r == nil {
		r = &resource{stack: s, logicalID: id}
	}
	before := *r
	s.resources[id] = r
	r.declaration, r.needs = s.target.Resources[id], s.target.needs[id]
	if err == nil && r.applied == wanted && !r.working {
		r.round, r.err = s.round, nil
		return
	}
	r.applied = wanted
	isNew := r.physical == nil
	status, failure := updating, fault.FailUpdate
	if isNew {
		status, failure = creating, fault.FailCreate
	}
	r.begin(status, failure, func() error {
		if err != nil {
			return err
		}
		made, err := s.provide(r)
		if made == nil {
			return err
		}
		if !isNew && made.id != r.id {
			s.leaving = append(s.leaving, &before)
		}
		r.physical = made
		return err
	})
}

func (r *resource) startRemoval() {
	r.begin(deleting, fault.FailDelete, func() error {
		if r.physical == nil {
			return nil
		}
		if r.detach != nil {
			r.detach()
		}
		if r.remove == nil {
			return nil
		}
		return r.remove()
	})
}
