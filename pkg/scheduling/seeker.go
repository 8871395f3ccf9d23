package scheduling

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// A seeker finds existing nodes for one task's pods, and looks at each node once. The nodes that only a spread
// or an affinity over zones rules out wait in a queue for their domains, since those may be open to a later pod.
type seeker struct {
	*attempt
	task *podQueue
	// suits is a further test, which a node that has failed it never passes later.
	suits func(*constraints.NodeInfo) bool
	// next is where the search of the room index goes on.
	next  int
	scope *constraints.Scope
	// wide are the task's terms over keys other than the hostname, and local the others.
	wide, local []constraints.Term
	queues      [][]*constraints.NodeInfo
	exhausted   bool
}

func (a *attempt) newSeeker(t *podQueue, node constraints.NodeRules, terms []constraints.Term, suits func(*constraints.NodeInfo) bool) *seeker {
	s := &seeker{attempt: a, task: t, suits: suits, exhausted: a.options.NoRoom}
	if h, _ := a.room.Next(0, t.shape.Requests); h == nil || s.exhausted {
		s.exhausted = true
		return s
	}
	s.scope = a.state.Admitting(node)
	for _, term := range terms {
		if term.Counter.Key.IsHostname {
			s.local = append(s.local, term)
		} else {
			s.wide = append(s.wide, term)
		}
	}
	return s
}

// find returns a node for the task's next pod, or nil.
func (s *seeker) find() *constraints.NodeInfo {
	for i, queue := range s.queues {
		if len(queue) == 0 || !allow(s.wide, queue[0]) {
			continue
		}
		for len(queue) > 0 && !s.takes(queue[0]) {
			queue = queue[1:]
		}
		if s.queues[i] = queue; len(queue) > 0 {
			return queue[0]
		}
	}
	for !s.exhausted {
		var h *constraints.NodeInfo
		if h, s.next = s.room.Next(s.next, s.task.shape.Requests); h == nil {
			s.exhausted = true
		} else if s.scope.Has(h) && !s.closed(h) && !s.gate.IsProbe(h.Node) {
			if s.enqueue(h); allow(s.wide, h) && s.takes(h) {
				return h
			}
		}
	}
	return nil
}

func (s *seeker) enqueue(h *constraints.NodeInfo) {
	free := -1
	for i, queue := range s.queues {
		if len(queue) == 0 {
			free = i
		} else if !slices.ContainsFunc(s.wide, func(term constraints.Term) bool { return term.Counter.Key.Of(h) != term.Counter.Key.Of(queue[0]) }) {
			s.queues[i] = append(queue, h)
			return
		}
	}
	if free < 0 {
		free, s.queues = len(s.queues), append(s.queues, nil)
	}
	s.queues[free] = append(s.queues[free], h)
}

func (s *seeker) takes(h *constraints.NodeInfo) bool {
	return s.suits(h) && s.fits(s.task.pods[0], h, s.local, s.task.claims)
}

func (j *problem) closed(h *constraints.NodeInfo) bool {
	return h.Removed || j.options.NoRoom || !j.movesChosen && j.earmarked[h.Node] || j.options.Closed != nil && j.options.Closed(h.Node)
}

func allow(terms []constraints.Term, h *constraints.NodeInfo) bool {
	for i := range terms {
		if !terms[i].Allows(terms[i].Counter.Key.Of(h)) {
			return false
		}
	}
	return true
}
