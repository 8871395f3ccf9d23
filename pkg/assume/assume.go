package assume

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/internal/words"
	"github.com/fleetwright/fleetwright/pkg/karpenter"
	"github.com/fleetwright/fleetwright/pkg/manifest"
)

// assumeProvisioners adds Provisioners if the input has none, so that anyone can try Fleetwright. It converts Karpenter's
// NodePools, or else imitates the nodes, or else adds a default one.
func (in *Input) assumeProvisioners() (warnings []string, err error) {
	for object := range manifest.All[manifest.Object](in.set) {
		pool, isPool := object.(v1alpha1.Pool)
		if _, isProvisioner := object.(*v1alpha1.Provisioner); isProvisioner || isPool && v1alpha1.Autoscales(pool) {
			return nil, nil
		}
	}
	converted, err := karpenter.Convert(in.set, karpenter.Options{})
	if err != nil {
		// A running cluster's pools are valid for Karpenter, and one that we cannot take must not stop the estimate.
		if len(list[*corev1.Node](in)) == 0 {
			return nil, err
		}
		warnings = strings.Split(err.Error(), "\n")
	}
	if len(converted.LeftOut) > 0 {
		in.note("Some of Karpenter's pools cannot be converted, and are left out: %s. `fleetwright convert` says why.",
			words.Some(converted.LeftOut, 5))
		in.Unconverted = map[string]bool{}
		for node := range manifest.All[*corev1.Node](in.set) {
			in.Unconverted[node.Name] = slices.Contains(converted.LeftOut, karpenter.PoolOf(node.Labels))
		}
	}
	provisioners := converted.Provisioners
	if len(provisioners) > 0 {
		in.note("There is no Provisioner, so Karpenter's pools are converted: %s.", names(provisioners))
		if converted.HasAutoMode {
			in.assumeAddOnsRun()
		}
	} else if fromNodes := in.provisionersFromNodes(); len(fromNodes) > 0 {
		provisioners = fromNodes
		in.note("There is no Provisioner, so each kind of node gets one with its taints, labels, architecture and capacity type: %s. "+
			"A pod may move to any that its selectors allow, on types no older than the oldest node's.", names(provisioners))
	} else {
		in.note("There is no Provisioner, so a default one is used: Linux, amd64, on-demand.")
		empty := lo.Must(manifest.NewProvisioner(metav1.ObjectMeta{Name: "default"}, v1alpha1.ProvisionerSpec{}))
		provisioners = append(provisioners, empty)
	}
	if len(converted.Warnings) > 0 {
		count := words.Count(len(converted.Warnings), "warning")
		warnings = append(warnings, fmt.Sprintf("converting Karpenter's objects gave %s; `fleetwright convert` lists them", count))
	}
	zones := in.zones()
	for _, untyped := range provisioners {
		object, err := manifest.Typed(untyped)
		if err != nil {
			return warnings, fmt.Errorf("the Provisioner for the pool %q: %w", untyped.GetName(), err)
		}
		provisioner := object.(*v1alpha1.Provisioner)
		// The cluster has subnets where it has nodes, and perhaps nowhere else.
		provisioner.Status.Subnets = lo.Map(zones, func(zone string, _ int) v1alpha1.Subnet { return v1alpha1.Subnet{Zone: zone} })
		in.set.Add(provisioner)
		if provisioner.Spec.Replicas != nil {
			in.assumeMembers(provisioner.Name)
		}
	}
	return warnings, nil
}

// assumeMembers gives the nodes of a static NodePool to its Provisioner, which would otherwise launch as many again.
func (in *Input) assumeMembers(pool string) {
	for _, node := range list[*corev1.Node](in) {
		if karpenter.PoolOf(node.Labels) == pool {
			node = new(*node) // An informer may own it.
			node.Labels = lo.Assign(node.Labels, map[string]string{v1alpha1.LabelProvisioner: pool})
			in.set.Add(node)
		}
	}
}

func names(objects []*unstructured.Unstructured) string {
	return words.Some(lo.Map(objects, func(object *unstructured.Unstructured, _ int) string { return object.GetName() }), 5)
}

// assumeLabels gives our nodes in a hand-written file the labels that real ones have. Without them, they would seem to have
// drifted.
func (in *Input) assumeLabels() {
	for node := range manifest.All[*corev1.Node](in.set) {
		if instance, t := in.instanceOf(node); t != nil && node.Labels[v1alpha1.LabelProvisioner] != "" {
			node = new(*node) // An informer may own it.
			node.Labels = lo.Assign(t.Labels(), map[string]string{v1alpha1.LabelCapacityType: string(instance.CapacityType)}, node.Labels)
			in.set.Add(node)
		}
	}
}
