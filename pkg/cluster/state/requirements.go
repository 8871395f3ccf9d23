package state

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// rules are a Provisioner's requirements and their defaults, sorted by what each one tests.
type rules struct {
	types     []rule[*catalog.InstanceType]
	offerings []rule[*cluster.Offering]
	tenancies []v1alpha1.Tenancy
	// labels, customLabels and minValues become the OfferingSet's fields of the same names.
	labels       labels.Set
	customLabels []cluster.CustomLabel
	minValues    []v1alpha1.Requirement
	// partitioned is true if each node picks its partition of a placement group, as it does a custom label.
	partitioned bool
	// conflict says why no node can meet the requirements, whatever its type.
	conflict string
}

type rule[T any] struct {
	v1alpha1.Requirement
	// read gives the label's value, or nothing where it is absent.
	read      func(T) string
	isDefault bool
}

func (r rule[T]) allows(item T) bool {
	value := r.read(item)
	return r.Allows(value, value != "")
}

func (r rule[T]) String() string {
	text := strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Key, r.Operator, lo.Ellipsis(strings.Join(r.Values, ","), 80)))
	if r.isDefault {
		text += " (the default)"
	}
	return text
}

// countPassed counts the rules that an item meets before the first that it does not.
func countPassed[T any](rules []rule[T], item T) int {
	for i := range rules {
		if !rules[i].allows(item) {
			return i
		}
	}
	return len(rules)
}

func requireValue(key, value string) v1alpha1.Requirement {
	return v1alpha1.Requirement{Key: key, Operator: v1alpha1.OpIn, Values: []string{value}}
}

// defaultRequirements apply to the keys that a Provisioner has no requirement on.
var defaultRequirements = []v1alpha1.Requirement{
	requireValue(corev1.LabelArchStable, "amd64"),
	requireValue(v1alpha1.LabelCapacityType, string(v1alpha1.OnDemand)),
}

func rulesOf(provisioner *v1alpha1.Provisioner, group *v1alpha1.PlacementGroup, region string) rules {
	r := rules{labels: labels.Merge(provisioner.Spec.Labels, labels.Set{v1alpha1.LabelProvisioner: provisioner.Name})}
	family := catalog.FamilyOf(provisioner.Spec.Provider.AMIFamily)
	if family.IsWindows() {
		if stated, has := r.labels[corev1.LabelWindowsBuild]; has && stated != family.WindowsBuild {
			r.conflict = fmt.Sprintf("its label %s must be %s for %s", corev1.LabelWindowsBuild, family.WindowsBuild, family.Name)
		}
		r.labels[corev1.LabelWindowsBuild] = family.WindowsBuild
	}
	// The default comes first, so that it wins a tie in price.
	for _, tenancy := range []v1alpha1.Tenancy{v1alpha1.TenancyDefault, v1alpha1.TenancyDedicated} {
		if provisioner.Spec.AllowsTenancy(tenancy) {
			r.tenancies = append(r.tenancies, tenancy)
		}
	}
	if len(r.tenancies) == 0 {
		r.conflict = "no tenancy meets both its provider.tenancy and its requirements on " + v1alpha1.LabelInstanceTenancy
	}
	requirements := slices.Clone(provisioner.Spec.Requirements)
	for _, key := range slices.Sorted(maps.Keys(r.labels)) {
		// A label that describes the instance can only be had by launching such an instance.
		if canonical := cluster.CanonicalLabel(key); catalog.LabelReader(canonical) != nil || offeringLabelReaders[canonical] != nil {
			requirements = append(requirements, requireValue(key, r.labels[key]))
			delete(r.labels, key)
		}
	}
	stated, custom := map[string]bool{}, map[string][]v1alpha1.Requirement{}
	cluster.SetLabel(r.labels, v1alpha1.LabelPlacementGroupID, lo.FromPtr(group).ID)
	if partitions, partitioned := partitionRequirement(provisioner, group); partitioned {
		r.partitioned, requirements = true, append(requirements, partitions)
	}
	for _, requirement := range requirements {
		requirement.Key = cluster.CanonicalLabel(requirement.Key)
		stated[requirement.Key] = true
		if requirement.MinValues > 0 {
			r.minValues = append(r.minValues, requirement)
		}
		known := r.add(requirement, region, false)
		if !known {
			custom[requirement.Key] = append(custom[requirement.Key], requirement)
		}
	}
	for _, safe := range defaultRequirements {
		if !stated[safe.Key] {
			r.add(safe, region, true)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(custom)) {
		r.addCustomLabel(key, custom[key])
	}
	return r
}

// add files a requirement under what it tests. It returns false for a custom label.
func (r *rules) add(requirement v1alpha1.Requirement, region string, isDefault bool) bool {
	key := requirement.Key
	onType := func(read func(*catalog.InstanceType) string) {
		r.types = append(r.types, rule[*catalog.InstanceType]{requirement, read, isDefault})
	}
	switch read := catalog.LabelReader(key); {
	case read != nil:
		onType(read)
	case offeringLabelReaders[key] != nil:
		r.offerings = append(r.offerings, rule[*cluster.Offering]{requirement, offeringLabelReaders[key], isDefault})
	case key == corev1.LabelTopologyRegion:
		onType(func(*catalog.InstanceType) string { return region })
	case r.labels.Has(key):
		if !requirement.Allows(r.labels[key], true) {
			r.conflict = fmt.Sprintf("its label %s=%s does not meet its own requirement", key, r.labels[key])
		}
	case key == v1alpha1.LabelPartition && r.partitioned:
		return false
	case strings.HasPrefix(key, cluster.InstanceLabelPrefix):
		onType(func(*catalog.InstanceType) string { return "" })
	default:
		return false
	}
	return true
}

func (r *rules) addCustomLabel(key string, requirements []v1alpha1.Requirement) {
	label := cluster.CustomLabel{Key: key, Requirements: requirements}
	if listed, found := lo.Find(requirements, func(r v1alpha1.Requirement) bool { return r.Operator == v1alpha1.OpIn }); found {
		label.Values = lo.Filter(lo.Uniq(listed.Values), func(value string, _ int) bool {
			return cluster.AllowAll(requirements, labels.Set{key: value})
		})
		if len(label.Values) == 0 {
			r.conflict = fmt.Sprintf("no value of %s meets all of its requirements", key)
		}
	}
	r.customLabels = append(r.customLabels, label)
}

func (r *rules) namesTypes() bool { return r.anyOnType(cluster.NamesTypes) }

func (r *rules) namesEveryCategory() bool {
	return r.anyOnType(func(r v1alpha1.Requirement) bool {
		return r.Key == v1alpha1.LabelInstanceCategory && r.Operator == v1alpha1.OpExists
	})
}

func (r *rules) anyOnType(is func(v1alpha1.Requirement) bool) bool {
	return slices.ContainsFunc(r.types, func(rule rule[*catalog.InstanceType]) bool { return is(rule.Requirement) })
}

// optsIn reports whether a type that meets the rules may be launched at all. Requiring that the category exists
// names every category, but still leaves accelerators to the pods that request them.
func (r *rules) optsIn(t *catalog.InstanceType) bool {
	switch {
	case r.namesTypes():
		return true
	case t.Accelerated() && len(t.Accelerators().Extended) == 0:
		return false
	default:
		return !t.Burstable && !t.BareMetal || r.namesEveryCategory()
	}
}

// leavesUnnamed reports whether a type is launched only when named, and the rules do not name it. A pod still can.
func (r *rules) leavesUnnamed(t *catalog.InstanceType) bool {
	if t.OnlyByFamily() {
		return !r.anyOnType(cluster.NamesFamilies)
	}
	return t.HighMemory() && !r.namesTypes() && !r.namesEveryCategory()
}
