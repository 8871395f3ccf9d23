package explain

import (
	"fmt"
	"math"
	"slices"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/source"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

func maxSizeChange(nodeSource *cluster.NodeSource) change {
	return change{func(d *sourceDraft) { d.pool.PoolSpec().MaxSize = math.MaxInt32 }, func(o outcome) string {
		needed := nodeSource.Used.Nodes + int64(lo.CountBy(o.result.Machines, launchedFrom(nodeSource)))
		return fmt.Sprintf("raise its maxSize from %d to %d", nodeSource.Pool.PoolSpec().MaxSize, needed)
	}}
}

// typeChanges give a pool the one instance type that a Provisioner in its place would choose, after the other changes. Adding
// a type would not help, since a plan counts only on what all of a pool's types have.
func (q podQuery) typeChanges(input *source.Input, nodeSource *cluster.NodeSource, others []change) []change {
	d := q.change(nodeSource, others)
	capacityTypes := lo.Map(d.pool.CapacityTypes(), func(c v1alpha1.CapacityType, _ int) string { return string(c) })
	spec := v1alpha1.ProvisionerSpec{NodeTemplate: *d.template, Provider: *d.provider}
	spec.Requirements = slices.Concat(widestRequirements, []v1alpha1.Requirement{
		{Key: v1alpha1.LabelCapacityType, Operator: v1alpha1.OpIn, Values: capacityTypes},
	})
	spec.Labels = d.pool.NodeLabels()
	free := input.NodeSource(&v1alpha1.Provisioner{
		ObjectMeta: metav1.ObjectMeta{Name: d.pool.GetName()}, Spec: spec,
		Status: v1alpha1.ProvisionerStatus{Resolved: d.pool.PoolStatus().Resolved},
	})
	free.NotReady = "" // No controller has looked at it.
	alone := *q.snapshot
	alone.Pending, alone.NodeSources, alone.Policy = []*cluster.Pod{q.pod}, []*cluster.NodeSource{free}, d.policy
	found := podQuery{&alone, q.pod}.placeBy(free)
	if found == nil {
		return nil
	}
	name := found.machine.Offering.Type.Name
	return []change{{
		func(d *sourceDraft) { d.pool.PoolSpec().InstanceTypes = []string{name} },
		fixedText("make %s its only instance type", name),
	}}
}
