package karpenter

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/manifest"
)

func requireIn(key string, values ...string) v1alpha1.Requirement {
	return v1alpha1.Requirement{Key: key, Operator: v1alpha1.OpIn, Values: values}
}

// carryConstraints rewrites the requirements, labels and taints that Karpenter accepts and a Provisioner does not.
func carryConstraints(pool inputObject, spec *v1alpha1.ProvisionerSpec, path, labelsPath string) error {
	if err := cmp.Or(checkCount(path+".requirements", len(spec.Requirements)), checkCount(labelsPath, len(spec.Labels))); err != nil {
		return err
	}
	given := spec.Requirements
	spec.Requirements = nil
	for i, requirement := range given {
		if err := carryRequirement(pool, spec, requirement, fmt.Sprintf("%s.requirements[%d]", path, i)); err != nil {
			return err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(spec.Labels)) {
		if manifest.AllowsLabel(currentKey(key)) {
			continue
		}
		// A label that the instance decides narrows the choice of instances.
		at := labelsPath + "[" + key + "]"
		if current := currentKey(key); !manifest.AllowsRequirement(current) && !strings.HasPrefix(current, cluster.InstanceLabelPrefix) {
			pool.warn(at, "is not carried over: a Provisioner may not set this label")
		} else if err := carryRequirement(pool, spec, requireIn(key, spec.Labels[key]), at); err != nil {
			return err
		}
		delete(spec.Labels, key)
	}
	spec.StartupTaints = slices.DeleteFunc(spec.StartupTaints, func(taint v1alpha1.Taint) bool {
		if taint.Key == taintUnregistered {
			pool.note(path+".startupTaints", "%s is left out: Fleetwright sets a taint of its own for the same purpose", taint.Key)
		}
		return taint.Key == taintUnregistered
	})
	return nil
}

// currentKey is the key under which a Provisioner constrains a label. Left unchanged, a key of Auto Mode would be a custom label,
// which rules out no instance type.
func currentKey(key string) string { return cluster.FromAutoModeLabel(cluster.CanonicalLabel(key)) }

// carryRequirement adds a requirement that allows the same nodes. If there is none, the pool is refused.
func carryRequirement(pool inputObject, spec *v1alpha1.ProvisionerSpec, r v1alpha1.Requirement, path string) error {
	spec.AutoModeLabels = spec.AutoModeLabels || strings.HasPrefix(r.Key, cluster.AutoModeInstancePrefix)
	r.Key = currentKey(r.Key)
	isList := r.Operator == v1alpha1.OpIn || r.Operator == v1alpha1.OpNotIn
	switch {
	case r.Key == cluster.LabelComputeType && r.Allows(cluster.ComputeTypeAuto, true) && isAutoMode(pool):
		return nil // Every node of the pool meets it, and ours have the label only where pods need it.
	case r.Operator == v1alpha1.OpExists || r.Operator == v1alpha1.OpDoesNotExist:
		r.Values = nil
	case isList && r.Key == v1alpha1.LabelInstanceHypervisor && slices.Contains(r.Values, ""):
		// On bare metal, Karpenter's label is empty and ours is absent.
		r.Values = lo.Without([]string{"nitro", "xen"}, r.Values...)
		r.Operator = opposites[r.Operator]
	case isList:
		r.Values = withoutUnknownValues(pool, r, path)
	}
	switch {
	case r.Operator == v1alpha1.OpNotIn && len(r.Values) == 0:
	case manifest.AllowsRequirement(r.Key):
		spec.Requirements = append(spec.Requirements, r)
	case r.Operator == v1alpha1.OpIn && len(r.Values) == 1 && strings.HasPrefix(r.Key, "kubernetes.io/") && manifest.AllowsLabel(r.Key):
		spec.Labels = labels.Merge(spec.Labels, labels.Set{r.Key: r.Values[0]})
	default:
		return unsupportedError{fmt.Errorf("%s: Fleetwright lacks the label %s, and more nodes would match without it", path, r.Key)}
	}
	return nil
}

var opposites = map[v1alpha1.Operator]v1alpha1.Operator{v1alpha1.OpIn: v1alpha1.OpNotIn, v1alpha1.OpNotIn: v1alpha1.OpIn}

// knownValues are all that some labels can have. Karpenter takes others too, which match no node.
var knownValues = map[string][]string{
	corev1.LabelArchStable:        {"amd64", "arm64"},
	corev1.LabelOSStable:          {string(corev1.Linux), string(corev1.Windows)},
	v1alpha1.LabelInstanceTenancy: {string(v1alpha1.TenancyDefault), string(v1alpha1.TenancyDedicated)},
	v1alpha1.LabelCapacityType:    {string(v1alpha1.OnDemand), string(v1alpha1.Spot), string(v1alpha1.Reserved)},
}

// withoutUnknownValues leaves a list of nothing but unknown values as it is, to be refused.
func withoutUnknownValues(pool inputObject, r v1alpha1.Requirement, path string) []string {
	kept, unknown := lo.FilterReject(r.Values, func(value string, _ int) bool {
		return slices.Contains(knownValues[r.Key], value) || manifest.HasVariable(value)
	})
	if knownValues[r.Key] == nil || len(kept) == 0 || len(unknown) == 0 {
		return r.Values
	}
	pool.note(path+".values", "%s is left out, since no node has that value", strings.Join(unknown, ", "))
	return kept
}

func constrains(spec *v1alpha1.ProvisionerSpec, keys ...string) bool {
	return slices.ContainsFunc(spec.Requirements, func(r v1alpha1.Requirement) bool { return slices.Contains(keys, r.Key) })
}

// addDefault adds a requirement unless there is one on its key.
func addDefault(spec *v1alpha1.ProvisionerSpec, requirement v1alpha1.Requirement) {
	if !constrains(spec, requirement.Key) {
		spec.Requirements = append(spec.Requirements, requirement)
	}
}

var typeKeys = []string{corev1.LabelInstanceTypeStable, v1alpha1.LabelInstanceFamily, v1alpha1.LabelInstanceCategory}

// addNodePoolDefaults adds explicit requirements where a NodePool has none. There that allows everything, while a Provisioner
// has narrow defaults.
func addNodePoolDefaults(spec *v1alpha1.ProvisionerSpec) {
	capacityTypes := requireIn(v1alpha1.LabelCapacityType, string(v1alpha1.Spot), string(v1alpha1.OnDemand))
	if len(spec.Provider.CapacityReservationSelectorTerms) > 0 {
		capacityTypes.Values = append(capacityTypes.Values, string(v1alpha1.Reserved))
	}
	addDefault(spec, capacityTypes)
	addDefault(spec, requireIn(corev1.LabelArchStable, "amd64", "arm64"))
	allowEveryCategory(spec)
}

// allowEveryCategory opts in to burstable, bare-metal and accelerator types, unless the types are listed.
func allowEveryCategory(spec *v1alpha1.ProvisionerSpec) {
	if !slices.ContainsFunc(spec.Requirements, func(r v1alpha1.Requirement) bool {
		listed := slices.Contains(typeKeys, r.Key) && r.Operator == v1alpha1.OpIn
		return listed || r.Key == v1alpha1.LabelInstanceCategory && r.Operator == v1alpha1.OpExists
	}) {
		spec.Requirements = append(spec.Requirements, v1alpha1.Requirement{
			Key: v1alpha1.LabelInstanceCategory, Operator: v1alpha1.OpExists,
		})
	}
}
