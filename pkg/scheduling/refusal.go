package scheduling

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// Refusal says which rule keeps a pod off a node, or off all that a Supplier sells.
type Refusal struct {
	// Source is empty when the refusal is a node's.
	Source string
	Rule   Rule
	// Message is for a person, and has the numbers.
	Message string
}

// Rule names a reason why a pod cannot go somewhere.
type Rule string

// The rules.
const (
	// RuleNotReady is a node that takes no pods, or a Supplier that sells nothing at present.
	RuleNotReady Rule = "NotReady"
	// RuleTaint is a taint that the pod does not tolerate.
	RuleTaint Rule = "Taint"
	// RuleLabel is the pod's node selector or required node affinity.
	RuleLabel Rule = "Label"
	// RuleResources is a request that is larger than the room.
	RuleResources Rule = "Resources"
	// RuleHostPort is a host port that is taken.
	RuleHostPort Rule = "HostPort"
	// RuleVolume is a volume's topology, a limit on attachments, or a broken claim.
	RuleVolume Rule = "Volume"
	// RuleSpread is a topology spread constraint.
	RuleSpread Rule = "Spread"
	// RuleAffinity is the pod's required affinity to other pods.
	RuleAffinity Rule = "Affinity"
	// RuleAntiAffinity is a required anti-affinity, the pod's own or another's.
	RuleAntiAffinity Rule = "AntiAffinity"
	// RuleAccelerator is a Supplier whose only fitting types are kept for pods that request an accelerator.
	RuleAccelerator Rule = "Accelerator"
	// RuleHighMemory is a Supplier whose only fitting types are of high-memory families that no requirement names.
	RuleHighMemory Rule = "HighMemory"
	// RuleRetired is a Supplier whose only fitting types are of retired families that no requirement names.
	RuleRetired Rule = "Retired"
	// RuleMinValues is a requirement whose minValues the fitting offerings do not reach.
	RuleMinValues Rule = "MinValues"
	// RuleUnavailable is a lack of capacity, quota or IP addresses in all of the offerings that fit.
	RuleUnavailable Rule = "Unavailable"
	// RuleLimit is a limit of the Supplier or of the cluster.
	RuleLimit Rule = "Limit"
	// RuleAllowance is a pod that is not judged, since its namespace has too many pods with elaborate rules.
	RuleAllowance Rule = "Allowance"
)

// String returns the message.
func (r *Refusal) String() string { return r.Message }

func refuse(rule Rule, format string, args ...any) *Refusal {
	return &Refusal{Rule: rule, Message: fmt.Sprintf(format, args...)}
}

func refuseTaint(taint corev1.Taint) *Refusal {
	return refuse(RuleTaint, "does not tolerate the taint %s", taint.ToString())
}

// refuseLimit says how much a node needs of a limit that has too little left.
func refuseLimit(budget offerindex.Limit, needs int64) *Refusal {
	whose, name := "its", budget.Resource
	if budget.Source == "" {
		whose = "the cluster's"
	}
	return refuse(RuleLimit, "%s limit of %s %s is reached: %s is in use or planned, and a node for it takes %s",
		whose, quantity(name, budget.Max), name, quantity(name, budget.Used), quantity(name, needs))
}

// highMemory leaves out the types that must be named. It refuses a pod that only they have room for.
func (f *explainer) highMemory() *Refusal {
	unnamed := f.unnamed(f.task.group.node)
	others := f.left.Without(unnamed)
	fitting := f.space.Fitting(f.left, f.task.size)
	if fitting.Empty() || !fitting.Without(unnamed).Empty() {
		f.narrow(others)
		return nil
	}
	o := fitting.First()
	if o.Type.Retired() {
		return refuse(RuleRetired, "only retired types suit it, such as %s, and they are launched only when a requirement "+
			"names their family or type", o.Type.Name)
	}
	return refuse(RuleHighMemory, "needs %s memory; only high-memory types suit it, such as %s at $%.2f an hour, "+
		"and they are launched only when a requirement names their category, family or type",
		quantity(corev1.ResourceMemory, f.task.shape.Requests.Memory), o.Type.Name, o.Price)
}

// refuseTerm says why a term does not allow a domain.
func refuseTerm(term *constraints.Term, d constraints.Domain) *Refusal {
	key, pods := term.Counter.Key, term.Counter.Pods()
	rule := [...]Rule{constraints.Spread: RuleSpread, constraints.Affinity: RuleAffinity, constraints.AntiAffinity: RuleAntiAffinity, constraints.ExistingAntiAffinity: RuleAntiAffinity}[term.Kind]
	if d == constraints.NoDomain {
		return refuse(rule, "needs a node with the topology label %s", key.Name)
	}
	where, count := key.Name+"="+key.Value(d), term.Counter.Count(d)
	switch term.Kind {
	case constraints.Spread:
		refusal := refuse(rule, "would make a skew of %d in %s, which has %s with %s; maxSkew is %d",
			term.Skew(d), where, podCount(count), pods, term.MaxSkew)
		if term.MinDomains > 1 {
			refusal.Message += fmt.Sprintf(" and minDomains is %d", term.MinDomains)
		}
		return refusal
	case constraints.Affinity:
		return refuse(rule, "has affinity to pods with %s, and %s has none", pods, where)
	case constraints.AntiAffinity:
		return refuse(rule, "has anti-affinity to pods with %s, and %s has %d", pods, where, count)
	default:
		return refuse(rule, "is kept out of %s by %s with anti-affinity to %s", where, podCount(count), pods)
	}
}

func podCount(count int32) string {
	if count == 1 {
		return "1 pod"
	}
	return fmt.Sprintf("%d pods", count)
}

// requested lists the resources that a pod asks for.
func requested(r catalog.Resources) []catalog.Amount {
	all := append([]catalog.Amount{
		{Name: corev1.ResourceCPU, Value: r.MilliCPU},
		{Name: corev1.ResourceMemory, Value: r.Memory},
		{Name: corev1.ResourceEphemeralStorage, Value: r.Storage},
		{Name: corev1.ResourcePods, Value: r.Pods},
	}, r.Extended...)
	return slices.DeleteFunc(all, func(a catalog.Amount) bool { return a.Value <= 0 })
}

// quantity writes an amount of a resource for a person, rounded down.
func quantity(name corev1.ResourceName, value int64) string {
	value = max(value, 0)
	switch {
	case name == corev1.ResourceCPU:
		return strconv.FormatFloat(float64(value)/1000, 'f', -1, 64)
	case name != corev1.ResourceMemory && name != corev1.ResourceEphemeralStorage &&
		!strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix):
		return strconv.FormatInt(value, 10)
	case value >= 100<<30 || value > 0 && value%(1<<30) == 0:
		return strconv.FormatInt(value>>30, 10) + "Gi"
	case value >= 1<<20:
		return strconv.FormatInt(value>>20, 10) + "Mi"
	default:
		return strconv.FormatInt(value, 10)
	}
}
