package core

import (
	"slices"
	"time"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

// lastingFault counts its Count down.
type lastingFault struct {
	fault.Fault
	since time.Time
}

// AddFault puts a lasting fault in force.
func (w *World) AddFault(f fault.Fault) {
	added := &lastingFault{f, w.Now}
	w.faults = append(w.faults, added)
	if f.For > 0 {
		w.After(f.For, func() { w.endFault(added) })
	}
}

// ClearFaults ends them all.
func (w *World) ClearFaults() { w.faults = nil }

// Faults lists those in force, with what is left of their count and time.
func (w *World) Faults() []fault.Fault {
	list := []fault.Fault{}
	for _, f := range w.faults {
		left := f.Fault
		if left.For > 0 {
			left.For -= w.Now.Sub(f.since)
		}
		list = append(list, left)
	}
	return list
}

// InForce finds a fault of this kind that covers the subject, without using up its count.
func (w *World) InForce(kind fault.Kind, subject fault.Scope) (fault.Fault, bool) {
	for _, f := range w.faults {
		if f.Kind == kind && f.Covers(subject) {
			return f.Fault, true
		}
	}
	return fault.Fault{}, false
}

// Strike finds a fault of this kind that covers the subject, and uses up one of its count.
func (w *World) Strike(kind fault.Kind, subject fault.Scope) (fault.Fault, bool) {
	return w.StrikeIf(kind, subject, func(fault.Fault) bool { return true })
}

// StrikeIf is Strike with a further condition.
func (w *World) StrikeIf(kind fault.Kind, subject fault.Scope, applies func(fault.Fault) bool) (fault.Fault, bool) {
	for _, f := range w.faults {
		if f.Kind != kind || !f.Covers(subject) || !applies(f.Fault) {
			continue
		}
		if f.Count == 1 {
			w.endFault(f)
		}
		f.Count = max(f.Count-1, 0)
		w.Strikes[kind]++
		return f.Fault, true
	}
	return fault.Fault{}, false
}

func (w *World) endFault(ended *lastingFault) {
	w.faults = slices.DeleteFunc(w.faults, func(f *lastingFault) bool { return f == ended })
}
