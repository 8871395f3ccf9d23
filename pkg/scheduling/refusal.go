package scheduling

import (
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// Refusal says which rule keeps a pod off a node, or off every node that a NodeSource could launch.
type Refusal struct {
	// Source is the name of the NodeSource. It is empty when an existing node refuses the pod.
	Source string
	Rule   Rule
	// Message explains the refusal to a person, with the numbers involved.
	Message string
	// Reservation is the id of a capacity reservation, if the pod is refused because that is full.
	Reservation string
}

// Rule names a reason why a pod cannot go somewhere. The values appear in the CLI's JSON output.
type Rule string

// The rules.
const (
	// RuleNotReady is a node that takes no pods, or a NodeSource that offers nothing at present.
	RuleNotReady Rule = "NotReady"
	// RuleTaint is a taint that the pod does not tolerate.
	RuleTaint Rule = "Taint"
	// RuleLabel is the pod's node selector or required node affinity.
	RuleLabel Rule = "Label"
	// RuleOS is an operating system that the pod's containers are not built for.
	RuleOS Rule = "OS"
	// RuleResources is a request that is larger than the room.
	RuleResources Rule = "Resources"
	// RuleHostPort is a host port that is taken.
	RuleHostPort Rule = "HostPort"
	// RuleVolume is a volume's topology, a limit on attachments, or a broken claim.
	RuleVolume Rule = "Volume"
	// RuleResourceClaim is a resource claim that gets no devices, or whose devices are elsewhere.
	RuleResourceClaim Rule = "ResourceClaim"
	// RuleSpread is a topology spread constraint.
	RuleSpread Rule = "Spread"
	// RuleAffinity is the pod's required affinity to other pods.
	RuleAffinity Rule = "Affinity"
	// RuleAntiAffinity is a required anti-affinity, the pod's own or another's.
	RuleAntiAffinity Rule = "AntiAffinity"
	// RuleAccelerator is a NodeSource whose only fitting types are kept for pods that request an accelerator.
	RuleAccelerator Rule = "Accelerator"
	// RuleHighMemory is a NodeSource whose only fitting types are of high-memory families that no requirement names.
	RuleHighMemory Rule = "HighMemory"
	// RuleRetired is a NodeSource whose only fitting types are of retired families that no requirement names.
	RuleRetired Rule = "Retired"
	// RuleFractionalGPU is a NodeSource whose only fitting types have a fraction of a GPU, and that no requirement names.
	RuleFractionalGPU Rule = "FractionalGPU"
	// RuleMinValues is a requirement whose minValues the fitting offerings do not reach.
	RuleMinValues Rule = "MinValues"
	// RuleUnavailable is a lack of capacity, quota or IP addresses in all of the offerings that fit.
	RuleUnavailable Rule = "Unavailable"
	// RuleLimit is a limit of the NodeSource or of the cluster.
	RuleLimit Rule = "Limit"
	// RuleBackoff is a NodeSource whose launches for such pods have been fruitless, and are backing off.
	RuleBackoff Rule = "Backoff"
	// RuleFixed is a Provisioner with a fixed number of nodes, which launches none for pods.
	RuleFixed Rule = "Fixed"
	// RuleAllowance is a pod that was not checked, because its namespace has too many pods with expensive rules.
	RuleAllowance Rule = "Allowance"
)

// String returns the message.
func (r *Refusal) String() string { return r.Message }

func refuse(rule Rule, format string, args ...any) *Refusal {
	return &Refusal{Rule: rule, Message: fmt.Sprintf(format, args...)}
}

// refuseLimit says how much a node needs of a limit that has too little left.
func refuseLimit(limit offerindex.Limit, needs int64) *Refusal {
	whose := "its"
	name := limit.Resource
	if limit.Source == "" {
		whose = "the cluster's"
	}
	return refuse(RuleLimit, "%s limit of %s %s is reached: %s is in use or planned, and a node for it takes %s",
		whose, quantity(name, limit.Max), name, quantity(name, limit.Used), quantity(name, needs))
}

// quantity writes an amount of a resource for a person, rounded down.
func quantity(name corev1.ResourceName, value int64) string {
	value = max(value, 0)
	switch {
	case name == corev1.ResourceCPU:
		return strconv.FormatFloat(float64(value)/1000, 'f', -1, 64)
	case name == v1alpha1.ResourceDollarsPerHour:
		return strconv.FormatFloat(float64(value)/1e6, 'f', -1, 64)
	case name != corev1.ResourceMemory && name != corev1.ResourceEphemeralStorage && !catalog.IsHugePages(name):
		return strconv.FormatInt(value, 10)
	case value >= 100<<30 || value > 0 && value%(1<<30) == 0:
		return strconv.FormatInt(value>>30, 10) + "Gi"
	case value >= 1<<20:
		return strconv.FormatInt(value>>20, 10) + "Mi"
	default:
		return strconv.FormatInt(value, 10)
	}
}

// refuseQuota says how much a node needs of a vCPU quota that has too little left.
func refuseQuota(limit offerindex.Limit, needs int64) *Refusal {
	quota := limit.Quota
	size := ""
	if quota.Size != nil {
		size = fmt.Sprintf(" of its %d", *quota.Size)
	}
	return refuse(RuleUnavailable, "the account's %s is reached (%s): at most %s%s vCPUs are left, and a node for it takes %s",
		quota.QuotaName, quota.Reason, quantity(limit.Resource, limit.Max-limit.Used), size, quantity(limit.Resource, needs))
}
