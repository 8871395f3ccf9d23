package planner

import (
	"fmt"
	"testing"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/test/fixtures/random"
)

func TestPlansKeepToTheSubnetsAddresses(t *testing.T) {
	forAll(t, func(r random.Source) scenario {
		s, free := withEveryRule(r), map[string]int32{}
		for _, zone := range random.Zones {
			free["subnet-"+zone] = random.One[int32](r, 0, 3, 11, 30, 60, 4000)
		}
		for _, object := range s.objects {
			if provisioner, is := object.(*v1alpha1.Provisioner); is {
				provisioner.Status.FreeAddresses = free
			}
		}
		return s
	}, isValid)
}

// keepsToAddresses counts one address for each new machine, and one for each of its pods. A Provisioner here has one subnet in
// each zone, and one with a pod limit has no VPC CNI.
func (c checker) keepsToAddresses() error {
	used := map[string]int32{}
	for _, machine := range c.plan.Machines {
		provisioner, subnet := machine.Source.Provisioner, "subnet-"+machine.Offering.Zone
		used[subnet]++
		if provisioner.Spec.Kubelet.MaxPods == nil {
			used[subnet] += int32(len(machine.Pods))
		}
		if free, known := provisioner.Status.FreeAddresses[subnet]; known && used[subnet] > free {
			return fmt.Errorf("%s has %d free addresses, and the plan needs %d", subnet, free, used[subnet])
		}
	}
	return nil
}
