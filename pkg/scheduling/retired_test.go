package scheduling_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestRetiredFamiliesAreLaunchedOnlyWhenNamed(t *testing.T) {
	const category = v1alpha1.LabelInstanceCategory
	open := func() testobjects.ProvisionerBuilder { return testobjects.Provisioner("default") }
	small := func() testobjects.PodBuilder { return testobjects.Pod("web").Requests("300m", "2Gi") }
	for name, test := range map[string]struct {
		provisioner testobjects.ProvisionerBuilder
		pod         testobjects.PodBuilder
		retired     bool
	}{
		"by default":                    {open(), small(), false},
		"in a Provisioner's categories": {open().Require(category, v1alpha1.OpIn, "c", "m", "r"), small(), false},
		"in a pod's category":           {open(), small().Require(category, corev1.NodeSelectorOpIn, "m"), false},
		"by the Provisioner":            {open().Families("m3"), small(), true},
		"by the pod":                    {open(), small().Select(corev1.LabelInstanceTypeStable, "m4.large"), true},
	} {
		plan := scheduling.Plan(testobjects.Snapshot(test.provisioner, test.pod))
		if len(plan.Machines) != 1 {
			t.Fatalf("%s: got %d machines, and %v", name, len(plan.Machines), plan.Unschedulable)
		}
		retired := slices.ContainsFunc(plan.Machines[0].Candidates, func(c v1alpha1.Candidate) bool {
			return testobjects.Catalog().Type(c.InstanceType).Retired()
		})
		if retired != test.retired {
			t.Errorf("%s: it may launch %v", name, plan.Machines[0].Candidates)
		}
	}
	old := small().Select(v1alpha1.LabelInstanceGeneration, "4").Select(category, "m")
	refused := scheduling.Plan(testobjects.Snapshot(open(), old)).Unschedulable
	if len(refused) != 1 || !strings.Contains(refused[0].Reason, "only retired types suit it, such as m4.large") {
		t.Errorf("got %+v", refused)
	}
}
