package machines_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws"
	"github.com/fleetwright/fleetwright/pkg/controllers/delivery"
	"github.com/fleetwright/fleetwright/pkg/controllers/lifecycle"
	"github.com/fleetwright/fleetwright/pkg/controllers/pools"
	"github.com/fleetwright/fleetwright/pkg/controllers/provisioning"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/settings"
	"github.com/fleetwright/fleetwright/test/fixtures/account"
	build "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// inAccount runs the provisioning loop too, in an account that has this catalog and its region.
func inAccount(types *catalog.Catalog) func(*rig) {
	return func(r *rig) {
		r.sim = awssim.New(awssim.Options{Clock: r.clock, Catalog: types})
		r.more = func(env loop.Env, _ *aws.Provider) []loop.Loop { return []loop.Loop{provisioning.New(env)} }
	}
}

func withPoolGates(enabled string) func(*rig) {
	return func(r *rig) {
		gates := settings.NewGates()
		lo.Must0(gates.Set(enabled))
		r.more = func(env loop.Env, provider *aws.Provider) []loop.Loop {
			return []loop.Loop{lifecycle.New(env), delivery.New(env), pools.New(env, provider, gates)}
		}
	}
}

// addPool makes a pool, and waits until it is ready.
func (r *rig) addPool(pool v1alpha1.Pool) *poolRig {
	r.Helper()
	pool.SetName("workers")
	spec := pool.PoolSpec()
	spec.MaxSize, spec.InstanceTypes, spec.Provider.AMIFamily = 6, []string{"m5.large"}, v1alpha1.AL2023
	r.create(pool)
	r.runBooting(time.Minute)
	added := &poolRig{rig: r, pool: pool, first: r.live()}
	if ready := added.condition(v1alpha1.ConditionReady); ready.Status != metav1.ConditionTrue {
		r.Fatalf("the pool is not ready: %+v", ready)
	}
	return added
}

func TestTheCheapestArmNodeIsOneThatCanJoin(t *testing.T) {
	r := newRig(t, inAccount(account.Catalog("a1.large", "m6g.large")))
	r.edit("default", func(spec *v1alpha1.ProvisionerSpec) {
		spec.Provider.AMIFamily = v1alpha1.Bottlerocket
		spec.Requirements = []v1alpha1.Requirement{{Key: corev1.LabelArchStable, Operator: v1alpha1.OpIn, Values: []string{"arm64"}}}
	})
	r.addPod(build.Pod("web"))
	r.run(15 * time.Second)
	if got := lo.FirstOrEmpty(r.sim.Instances()); got.Boot != awssim.BootSucceeds {
		t.Errorf("it launched %q, which boots as %q", got.Type, got.Boot)
	}
}

func TestARecreatedNodeGroupGetsNodes(t *testing.T) {
	for _, region := range []string{"us-east-1", "cn-north-1"} {
		r := newRig(t, inAccount(fewTypesIn(region)), withPoolGates("AllAlpha=true"))
		for range 2 {
			pool := nodeGroupPool(1)
			pool.Spec.Provider.Role = ""
			r.addPool(pool)
			r.delete(pool)
			r.run(2 * time.Minute)
		}
		if deleted := r.calls("iam:DeleteRole"); deleted != 2 {
			t.Errorf("%s: %d roles were deleted, want 2", region, deleted)
		}
	}
}

func fewTypesIn(region string) *catalog.Catalog {
	few := catalog.EmbeddedIn(region, region+"a", region+"b", region+"c")
	few.Types = lo.Filter(few.Types, func(t *catalog.InstanceType, _ int) bool { return fewTypes().Type(t.Name) != nil })
	return few
}

// The bubble's clock counts the time that calls hang, which the rig's own clock does not see.
func TestItLaunchesInAnyRegionWithNoPricingAndNoIAM(t *testing.T) {
	for region, says := range map[string]string{
		"ap-south-1":     "built-in list prices of 4 April 2025, as the Pricing API failed",
		"us-gov-west-1":  "built-in list prices of 20 July 2026, as us-gov-west-1 has no Pricing API",
		"cn-north-1":     "built-in estimates in yuan",
		"eusc-de-east-1": "built-in estimates",
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			r := newRig(t, inAccount(fewTypesIn(region)), func(r *rig) { r.cutOff("pricing", "iam") })
			r.addPod(build.Pod("web"))
			r.run(3 * time.Second)
			r.wantReady("default", metav1.ConditionTrue, "")
			r.wantPaired(1)
			if waited := time.Since(start); waited > 4*time.Second {
				t.Errorf("%s: the launch waited for %s", region, waited)
			}
			if got := r.builtInPrices(); !strings.Contains(got, says) {
				t.Errorf("%s: the Provisioner says %q", region, got)
			}
			r.sim.ClearFaults()
			r.run(10 * time.Second)
			if got := r.builtInPrices(); (got != "") != (region == "us-gov-west-1") {
				t.Errorf("%s: with every endpoint in reach, the Provisioner says %q", region, got)
			}
		})
	}
}

func (r *rig) cutOff(services ...string) {
	for _, service := range services {
		r.inject(fault.Fault{Kind: fault.Unreachable, Scope: fault.Scope{Action: service + ":*"}})
	}
}

func (r *rig) builtInPrices() string {
	return lo.FromPtr(meta.FindStatusCondition(r.provisioner("default").Status.Conditions, v1alpha1.ConditionBuiltInPrices)).Message
}

func TestAProfileIsStillRemovedAfterOneCheckWentUnanswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.edit("default", func(spec *v1alpha1.ProvisionerSpec) { spec.Provider.Role = awssim.NodeRole })
		r.inject(fault.Fault{Kind: fault.Unreachable, Scope: fault.Scope{Action: "iam:*"}, Count: 1})
		r.run(2 * time.Minute)
		r.delete(r.provisioner("default"))
		r.run(time.Second)
		if r.provisioner("default") != nil || r.calls("iam:DeleteInstanceProfile") != 1 {
			t.Error("the Provisioner or its instance profile is left")
		}
	})
}

func TestWithNoIAMOnlyANewProfileIsOutOfReach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, withPoolGates("AllAlpha=true"))
		withRole := func(spec *v1alpha1.ProvisionerSpec) { spec.Provider.Role = awssim.NodeRole }
		r.addProvisioner("before", withRole)
		r.run(time.Second)
		r.cutOff("iam")
		r.addProvisioner("after", withRole)
		r.restart()
		r.edit("before", func(spec *v1alpha1.ProvisionerSpec) { spec.Provider.DetailedMonitoring = true })
		r.wantReady("before", metav1.ConditionTrue, "")
		r.wantReady("after", metav1.ConditionUnknown, "set instanceProfile")
		r.delete(r.provisioner("after"))
		r.addPool(nodeGroupPool(1))
		for name, limit := range map[string]time.Duration{"default": 0, "before": 2 * time.Second} {
			start := time.Now()
			r.delete(r.provisioner(name))
			r.run(longestPause)
			if waited := time.Since(start); r.provisioner(name) != nil || waited > limit {
				t.Errorf("%s is still there, or waited for %s", name, waited)
			}
		}
	})
}

func TestNewTagsGoInAPoolsTemplateAndReplaceNoNode(t *testing.T) {
	for _, pool := range []v1alpha1.Pool{machinePool(2), nodeGroupPool(2)} {
		r := newRig(t, withNodeLoops).addPool(pool)
		r.edit(func(spec *v1alpha1.PoolSpec) { spec.Provider.Tags = map[string]string{"cost-center": "42"} })
		r.runBooting(30 * time.Second)
		r.inject(fault.Fault{Kind: fault.FailCall, Scope: fault.Scope{Action: "DescribeSubnets"}, For: 30 * time.Second})
		r.restart()
		r.runBooting(90 * time.Second)
		r.want(2, "UpToDate", "")
		if len(r.sim.Instances()) != 2 {
			t.Errorf("%s: a replacement was launched", pool.Ref())
		}
		template := pool.PoolStatus().LaunchTemplate
		versions := lo.Must(ec2.NewFromConfig(account.Config(r.sim)).DescribeLaunchTemplateVersions(t.Context(),
			&ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: &template.ID, Versions: []string{fmt.Sprint(template.Version)}}))
		var tagged []ec2types.ResourceType
		for _, resource := range versions.LaunchTemplateVersions[0].LaunchTemplateData.TagSpecifications {
			if slices.ContainsFunc(resource.Tags, func(tag ec2types.Tag) bool { return *tag.Key == "cost-center" }) {
				tagged = append(tagged, resource.ResourceType)
			}
		}
		if template.Version != 2 || !lo.ElementsMatch(tagged, []ec2types.ResourceType{"instance", "volume", "network-interface"}) {
			t.Errorf("%s: version %d tags %v", pool.Ref(), template.Version, tagged)
		}
	}
}

func TestANodeGroupGetsPublicSubnetsOnlyWhenAsked(t *testing.T) {
	for public, want := range map[bool]int{false: 6, true: 9} {
		pool := nodeGroupPool(1)
		pool.Spec.Provider.AssociatePublicIPAddress = lo.EmptyableToPtr(public)
		r := newRig(t, withNodeLoops).addPool(pool)
		group := lo.Must(r.provider.Group(t.Context(), pool.Status.AutoScalingGroup, ""))
		if len(group.Subnets) != want || len(pool.Status.Subnets) != want {
			t.Errorf("it has %d subnets and reports %d, want %d", len(group.Subnets), len(pool.Status.Subnets), want)
		}
	}
}

func TestAPoolDrainsWhatItGivesUpWithItsOwnGateAlone(t *testing.T) {
	for _, pool := range []v1alpha1.Pool{machinePool(3), nodeGroupPool(3)} {
		t.Run(string(pool.Ref().Kind), func(t *testing.T) {
			r := newRig(t, withPoolGates("MachinePools=true,ManagedMachinePools=true")).addPool(pool)
			if pool.Ref().Kind == v1alpha1.KindMachinePool {
				r.changeTemplate() // Its outdated nodes must not start to roll.
			}
			r.addPod(build.Pod("web").On(r.first[0]))
			r.addPod(build.Pod("db").On(r.first[1]))
			var evicted []string
			refused := true
			r.trip = func(point string) error {
				pod, evicts := strings.CutPrefix(point, "evict ")
				if evicts && refused {
					return apierrors.NewTooManyRequests("its budget forbids it", 0)
				} else if evicts {
					evicted = append(evicted, pod)
				}
				return nil
			}
			r.edit(func(spec *v1alpha1.PoolSpec) { spec.Replicas = new(int32(1)) })
			r.runBooting(4 * time.Minute)
			if live := r.live(); !lo.ElementsMatch(live, r.first[:2]) {
				t.Fatalf("%v run, want the two with pods: %v", live, r.first[:2])
			}
			refused = false
			r.runBooting(2 * time.Minute)
			if len(r.live()) != 1 || len(evicted) != 1 || len(r.machines()) > 0 || len(r.sim.Instances()) != 3 {
				t.Fatalf("%v run with %d Machines, and %v were evicted", r.live(), len(r.machines()), evicted)
			}
			r.delete(pool)
			r.runBooting(2 * time.Minute)
			if len(r.live()) != 0 || len(evicted) != 2 {
				t.Errorf("after the deletion %v run, and %v were evicted", r.live(), evicted)
			}
		})
	}
}
