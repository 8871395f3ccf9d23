package scheduling

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// A stop is the pods of one task that are meant for one host.
type stop struct {
	host *constraints.NodeInfo
	pods []*cluster.Pod
}

// rehearse delivers the plan as the binder would, on the nodes that it really has, and takes out of it the pods
// that the rules between pods then refuse. start is the world's mark from before the attempt.
func (a *attempt) rehearse(start int, bought []purchase) []purchase {
	for {
		a.state.Rollback(start)
		refused := a.deliver(a.stops(bought))
		// A machine with no pod is not launched, and the domain that it would have opened may have stopped others.
		kept := slices.DeleteFunc(slices.Clone(bought), func(p purchase) bool {
			empty := !slices.ContainsFunc(p.Pods, func(pod *cluster.Pod) bool { return !refused[pod] })
			for i := 0; empty && i < len(p.Pods); i++ {
				p.tasks[i].drop(p.Pods[i])
			}
			return empty
		})
		if len(kept) == len(bought) {
			a.takeOut(refused, bought)
			return bought
		}
		bought = kept
	}
}

func (a *attempt) stops(bought []purchase) map[*podQueue][]stop {
	stops := map[*podQueue][]stop{}
	add := func(t *podQueue, h *constraints.NodeInfo, pod *cluster.Pod) {
		if n := len(stops[t]); n == 0 || stops[t][n-1].host != h {
			stops[t] = append(stops[t], stop{host: h})
		}
		last := &stops[t][len(stops[t])-1]
		last.pods = append(last.pods, pod)
	}
	for _, placed := range byHost(a.onHosts) {
		add(placed.task, placed.host, placed.pod)
	}
	for _, p := range bought {
		h := a.addMachine(p.Machine)
		for i, pod := range p.Pods {
			add(p.tasks[i], h, pod)
		}
	}
	return stops
}

// deliver goes round until no more pods can be placed, and returns those that are left.
func (a *attempt) deliver(stops map[*podQueue][]stop) map[*cluster.Pod]bool {
	for progress := true; progress; {
		progress = false
		for _, t := range a.tasks {
			terms := onRealNodes(t.group.terms)
			for a.visit(stops[t], terms) {
				progress = true
				stops[t] = slices.DeleteFunc(stops[t], func(s stop) bool { return len(s.pods) == 0 })
			}
		}
	}
	refused := map[*cluster.Pod]bool{}
	for _, left := range stops {
		for _, s := range left {
			for _, pod := range s.pods {
				refused[pod] = true
			}
		}
	}
	return refused
}

func (a *attempt) visit(stops []stop, terms []constraints.Term) (placed bool) {
	for i := range stops {
		for s := &stops[i]; len(s.pods) > 0 && allow(terms, s.host); s.pods, placed = s.pods[1:], true {
			a.state.Place(s.pods[0], s.host)
		}
	}
	return placed
}

func (a *attempt) takeOut(refused map[*cluster.Pod]bool, bought []purchase) {
	a.onHosts = slices.DeleteFunc(a.onHosts, func(placed placement) bool {
		if refused[placed.pod] {
			placed.task.drop(placed.pod)
		}
		return refused[placed.pod]
	})
	for _, p := range bought {
		for i, pod := range p.Pods {
			if refused[pod] {
				p.tasks[i].drop(pod)
			}
		}
		p.Pods = slices.DeleteFunc(p.Pods, func(pod *cluster.Pod) bool { return refused[pod] })
	}
}

func (t *podQueue) drop(pod *cluster.Pod) {
	if t.dropped == 0 {
		// Until now the list has been part of the group's.
		t.pods = slices.Clone(t.pods)
	}
	t.pods, t.dropped = append(t.pods, pod), t.dropped+1
}
