package stored_test

import (
	"net/url"
	"testing"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func lastTemplate(sim *awssim.Simulator) url.Values {
	call, _, _ := lo.FindLastIndexOf(sim.Requests().Recent, func(r awssim.Request) bool { return r.Action == "ec2:CreateLaunchTemplate" })
	return lo.Must(url.ParseQuery(call.Body))
}

// A hash covers the rendered user data. A new one for the same pool is a new version, which replaces all of its
// nodes. The pool's also covers the ids that the simulator gives its images and security groups.
func TestLaunchTemplatesKeepTheirHashes(t *testing.T) {
	for family, want := range map[v1alpha1.AMIFamily][3]string{
		v1alpha1.AL2023: {
			"fleetwright-pool-e68fb4f6eacb0988263a1a8ac57b52ce", "fleetwright-641bd59a92f63b8a50e5ab52242ebe57",
			"fleetwright-f9210cbd49eef4a83385515e09b751f9",
		},
		v1alpha1.Bottlerocket: {
			"fleetwright-pool-e68fb4f6eacb0988263a1a8ac57b52ce", "fleetwright-9252c57d3181c6b97dc32f82c307c6fa",
			"fleetwright-ad12009c629ab3ec9124d4f88197484e",
		},
	} {
		sim, provider := account(t)
		pool, provisioner := stored[v1alpha1.MachinePool]("workers"), stored[v1alpha1.Provisioner]("default")
		pool.Spec.Provider.AMIFamily, provisioner.Spec.Provider.AMIFamily = family, family
		lo.Must(provider.ResolvePool(t.Context(), pool, testobjects.Catalog()))
		ofPool := lastTemplate(sim)
		lo.Must(provider.Prepare(t.Context(), cloud.LaunchRequest{
			Provisioner: provisioner, Spec: stored[v1alpha1.Machine]("default-running").Spec, Size: 1, Catalog: testobjects.Catalog(),
		}))
		if got := [3]string{
			ofPool.Get("LaunchTemplateName"), ofPool.Get("VersionDescription"), lastTemplate(sim).Get("LaunchTemplateName"),
		}; got != want {
			t.Errorf("%s: the pool's template, its version and the Provisioner's template are %q, want %q", family, got, want)
		}
	}
}
