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
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// explain says why a task's remaining pods have no place.
func (a *attempt) explain(t *podQueue) (reason string, refusals []Refusal) {
	switch {
	case t.entitlement == freeRoomOnly:
		return fmt.Sprintf("its priority of %d is below the cutoff of %d for buying nodes", t.shape.Priority, a.snapshot.Policy.PriorityCutoff), nil
	case len(a.snapshot.NodeSources) == 0:
		return "there is no Provisioner", nil
	}
	misses := lo.Map(a.snapshot.NodeSources, func(supplier *cluster.NodeSource, _ int) miss {
		f := explainer{attempt: a, task: t, supplier: supplier, left: a.index.FromSource(supplier)}
		return f.run()
	})
	slices.SortStableFunc(misses, compareMisses)
	refusals = lo.Map(misses, func(m miss, _ int) Refusal { return m.Refusal })
	// One line has room for the Suppliers that came nearest.
	const mostNamed = 3
	lines := lo.Map(refusals[:min(len(refusals), mostNamed)], func(r Refusal, _ int) string { return r.Source + ": " + r.Message })
	if more := len(refusals) - mostNamed; more > 0 {
		lines = append(lines, fmt.Sprintf("%d more cannot run it either", more))
	}
	return strings.Join(lines, ". "), refusals
}

// A funnel puts one Supplier's offerings through a pod's rules, to find the one that removes the last.
type explainer struct {
	*attempt
	task     *podQueue
	supplier *cluster.NodeSource
	left     *offerindex.Set
	// lacking is the share of a request that the largest type has no room for.
	lacking float64
}

func (f *explainer) run() miss {
	m := miss{unselected: f.unselected(f.task.group, f.supplier)}
	notReady := refuse(RuleNotReady, "%s", cmp.Or(f.supplier.NotReady, "it sells nothing"))
	if f.left.Empty() {
		m.Refusal, m.mismatches, m.progress = *notReady, 1, atEmptyMenu
	} else {
		f.compare(&m)
	}
	switch {
	case m.mismatches == 0 && f.supplier.NotReady == "":
		m.Refusal, m.progress = *f.purchase(), atPurchase
	case m.mismatches == 0:
		m.Refusal, m.progress = *notReady, atReadiness
	case m.unselected == 0 && f.supplier.NotReady != "":
		m.Refusal = *notReady // What it sells may be out of date.
	}
	m.Source, m.lacking = f.supplier.Name, f.lacking
	return m
}

// compare counts the ways in which the Supplier does not suit the pod, and notes the first.
func (f *explainer) compare(m *miss) {
	for _, stage := range [...]struct {
		check    func() *Refusal
		progress progress
	}{
		{f.taints, atTaints}, {f.labels, atLabels}, {f.accelerators, atTypes}, {f.daemons, atTypes},
		{f.highMemory, atResources}, {f.resources, atResources}, {f.minValues, atResources},
	} {
		refusal := stage.check()
		if refusal == nil {
			continue
		}
		if m.mismatches == 0 {
			m.Refusal, m.progress = *refusal, stage.progress
		}
		m.mismatches++
		m.progress = min(m.progress, stage.progress)
		if stage.progress != atTaints {
			return // The later stages judge the offerings that this one leaves.
		}
	}
}

// purchase says why no machine is bought from a Supplier that suits the pod. The unavailable offerings go through every
// stage with the others, so that a rule or a limit is blamed only if it would refuse the pod with no shortage too.
func (f *explainer) purchase() *Refusal {
	for _, stage := range [...]func() *Refusal{
		f.volumes, f.backoff, f.availability, f.addresses, f.diskLimit, f.terms,
		f.availability, f.limits, f.minValues, f.shortage, f.limitInPlan,
	} {
		if refusal := stage(); refusal != nil {
			return refusal
		}
	}
	return refuse(RuleSpread, "no order of arrival lets it keep its rules with the other pods of the plan")
}

// narrow keeps some of the offerings, unless that would leave none.
func (f *explainer) narrow(to *offerindex.Set) bool {
	if to.Empty() {
		return false
	}
	f.left = to
	return true
}

func (f *explainer) taints() *Refusal {
	if taint, found := f.task.group.node.Untolerated(f.supplier.Taints); found {
		return refuseTaint(taint)
	}
	return nil
}

func (f *explainer) labels() *Refusal {
	own := len(constraints.NodeRulesOf(f.task.shape.Needs).Selectors)
	for i, selector := range f.task.group.node.Selectors {
		if f.narrow(f.left.And(f.index.Matching(selector))) {
			continue
		}
		rule, subject := RuleLabel, "needs"
		if i >= own {
			rule, subject = RuleVolume, "has a volume that needs"
		}
		for _, r := range f.nearestClause(selector) {
			if !f.narrow(f.left.And(f.index.Matching(constraints.Selector{{r}}))) {
				return refuse(rule, "%s %s; %s", subject, constraints.Describe(r), f.offered(r.Key))
			}
		}
		return refuse(rule, "%s a node that matches an empty term, and none does", subject)
	}
	return nil
}

// nearestClause returns the alternative with the fewest requirements that no remaining offering meets.
func (f *explainer) nearestClause(selector constraints.Selector) constraints.Clause {
	const mostCompared = 8
	unmet := func(clause constraints.Clause) int {
		return lo.CountBy(clause, func(r v1alpha1.Requirement) bool {
			return f.left.And(f.index.Matching(constraints.Selector{{r}})).Empty()
		})
	}
	return lo.MinBy(selector[:min(len(selector), mostCompared)], func(a, b constraints.Clause) bool { return unmet(a) < unmet(b) })
}

// offered says which values of a label the remaining offerings have.
func (f *explainer) offered(key string) string {
	if key == corev1.LabelHostname || key == constraints.NameField {
		return "a new node cannot be given that name"
	}
	var values []string
	for _, piece := range f.left.Split(key) {
		if piece.Present {
			values = append(values, piece.Value)
		}
	}
	for _, choice := range f.supplier.CustomLabels {
		if choice.Key == key && len(choice.Values) > 0 {
			values = choice.Values
		}
	}
	if len(values) == 0 {
		return f.supplier.Name + " offers no node with that label"
	}
	return f.supplier.Name + " offers " + constraints.Describe(v1alpha1.Requirement{Key: key, Operator: v1alpha1.OpIn, Values: values})
}

func (f *explainer) accelerators() *Refusal {
	if f.narrow(f.left.And(f.index.UsableBy(f.task.shape.Requests))) {
		return nil
	}
	name := f.left.First().OnlyForResources[0]
	return refuse(RuleAccelerator, "the types that match, such as %s, are kept for pods that request %s", f.left.First().Type.Name, name)
}

func (f *explainer) daemons() *Refusal {
	for _, c := range f.clashes(f.task.group, f.task.group.terms) {
		if f.narrow(f.left.Without(f.index.RunningDaemon(c.daemon))) {
			continue
		}
		daemon := f.snapshot.Daemons[c.daemon]
		if port, taken := constraints.PortClash(f.task.shape.HostPorts, daemon.Shape.HostPorts); taken {
			return refuse(c.rule, "needs host port %d/%s, which the DaemonSet %s takes", port.Port, port.Protocol, daemon.Name)
		}
		return refuse(c.rule, "an anti-affinity keeps it away from the DaemonSet %s", daemon.Name)
	}
	return nil
}

func (f *explainer) resources() *Refusal {
	if amount, unsold := f.space.MissingResource(f.task.shape.Requests); unsold {
		f.lacking = 1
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

func (f *explainer) lacks(name corev1.ResourceName, amount int64) *Refusal {
	return refuse(RuleResources, "needs %s %s; no type that %s allows has any", quantity(name, amount), name, f.supplier.Name)
}

func (f *explainer) tooLarge(dim int, among string) *Refusal {
	largest, most := f.space.Largest(f.left, dim)
	amount := f.task.size[dim]
	f.lacking = 1 - float64(max(most, 0))/float64(max(amount, 1))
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

func (f *explainer) minValues() *Refusal {
	if _, found := f.space.Cheapest(f.left, f.task.size); found || len(f.supplier.MinValues) == 0 {
		return nil
	}
	values := func(r v1alpha1.Requirement) int {
		return lo.CountBy(f.left.Split(r.Key), func(piece offerindex.LabelGroup) bool { return piece.Present })
	}
	r := slices.MinFunc(f.supplier.MinValues, func(a, b v1alpha1.Requirement) int {
		return values(a) - int(a.MinValues) - values(b) + int(b.MinValues)
	})
	return refuse(RuleMinValues, "one launch must have %d values of %s to choose from, and the offerings that fit have %d in all",
		r.MinValues, r.Key, values(r))
}

// availability refuses a pod if none of the remaining offerings can be launched.
func (f *explainer) availability() *Refusal {
	if !f.left.And(f.index.Available()).Empty() {
		return nil
	}
	return f.unavailable("every offering that fits is unavailable", f.left)
}

// shortage is the last word on the offerings that nothing else rules out.
func (f *explainer) shortage() *Refusal {
	short := f.left.Without(f.index.Available())
	if !f.narrow(f.left.And(f.index.Available())) {
		return f.unavailable("every offering that fits and may still be bought is unavailable", short)
	}
	if f.minValues() != nil {
		return f.unavailable("too few of the offerings that fit can be launched to meet minValues", short)
	}
	return nil
}

func (f *explainer) unavailable(what string, short *offerindex.Set) *Refusal {
	o := short.First()
	cause := cmp.Or(o.Unavailable, "its subnets there have too few free IP addresses")
	return refuse(RuleUnavailable, "%s, such as %s %s in %s: %s", what, o.CapacityType, o.Type.Name, o.Zone, cause)
}

// leftOfBudgets is what the plan leaves of each budget.
func (a *attempt) leftOfBudgets() []int64 {
	if a.budgetsLeft == nil {
		return a.index.Remaining()
	}
	return a.budgetsLeft
}

// limits keeps the offerings that the budgets allow one more of.
func (f *explainer) limits() *Refusal {
	within := f.index.WithinRemaining(f.left, f.leftOfBudgets())
	if _, found := f.space.Cheapest(within, f.task.size); found {
		f.left = within
		return nil
	}
	return f.overdraft(f.left)
}

// limitInPlan blames a budget for pods that had a place in the order, where the offerings that it allows are elsewhere.
func (f *explainer) limitInPlan() *Refusal {
	if f.task.unassigned > 0 || f.task.dropped > 0 {
		return nil
	}
	return f.overdraft(f.space.Fitting(f.index.FromSource(f.supplier), f.task.size))
}

// overdraft names the budget that stops the cheapest of some offerings, if one does.
func (f *explainer) overdraft(offerings *offerindex.Set) *Refusal {
	switch budget, needs, found := f.index.BlockingLimit(offerings, f.leftOfBudgets()); {
	case !found:
		return nil
	case budget.Quota != nil:
		return refuseQuota(budget, needs)
	case budget.Reservation != "":
		return refuse(RuleUnavailable, "the capacity reservation %s is full", budget.Reservation)
	default:
		return refuseLimit(budget, needs)
	}
}

// terms judges the rules between pods, as they stand once the rest of the plan is in place.
func (f *explainer) terms() *Refusal {
	t, p := f.task, f.plotOf(f.task)
	if !withinCaps(p.counters) {
		return refuse(RuleSpread, "the DaemonSets' pods alone reach the maxSkew of its spread over %s", corev1.LabelHostname)
	}
	// Pods that all had their place in the order were left out by a limit, if there is one to blame.
	onSale := f.left.And(f.index.WithinLimits()).And(f.index.Available())
	if onSale.Empty() || (t.unassigned == 0 && f.overdraft(onSale) != nil) {
		return nil
	}
	for _, term := range p.domainTerms {
		if refusal := f.domains(term); refusal != nil {
			return refusal
		}
	}
	for _, r := range f.supplier.MinValues {
		if r.MinValues > 1 && slices.ContainsFunc(p.domainTerms, func(term *constraints.Term) bool { return term.Counter.Key.Name == r.Key }) {
			return refuse(RuleMinValues, "one launch must have %d values of %s to choose from, and its rules need a machine with a known one", r.MinValues, r.Key)
		}
	}
	if len(p.nodeAffinities) > 0 {
		return refuse(RuleAffinity, "must share a node with a pod with %s, and no such node has room for it", p.nodeAffinities[0].Counter.Pods())
	}
	return f.minValues()
}

// domains keeps the offerings in the domains that a term allows.
func (f *explainer) domains(term *constraints.Term) *Refusal {
	key, allowed, refused := term.Counter.Key, f.index.None(), constraints.NoDomain
	for _, piece := range f.left.Split(key.Name) {
		if d := domainOf(piece, key); term.Allows(d) {
			allowed = allowed.Or(piece.Set)
		} else if refused == constraints.NoDomain {
			refused = d
		}
	}
	if f.narrow(allowed) {
		return nil
	}
	refusal := refuseTerm(term, refused)
	if refused != constraints.NoDomain {
		refusal.Message += "; for it, " + f.offered(key.Name) + " at present"
	}
	return refusal
}
