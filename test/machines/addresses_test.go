package machines_test

import (
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

func TestALaunchKeepsToThePlannedSubnetAndTheStatusCountsIt(t *testing.T) {
	r := newRig(t)
	r.run(time.Minute)
	r.edit("default", func(spec *v1alpha1.ProvisionerSpec) {
		spec.Provider.SubnetSelectorTerms = []v1alpha1.SelectorTerm{{Name: "sandbox-small-a"}, {Name: "sandbox-private-a1"}}
	})
	free := r.provisioner("default").Status.FreeAddresses
	small, found := lo.FindKey(free, 11)
	if !found || len(free) != 2 {
		t.Fatalf("the free addresses are %v, want those of two subnets, and 11 in one", free)
	}

	r.addMachines("any", 1)
	r.addMachines("planned", 2, func(spec *v1alpha1.MachineSpec) { spec.Subnet = small })
	r.run(2 * time.Minute)
	inSmall := lo.Map(r.machines(), func(m v1alpha1.Machine, _ int) bool { return m.Status.SubnetID == small })
	if !slices.Equal(inSmall, []bool{false, true, true}) {
		t.Errorf("the Machines are in the small subnet: %v, want only the two that name it", inSmall)
	}
	if left := r.provisioner("default").Status.FreeAddresses[small]; left != 9 {
		t.Errorf("the small subnet has %d addresses left, want 9", left)
	}
}
