package scheduling_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func storing(amount string) testobjects.PodBuilder {
	return batch("p", "100m", "100Mi", "ephemeral-storage", amount)
}

func mapping(device, size string) func(*v1alpha1.Provisioner) {
	return func(p *v1alpha1.Provisioner) {
		disk := v1alpha1.BlockDeviceMapping{DeviceName: device}
		if size != "" {
			disk.EBS.VolumeSize = new(resource.MustParse(size))
		}
		p.Spec.Provider.BlockDeviceMappings = append(p.Spec.Provider.BlockDeviceMappings, disk)
	}
}

func custom(p *v1alpha1.Provisioner) { p.Spec.Provider.AMIFamily = v1alpha1.Custom }

func raid(p *v1alpha1.Provisioner) { p.Spec.Provider.InstanceStorePolicy = v1alpha1.InstanceStoreRAID0 }

func TestTheDiskGrowsWithTheNodeAndItsPods(t *testing.T) {
	agent := pod("agent").Requests("100m", "100Mi", "ephemeral-storage", "30Gi").DaemonSet()
	ownImage := c5().With(custom).With(mapping("/dev/sda1", "300Gi"))
	spare := provisioner("spare").Families("m5")
	for name, c := range map[string]struct {
		objects objects
		want    []string
	}{
		"a small node":    {objects{c5(), storing("1Gi")}, []string{"c5.large 20 GiB, 1 pods"}},
		"a large node":    {objects{m5(), batch("p", "30", "1Gi")}, []string{"m5.8xlarge 120 GiB, 1 pods"}},
		"room for images": {objects{c5(), storing("15Gi")}, []string{"c5.large 40 GiB, 1 pods"}},
		"a large request": {objects{c5(), storing("200Gi")}, []string{"c5.large 240 GiB, 1 pods"}},
		"several":         {objects{c5(), storing("200Gi").Replicas(4)}, []string{"c5.large 960 GiB, 4 pods"}},
		"a DaemonSet's":   {objects{c5(), agent, storing("1Gi")}, []string{"c5.large 60 GiB, 1 pods"}},
		"an absurd DaemonSet's": {
			objects{c5(), pod("typo").Requests("100m", "100Mi", "ephemeral-storage", "30Ti").DaemonSet(), batch("p", "100m", "100Mi")},
			[]string{"c5.large 20 GiB, 1 pods"},
		},
		"an unsized mapping":    {objects{c5().With(mapping("/dev/xvda", "")), storing("200Gi")}, []string{"c5.large 240 GiB, 1 pods"}},
		"a sized one":           {objects{c5().With(mapping("/dev/xvda", "100Gi")), storing("200Gi")}, nil},
		"a Custom image":        {objects{c5().With(custom), storing("200Gi")}, nil},
		"a Custom image's root": {objects{ownImage, storing("200Gi")}, []string{"c5.large 0 GiB, 1 pods"}},
		"more than EBS has":     {objects{c5(), storing("20Ti")}, nil},
		"local disks": {
			objects{m5().With(families("m5", "m5d")).With(raid), storing("200Gi")}, []string{"m5d.2xlarge 0 GiB, 1 pods"},
		},
		"no local disks on offer": {objects{c5().With(raid), storing("200Gi")}, []string{"c5.large 240 GiB, 1 pods"}},
		"a limit": {
			objects{c5().Limits("ephemeral-storage", "500Gi"), storing("200Gi").Replicas(4)}, []string{"c5.large 480 GiB, 2 pods"},
		},
		"past a limit": {
			objects{c5().Weight(1).Limits("ephemeral-storage", "100Gi"), spare, storing("200Gi")}, []string{"m5.large 240 GiB, 1 pods"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, m := range scheduling.Plan(testobjects.Snapshot(c.objects...)).Machines {
				got = append(got, fmt.Sprintf("%s %d GiB, %d pods", m.Offering.Type.Name, m.Offering.Disk.GiB, len(m.Pods)))
			}
			slices.Sort(got)
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("machines (-want +got):\n%s", diff)
			}
		})
	}
}

func TestALimitOnStorageIsNamed(t *testing.T) {
	result := scheduling.Plan(testobjects.Snapshot(c5().Limits("ephemeral-storage", "500Gi"), storing("200Gi").Replicas(3)))
	expectRefusal(t, result, scheduling.RuleLimit, "its limit of 500Gi ephemeral-storage is reached")
}

func TestAMachineIsWhatItsPlanSaid(t *testing.T) {
	planned := scheduling.Plan(testobjects.Snapshot(c5(), storing("200Gi"))).Machines[0].Offering
	if volume := (planned.Cost - planned.Price) * 730; math.Abs(volume-240*0.08) > 1e-6 {
		t.Errorf("its volume costs $%v a month, want that of 240 GiB of gp3", volume)
	}
	booting := machine("m", "c5.large", zoneA).Launched().With(func(m *v1alpha1.Machine) { m.Spec.DiskSize = planned.Disk.GiB })
	snapshot := testobjects.Snapshot(c5(), booting)
	got := snapshot.Nodes[0]
	if math.Abs(got.Cost-planned.Cost) > 1e-9 || got.Allocatable.Storage != planned.Allocatable.Storage {
		t.Errorf("it costs %v with %d bytes, and the plan said %v with %d",
			got.Cost, got.Allocatable.Storage, planned.Cost, planned.Allocatable.Storage)
	}
	if used := snapshot.Used.Capacity.Storage; used != planned.Capacity.Storage {
		t.Errorf("it counts for %d bytes against limits, want %d", used, planned.Capacity.Storage)
	}
}
