package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/source"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/manifest"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// draft is what a change works on: a copy of a Provisioner or of a pool, and of the policy.
type draft struct {
	provisioner *v1alpha1.Provisioner
	pool        v1alpha1.Pool
	// object is whichever of the two is set, and template and provider point into it.
	object   manifest.Object
	template *v1alpha1.NodeTemplate
	provider *v1alpha1.Provider
	policy   cluster.Policy
}

func newDraft(supplier *cluster.NodeSource, policy cluster.Policy) *draft {
	policy.Limits = policy.Limits.DeepCopy()
	if supplier.Pool != nil {
		pool := supplier.Pool.DeepCopyObject().(v1alpha1.Pool)
		return &draft{pool: pool, object: pool, template: &pool.PoolSpec().NodeTemplate, provider: &pool.PoolSpec().Provider, policy: policy}
	}
	p := supplier.Provisioner.DeepCopy()
	return &draft{provisioner: p, object: p, template: &p.Spec.NodeTemplate, provider: &p.Spec.Provider, policy: policy}
}

// change lifts one restriction altogether. It is described by as much of that as the plan then used.
type change struct {
	apply    func(*draft)
	describe func(outcome) string
}

func saying(format string, args ...any) func(outcome) string {
	return func(outcome) string { return fmt.Sprintf(format, args...) }
}

// candidateChanges puts the weightiest first, which is the order in which they are taken back.
func (q question) candidateChanges(input *source.Input, supplier *cluster.NodeSource) []change {
	now := newDraft(supplier, q.snapshot.Policy)
	nodes := slices.Concat(taintChanges(now.template.Taints), labelChanges(q.pod), setupChanges(now, q.pod))
	clusters := limitChanges("the cluster's limit", q.snapshot.Policy.Limits, q.snapshot.Used,
		func(d *draft) corev1.ResourceList { return d.policy.Limits }, func(*scheduling.Machine) bool { return true })
	if supplier.Pool != nil {
		others := slices.Concat(clusters, []change{maxSizeChange(supplier)}, nodes)
		return slices.Concat(q.typeChanges(input, supplier, others), others)
	}
	own := limitChanges("its limit", supplier.Limits, supplier.Used,
		func(d *draft) corev1.ResourceList { return d.provisioner.Spec.Limits }, boughtFrom(supplier))
	return slices.Concat(subnetChanges(q.snapshot.Catalog, now.provisioner), clusters, own, nodes, requirementChanges(&now.provisioner.Spec))
}

func boughtFrom(supplier *cluster.NodeSource) func(*scheduling.Machine) bool {
	return func(m *scheduling.Machine) bool { return m.Source.Name == supplier.Name }
}

// subnetChanges open the zones in which a Provisioner found no subnet.
func subnetChanges(c *catalog.Catalog, provisioner *v1alpha1.Provisioner) []change {
	if len(provisioner.Status.Subnets) == 0 {
		return nil
	}
	zones := lo.Uniq(lo.FlatMap(c.Types, func(t *catalog.InstanceType, _ int) []string { return t.Zones }))
	return []change{{func(d *draft) {
		for _, zone := range zones {
			d.provisioner.Status.Subnets = append(d.provisioner.Status.Subnets, v1alpha1.Subnet{Zone: zone})
		}
	}, func(o outcome) string { return "give it a subnet in " + o.machine.Offering.Zone }}}
}

// limitChanges lift the limits that in finds in a draft. Against them count used, and the machines that counts accepts.
func limitChanges(what string, limits corev1.ResourceList, used cluster.Usage, in func(*draft) corev1.ResourceList, counts func(*scheduling.Machine) bool) []change {
	return lo.Map(slices.Sorted(maps.Keys(limits)), func(name corev1.ResourceName, _ int) change {
		return change{func(d *draft) { delete(in(d), name) }, func(o outcome) string {
			nodes, capacity := used.Nodes, used.Capacity
			for _, machine := range o.result.Machines {
				if counts(machine) {
					nodes, capacity = nodes+1, capacity.Add(machine.Offering.Capacity)
				}
			}
			needed := lo.Ternary(name == v1alpha1.ResourceNodes, *resource.NewQuantity(nodes, resource.DecimalSI), capacity.List()[name])
			return fmt.Sprintf("raise %s on %s from %s to %s", what, name, new(limits[name]), &needed)
		}}
	})
}

func taintChanges(taints []v1alpha1.Taint) []change {
	return lo.Map(taints, func(taint v1alpha1.Taint, _ int) change {
		return change{
			func(d *draft) { d.template.Taints = lo.Without(d.template.Taints, taint) },
			saying("let the pod tolerate %s", v1alpha1.CoreTaints([]v1alpha1.Taint{taint})[0].ToString()),
		}
	})
}

// labelChanges give nodes the custom labels that the pod selects.
func labelChanges(pod *cluster.Pod) (changes []change) {
	const mostLabels = 20
	wanted := lo.Assign(pod.Shape.NodeSelector)
	required := lo.FromPtr(lo.FromPtr(lo.FromPtr(pod.Shape.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution)
	for _, expression := range lo.FirstOrEmpty(required.NodeSelectorTerms).MatchExpressions {
		if !lo.HasKey(wanted, expression.Key) && (expression.Operator == corev1.NodeSelectorOpIn || expression.Operator == corev1.NodeSelectorOpExists) {
			wanted[expression.Key] = lo.FirstOr(expression.Values, "true")
		}
	}
	for _, key := range lo.Subset(slices.Sorted(maps.Keys(wanted)), 0, mostLabels) {
		if manifest.AllowsLabel(cluster.CanonicalLabel(key)) {
			changes = append(changes, change{func(d *draft) {
				d.template.Labels = labels.Merge(d.template.Labels, labels.Set{key: wanted[key]})
				if p := d.provisioner; p != nil {
					p.Spec.Requirements = slices.DeleteFunc(p.Spec.Requirements, func(r v1alpha1.Requirement) bool { return r.Key == key })
				}
			}, saying("give its nodes the label %s=%s", key, wanted[key])})
		}
	}
	return changes
}

// setupChanges make more room on a node of the same type.
func setupChanges(now *draft, pod *cluster.Pod) (changes []change) {
	if storage := pod.Shape.Requests.Storage; storage > 0 && storage < maxVolumeBytes {
		// The kubelet keeps a tenth of the volume free, and images need room too.
		size := resource.NewQuantity((storage*5/4>>30+10)<<30, resource.BinarySI)
		changes = append(changes, change{func(d *draft) {
			disks := catalog.Disks(*d.provider)
			for i := range disks {
				disks[i].EBS.VolumeSize = size
			}
			d.provider.BlockDeviceMappings = disks
		}, saying("make the pods' volume %s in provider.blockDeviceMappings", size)})
	}
	if !now.provider.Network.PodENIs && pod.Shape.Requests.Get("vpc.amazonaws.com/pod-eni") > 0 {
		changes = append(changes, change{func(d *draft) { d.provider.Network.PodENIs = true }, saying("set provider.network.podENIs")})
	}
	if now.template.Kubelet.MaxPods != nil {
		changes = append(changes, change{func(d *draft) { d.template.Kubelet.MaxPods = nil }, saying("raise kubelet.maxPods, or leave it out")})
	}
	return changes
}

const maxVolumeBytes = 12 << 40

// widest is what a requirement on these keys opens up to. With none at all, a Provisioner allows less.
var widest = []v1alpha1.Requirement{
	{Key: corev1.LabelArchStable, Operator: v1alpha1.OpIn, Values: []string{"amd64", "arm64"}},
	{Key: v1alpha1.LabelCapacityType, Operator: v1alpha1.OpIn, Values: []string{string(v1alpha1.OnDemand), string(v1alpha1.Spot)}},
	{Key: v1alpha1.LabelInstanceCategory, Operator: v1alpha1.OpExists},
}

func requirementChanges(spec *v1alpha1.ProvisionerSpec) (changes []change) {
	stated := lo.GroupBy(spec.Requirements, func(r v1alpha1.Requirement) string { return r.Key })
	for _, key := range lo.Union(lo.Map(widest, requirementKey), lo.Map(spec.Requirements, requirementKey)) {
		changes = append(changes, change{func(d *draft) {
			others := slices.DeleteFunc(d.provisioner.Spec.Requirements, func(r v1alpha1.Requirement) bool { return r.Key == key })
			d.provisioner.Spec.Requirements = slices.Concat(others, lo.Filter(widest, func(r v1alpha1.Requirement, _ int) bool { return r.Key == key }))
		}, func(o outcome) string {
			value, present := o.machine.Source.NodeLabels(o.machine.Offering).Lookup(key)
			broken, found := lo.Find(stated[key], func(r v1alpha1.Requirement) bool { return !r.Allows(value, present) })
			switch {
			case !found && slices.ContainsFunc(stated[key], func(r v1alpha1.Requirement) bool { return r.MinValues > 0 }):
				return "lower minValues in its requirement on " + key
			case !present:
				return "drop its requirement on " + key
			case found:
				return fmt.Sprintf("allow %s=%s, where it requires %s %s", key, value, broken.Operator, lo.Ellipsis(strings.Join(broken.Values, ","), 60))
			default:
				return fmt.Sprintf("allow %s=%s in its requirements", key, value)
			}
		}})
	}
	return changes
}

func requirementKey(r v1alpha1.Requirement, _ int) string { return r.Key }
