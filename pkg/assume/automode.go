package assume

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/manifest"
)

// assumeAddOnsRun lets every DaemonSet run on new nodes that have Auto Mode's compute type. An estimate is for the cluster after
// its migration, and pods that select that label would otherwise hold on to their nodes.
func (in *Input) assumeAddOnsRun() {
	if !manifest.RequiredLabels(in.set).Has(cluster.LabelComputeType) {
		return
	}
	in.note("Some pods select %s=%s. A node gets that label only once no DaemonSet keeps off it, as aws-node and kube-proxy do "+
		"by default. The simplest way is to remove those selectors.", cluster.LabelComputeType, cluster.ComputeTypeAuto)
	for _, set := range list[*appsv1.DaemonSet](in) {
		set = set.DeepCopy() // An informer may own it.
		for _, exclusion := range cluster.AutoModeExclusions(set.Spec.Template.Spec.Affinity) {
			exclusion.Operator, exclusion.Values = corev1.NodeSelectorOpNotIn, []string{"fargate"}
			in.set.Add(set)
		}
	}
}
