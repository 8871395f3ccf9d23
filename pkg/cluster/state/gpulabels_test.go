package state_test

import (
	"testing"

	"github.com/samber/lo"
	kube "k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/devices"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestGPUsArePredictedOnlyWhereSomethingSetsTheLabelThatTheDriverSelects(t *testing.T) {
	const (
		present    = "nvidia.com/gpu.present"
		discovered = "feature.node.kubernetes.io/pci-10de.present"
		old        = "amazon-eks-node-al2023-x86_64-nvidia-1.34-v20260901"
	)
	discovery := Pod("nfd-worker").DaemonSet()
	labelled := Machine("a", "g4dn.xlarge", ZoneA).WithNode(func(node NodeBuilder) { node.Label(present, "true") })
	for name, test := range map[string]struct {
		image, selects string
		beside         kube.Object
		want           bool
	}{
		"AL2023":                    {"amazon-eks-node-al2023-x86_64-nvidia-1.35-v20260901", present, nil, true},
		"AL2023 for 1.34":           {old, present, nil, false},
		"an early AL2023":           {"amazon-eks-node-al2023-x86_64-nvidia-1.35-v20260114", present, nil, false},
		"Bottlerocket":              {"bottlerocket-aws-k8s-1.36-nvidia-x86_64-v1.100.0-0a1b2c3d", present, nil, true},
		"Bottlerocket for 1.34":     {"bottlerocket-aws-k8s-1.34-nvidia-x86_64-v1.60.0-0a1b2c3d", present, nil, false},
		"an early Bottlerocket":     {"bottlerocket-aws-k8s-1.35-nvidia-x86_64-v1.56.0-0a1b2c3d", present, nil, false},
		"a user's image":            {"ubuntu-1.35-v20260901", present, nil, false},
		"an image that EKS picks":   {"", present, nil, false},
		"a running node shows it":   {old, present, labelled, true},
		"no image sets discovery's": {"amazon-eks-node-al2023-x86_64-nvidia-1.35-v20260901", discovered, nil, false},
		"discovery":                 {old, discovered, discovery, true},
		"discovery on other nodes":  {old, discovered, Pod("nfd-worker").Select("team", "a").DaemonSet(), false},
		"discovery and no operator": {old, present, discovery, false},
		"the operator":              {old, present, Pod("gpu-operator-node-feature-discovery-worker").DaemonSet(), true},
		"the operator's own driver": {old, "nvidia.com/gpu.deploy.dra-driver", discovery, true},
	} {
		t.Run(name, func(t *testing.T) {
			provisioner := Provisioner("default").Types("g4dn.xlarge").With(func(p *v1alpha1.Provisioner) {
				p.Status.AMIs[0].Name = test.image
			})
			cache := online(provisioner, devices.WellKnownClass(devices.NVIDIADriver), Pod("trainer").ClaimFrom("one"),
				Pod("nvidia-dra-driver").Select(test.selects, "true").DaemonSet())
			snap(cache)
			if test.beside != nil {
				Update(cache, test.beside)
			}
			same(t, lo.SomeBy(snap(cache).NodeSources[0].Offerings, func(o cluster.Offering) bool { return o.Devices != nil }), test.want)
		})
	}
}
