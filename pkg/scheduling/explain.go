package scheduling

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/market"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/rules"
)

// explain says why a task's remaining pods have no place.
func (a *attempt) explain(t *task) (reason string, refusals []Refusal) {
	switch {
	case t.standing == roomOnly:
		return fmt.Sprintf("its priority of %d is below the cutoff of %d for buying nodes", t.shape.Priority, a.snapshot.Policy.PriorityCutoff), nil
	case len(a.snapshot.Suppliers) == 0:
		return "there is no Provisioner", nil
	}
	type verdict struct {
		passed int
		line   string
	}
	var verdicts []verdict
	for _, supplier := range a.snapshot.Suppliers {
		f := funnel{attempt: a, task: t, supplier: supplier}
		refusal, passed := f.run()
		refusal.Supplier = supplier.Name
		refusals, verdicts = append(refusals, *refusal), append(verdicts, verdict{passed, supplier.Name + ": " + refusal.Message})
	}
	// One line has room for the Suppliers that came nearest.
	const mostNamed = 3
	slices.SortStableFunc(verdicts, func(a, b verdict) int { return b.passed - a.passed })
	lines := lo.Map(verdicts[:min(len(verdicts), mostNamed)], func(v verdict, _ int) string { return v.line })
	if more := len(verdicts) - mostNamed; more > 0 {
		lines = append(lines, fmt.Sprintf("%d more cannot run it either", more))
	}
	return strings.Join(lines, ". "), refusals
}

// A funnel puts one Supplier's offerings through a pod's rules, to find the one that removes the last.
type funnel struct {
	*attempt
	task     *task
	supplier *cluster.Supplier
	left     *market.Set
}

func (f *funnel) run() (refusal *Refusal, passed int) {
	for i, stage := range [...]func() *Refusal{
		f.ready, f.taints, f.labels, f.accelerators, f.daemons, f.highMemory, f.resources,
		f.minValues, f.availability, f.diskLimit, f.terms, f.limits,
	} {
		if refusal := stage(); refusal != nil {
			return refusal, i
		}
	}
	return refuse(RuleSpread, "no order of arrival lets it keep its rules with the other pods of the plan"), 0
}

// narrow keeps some of the offerings, unless that would leave none.
func (f *funnel) narrow(to *market.Set) bool {
	if to.Empty() {
		return false
	}
	f.left = to
	return true
}

func (f *funnel) ready() *Refusal {
	if f.left = f.market.SoldBy(f.supplier); f.supplier.NotReady != "" || f.left.Empty() {
		return refuse(RuleNotReady, "%s", cmp.Or(f.supplier.NotReady, "it sells nothing"))
	}
	return nil
}

func (f *funnel) taints() *Refusal {
	if taint, found := f.task.group.node.Untolerated(f.supplier.Taints); found {
		return refuseTaint(taint)
	}
	return nil
}

func (f *funnel) labels() *Refusal {
	own := len(rules.NodeRulesOf(f.task.shape.Needs).Selectors)
	for i, selector := range f.task.group.node.Selectors {
		if f.narrow(f.left.And(f.market.Matching(selector))) {
			continue
		}
		rule, subject := RuleLabel, "needs"
		if i >= own {
			rule, subject = RuleVolume, "has a volume that needs"
		}
		for _, r := range lo.FirstOrEmpty(selector) {
			if !f.narrow(f.left.And(f.market.Matching(rules.Selector{{r}}))) {
				return refuse(rule, "%s %s; %s", subject, rules.Describe(r), f.offered(r.Key))
			}
		}
		return refuse(rule, "%s a node that matches an empty term, and none does", subject)
	}
	return nil
}

// offered says which values of a label the remaining offerings have.
func (f *funnel) offered(key string) string {
	if key == corev1.LabelHostname || key == rules.NameField {
		return "a new node cannot be given that name"
	}
	var values []string
	for _, piece := range f.left.Split(key) {
		if piece.Present {
			values = append(values, piece.Value)
		}
	}
	for _, choice := range f.supplier.Choices {
		if choice.Key == key && len(choice.Values) > 0 {
			values = choice.Values
		}
	}
	if len(values) == 0 {
		return f.supplier.Name + " offers no node with that label"
	}
	return f.supplier.Name + " offers " + rules.Describe(v1alpha1.Requirement{Key: key, Operator: v1alpha1.OpIn, Values: values})
}

func (f *funnel) accelerators() *Refusal {
	if f.narrow(f.left.And(f.market.Serving(f.task.shape.Requests))) {
		return nil
	}
	name := f.left.First().OnlyFor[0]
	return refuse(RuleAccelerator, "the types that match, such as %s, are kept for pods that request %s", f.left.First().Type.Name, name)
}

func (f *funnel) daemons() *Refusal {
	for _, c := range f.clashes(f.task.group, f.task.group.terms) {
		if f.narrow(f.left.Without(f.market.Running(c.daemon))) {
			continue
		}
		daemon := f.snapshot.Daemons[c.daemon]
		if port, taken := rules.PortClash(f.task.shape.HostPorts, daemon.Shape.HostPorts); taken {
			return refuse(c.rule, "needs host port %d/%s, which the DaemonSet %s takes", port.Port, port.Protocol, daemon.Name)
		}
		return refuse(c.rule, "an anti-affinity keeps it away from the DaemonSet %s", daemon.Name)
	}
	return nil
}

func (f *funnel) resources() *Refusal {
	if amount, unsold := f.space.Unsold(f.task.shape.Requests); unsold {
		return f.lacks(amount.Name, amount.Value)
	}
	if f.narrow(f.space.Fitting(f.left, f.task.size)) {
		return nil
	}
	// A resource that is too large by itself is named before one that is too large beside the others.
	for d, amount := range f.task.size {
		if _, most := f.space.Largest(f.left, d); amount > most {
			return f.tooLarge(d, "")
		}
	}
	size := make([]int64, len(f.task.size))
	for d, amount := range f.task.size {
		if size[d] = amount; !f.narrow(f.space.Fitting(f.left, size)) {
			return f.tooLarge(d, ", among those that meet its other requests,")
		}
	}
	return nil
}

func (f *funnel) lacks(name corev1.ResourceName, amount int64) *Refusal {
	return refuse(RuleResources, "needs %s %s; no type that %s allows has any", quantity(name, amount), name, f.supplier.Name)
}

func (f *funnel) tooLarge(dim int, among string) *Refusal {
	largest, most := f.space.Largest(f.left, dim)
	amount := f.task.size[dim]
	if volume := dim - len(f.space.Resources); volume >= 0 {
		driver := f.space.Drivers[volume]
		return refuse(RuleVolume, "needs %d volumes of %s; the most that a type which %s allows%s can attach is %d",
			amount, driver, f.supplier.Name, among, most)
	}
	name := f.space.Resources[dim]
	switch {
	case most < 0:
		return refuse(RuleResources, "the DaemonSets alone need more %s than any type that %s allows%s offers", name, f.supplier.Name, among)
	case largest.Allocatable.Get(name) == 0 && among == "":
		return f.lacks(name, amount)
	}
	return refuse(RuleResources, "needs %s %s; the largest type that %s allows%s offers %s (%s)",
		quantity(name, amount), name, f.supplier.Name, among, quantity(name, most), largest.Type.Name)
}

func (f *funnel) minValues() *Refusal {
	if _, found := f.space.Quote(f.left, f.task.size); found || len(f.supplier.MinValues) == 0 {
		return nil
	}
	values := func(r v1alpha1.Requirement) int {
		return lo.CountBy(f.left.Split(r.Key), func(piece market.Piece) bool { return piece.Present })
	}
	r := slices.MinFunc(f.supplier.MinValues, func(a, b v1alpha1.Requirement) int {
		return values(a) - int(a.MinValues) - values(b) + int(b.MinValues)
	})
	return refuse(RuleMinValues, "one launch must have %d values of %s to choose from, and the offerings that fit have %d in all",
		r.MinValues, r.Key, values(r))
}

func (f *funnel) availability() *Refusal {
	if f.narrow(f.left.And(f.market.Available())) {
		return f.minValues()
	}
	o := f.left.First()
	return refuse(RuleUnavailable, "every offering that fits is unavailable, such as %s %s in %s: %s", o.CapacityType, o.Type.Name, o.Zone, o.Unavailable)
}

func (f *funnel) limits() *Refusal {
	left := f.budgetsLeft
	if left == nil {
		left = f.market.Left()
	}
	budget, needs, found := f.market.Obstacle(f.left, left)
	switch {
	case !found:
		return f.minValues()
	case budget.Quota != nil:
		return refuseQuota(budget, needs)
	case budget.Reservation != "":
		return refuse(RuleUnavailable, "the capacity reservation %s is full", budget.Reservation)
	}
	return refuseLimit(budget, needs)
}

// terms judges the rules between pods, as they stand once the rest of the plan is in place.
func (f *funnel) terms() *Refusal {
	t, p := f.task, f.plotOf(f.task)
	if !together(p.marks) {
		return refuse(RuleSpread, "the DaemonSets' pods alone reach the maxSkew of its spread over %s", corev1.LabelHostname)
	}
	// Pods that all had their place in the order were left out by a limit, if there is one to blame.
	if !f.narrow(f.left.And(f.market.Affordable())) || t.left == 0 && f.limits() != nil {
		return nil
	}
	for _, term := range p.wide {
		if refusal := f.domains(term); refusal != nil {
			return refusal
		}
	}
	for _, r := range f.supplier.MinValues {
		if r.MinValues > 1 && slices.ContainsFunc(p.wide, func(term *rules.Term) bool { return term.Tally.Key.Name == r.Key }) {
			return refuse(RuleMinValues, "one launch must have %d values of %s to choose from, and its rules need a machine with a known one", r.MinValues, r.Key)
		}
	}
	if len(p.hosts) > 0 {
		return refuse(RuleAffinity, "must share a node with a pod with %s, and no such node has room for it", p.hosts[0].Tally.Pods())
	}
	return f.minValues()
}

// domains keeps the offerings in the domains that a term allows.
func (f *funnel) domains(term *rules.Term) *Refusal {
	key, allowed, refused := term.Tally.Key, f.market.None(), rules.NoDomain
	for _, piece := range f.left.Split(key.Name) {
		if d := domainOf(piece, key); term.Allows(d) {
			allowed = allowed.Or(piece.Set)
		} else if refused == rules.NoDomain {
			refused = d
		}
	}
	if f.narrow(allowed) {
		return nil
	}
	refusal := refuseTerm(term, refused)
	if refused != rules.NoDomain {
		refusal.Message += "; for it, " + f.offered(key.Name) + " at present"
	}
	return refusal
}
