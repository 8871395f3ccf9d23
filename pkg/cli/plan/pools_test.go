package plan

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/fleetwright/fleetwright/pkg/cli/internal/clitest"
)

// summarize returns the machines, the Fargate pods and the number of pods with no place.
func summarize(t *testing.T, kind, spec, workload string) string {
	t.Helper()
	outcome := clitest.Run(t, New(),
		workload+fmt.Sprintf("---\n{apiVersion: fleetwright.sh/v1alpha1, kind: %s, metadata: {name: p}, spec: %s}", kind, spec),
		"-f", "-", "-o", "json")
	var got struct {
		Machines []struct{ Provisioner, Zone string }
		Fargate  []struct {
			Profile        string
			VCPU, MemoryGB float64
		}
		Unschedulable []struct{}
	}
	if err := json.Unmarshal([]byte(outcome.Stdout), &got); err != nil {
		t.Fatalf("%v: %+v", err, outcome)
	}
	return fmt.Sprint(got.Machines, got.Fargate, len(got.Unschedulable))
}

func TestFargatePodsGetASizeAndNoNode(t *testing.T) {
	for requests, want := range map[string]string{
		"":                         "[] [{p 0.25 0.5}] 0",
		"cpu: 250m, memory: 256Mi": "[] [{p 0.25 0.5}] 0",
		"cpu: 250m, memory: 2Gi":   "[] [{p 0.5 3}] 0",
		"cpu: 1, memory: 8Gi":      "[] [{p 2 9}] 0",
		"cpu: 5, memory: 17Gi":     "[] [{p 8 20}] 0",
		"cpu: 16, memory: 120Gi":   "[] [] 1",
	} {
		if got := summarize(t, "FargateProfile", `{selectors: [{namespace: "d?fa*"}]}`, clitest.Deployment(1, requests, "")); got != want {
			t.Errorf("%s: got %s, want %s", requests, got, want)
		}
	}
	got := summarize(t, "FargateProfile", `{selectors: [{namespace: "*", labels: {"*/[a": "*"}}]}`, clitest.Deployment(1, "cpu: 1", ""))
	if got != "[{default us-east-1a}] [] 0" {
		t.Errorf("a pod that is not selected: %s", got)
	}
}

func TestAPoolOffersWhatAllOfItsInstancesHave(t *testing.T) {
	const pool = "{instanceTypes: [c5.xlarge, r5.large], maxSize: 2, autoscaling: {}}"
	for _, c := range []struct {
		replicas             int
		requests, more, want string
	}{
		{3, "cpu: 1500m", "", "[{MachinePool/p } {MachinePool/p }] [] 1"},
		{1, "cpu: 3", "", "[] [] 1"},
		{1, "memory: 10Gi", "", "[] [] 1"},
		{
			1, "cpu: 1", "nodeSelector: {kubernetes.io/arch: amd64, fleetwright.sh/machine-pool: p, karpenter.sh/capacity-type: on-demand}",
			"[{MachinePool/p }] [] 0",
		},
		{1, "cpu: 1", "nodeSelector: {node.kubernetes.io/instance-type: r5.large}", "[] [] 1"},
		{1, "cpu: 1", "nodeSelector: {topology.kubernetes.io/zone: us-east-1a}", "[] [] 1"},
	} {
		if got := summarize(t, "MachinePool", pool, clitest.Deployment(c.replicas, c.requests, c.more)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestAPoolOfFixedSizeIsNoSaving(t *testing.T) {
	const idle = `
{apiVersion: fleetwright.sh/v1alpha1, kind: MachinePool, metadata: {name: p}, spec: {maxSize: 3, %s, instanceTypes: [m5.large]}}
---
{apiVersion: fleetwright.sh/v1alpha1, kind: Machine, metadata: {name: m}, spec: {pool: {kind: MachinePool, name: p}},
 status: {providerID: "aws:///us-east-1a/i-1", instanceType: m5.large, zone: us-east-1a, capacityType: on-demand, pricePerHour: "0.096"}}
`
	for sizing, want := range map[string]float64{"replicas: 1": 0, "autoscaling: {}": 0.096} {
		if r, _ := planned(t, fmt.Sprintf(idle, sizing)); r.Comparison.SavingPerHour != want {
			t.Errorf("%s: want a saving of %v, got %+v", sizing, want, r.Comparison)
		}
	}
}

func TestReplicasGetTwoInstancesOfAPoolThatHasThem(t *testing.T) {
	for most, want := range map[int]int{1: 1, 5: 2} {
		pool := fmt.Sprintf("---\n{apiVersion: fleetwright.sh/v1alpha1, kind: MachinePool, metadata: {name: p}, "+
			"spec: {instanceTypes: [m5.large], maxSize: %d, autoscaling: {}}}", most)
		r, _ := planned(t, clitest.Deployment(3, "cpu: 100m", "")+pool)
		if len(r.Machines) != want || len(r.Unschedulable) > 0 || len(r.UnkeptPreferences) != 2-want {
			t.Errorf("with at most %d instances, want %d: %+v", most, want, r)
		}
	}
}
