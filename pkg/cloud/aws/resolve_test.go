package aws_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

const day = 24 * time.Hour

var nothing v1alpha1.Resolved

func selecting(term v1alpha1.AMISelectorTerm) v1alpha1.Provider {
	return v1alpha1.Provider{AMISelectorTerms: []v1alpha1.AMISelectorTerm{term}}
}

func imageIDs(resolved v1alpha1.Resolved) []string {
	return slices.Sorted(slices.Values(lo.Map(resolved.AMIs, func(ami v1alpha1.AMI, _ int) string { return ami.ID })))
}

func TestEachTypeGetsTheImageThatDrivesIt(t *testing.T) {
	a := newAccount(t)
	for instanceType, variant := range map[string]string{
		"m6g.large": "standard", "g5.xlarge": "nvidia", "g5g.xlarge": "nvidia", "inf1.xlarge": "neuron",
	} {
		a.launch(a.order(v1alpha1.Provider{}, 1, instanceType))
		if got := lo.LastOrEmpty(a.sim.Instances()).ImageVariant; got != variant {
			t.Errorf("%s runs the %s image", instanceType, got)
		}
	}
}

func TestPinnedAliasesAndNamesAgreeWithLatest(t *testing.T) {
	for family, pattern := range map[v1alpha1.AMIFamily]string{
		v1alpha1.AL2023: "amazon-eks-node-al2023-*-1.34-*", v1alpha1.Bottlerocket: "bottlerocket-aws-k8s-1.34-*",
	} {
		a := newAccountWith(t, awssim.Cluster{Version: "1.34"})
		latest := a.resolve(v1alpha1.Provider{AMIFamily: family}, nothing)
		if byName := a.resolve(selecting(v1alpha1.AMISelectorTerm{Name: pattern}), nothing); len(latest.AMIs) != 5 ||
			!slices.Equal(imageIDs(byName), imageIDs(latest)) {
			t.Errorf("by name %v, latest %v", byName.AMIs, latest.AMIs)
		}
		name := latest.AMIs[0].Name
		release, _, _ := strings.Cut(name[strings.LastIndex(name, "-v")+1:], "-")
		a.clock.Step(day)
		a.inject(fault.Fault{Kind: fault.NewImage})
		pinned := selecting(v1alpha1.AMISelectorTerm{Alias: strings.ToLower(string(family)) + "@" + release})
		pinned.AMIFamily = family
		if got := a.resolve(pinned, nothing); !slices.Equal(imageIDs(got), imageIDs(latest)) {
			t.Errorf("pinned to %s: %v", release, got.AMIs)
		}
		if now := a.resolve(v1alpha1.Provider{AMIFamily: family}, latest); lo.Some(imageIDs(now), imageIDs(latest)) {
			t.Errorf("latest is still %v", now.AMIs)
		}
	}
}

var freshImage = fault.Fault{Kind: fault.NewImage, Age: time.Second}

func TestLatestWaitsThreeDaysByDefault(t *testing.T) {
	for _, family := range []v1alpha1.AMIFamily{v1alpha1.AL2023, v1alpha1.Bottlerocket} {
		a, provider := newAccount(t), v1alpha1.Provider{AMIFamily: family}
		before := a.resolve(provider, nothing)
		a.inject(freshImage)
		newest := a.resolve(provider, nothing)
		if lo.Some(imageIDs(newest), imageIDs(before)) {
			t.Errorf("a new Provisioner starts on the old %v", newest.AMIs)
		}
		if got := a.resolve(v1alpha1.Provider{AMIFamily: family, AMIMinimumAge: "0s"}, before); !slices.Equal(got.AMIs, newest.AMIs) {
			t.Errorf("with 0s: got %v", got.AMIs)
		}
		a.clock.Step(71 * time.Hour)
		a.restart()
		if got := a.resolve(provider, before); !slices.Equal(got.AMIs, before.AMIs) {
			t.Errorf("after 71 hours: got %v", got.AMIs)
		}
		if got := a.resolve(provider, newest); !slices.Equal(got.AMIs, newest.AMIs) {
			t.Errorf("a young image in use was given up for %v", got.AMIs)
		}
		a.clock.Step(time.Hour)
		if got := a.resolve(provider, before); !slices.Equal(got.AMIs, newest.AMIs) {
			t.Errorf("after 72 hours: got %v", got.AMIs)
		}
	}
}

func TestAPinnedReleaseDoesNotWait(t *testing.T) {
	a := newAccount(t)
	before := a.resolve(v1alpha1.Provider{}, nothing)
	a.inject(freshImage)
	young := a.resolve(v1alpha1.Provider{}, nothing).AMIs[0]
	for _, term := range []v1alpha1.AMISelectorTerm{
		{ID: young.ID}, {Alias: "al2023@" + young.Name[strings.LastIndex(young.Name, "-")+1:]},
	} {
		if got := a.resolve(selecting(term), before); got.AMIs[0].ID != young.ID {
			t.Errorf("%+v: got %v", term, got.AMIs)
		}
	}
}

func TestAReleaseThatIsSoonReplacedIsSkipped(t *testing.T) {
	a := newAccount(t)
	before := a.resolve(v1alpha1.Provider{}, nothing)
	a.inject(freshImage)
	a.clock.Step(2 * day)
	a.inject(freshImage)
	a.clock.Step(2 * day)
	if got := a.resolve(v1alpha1.Provider{}, before); !slices.Equal(got.AMIs, before.AMIs) {
		t.Errorf("got %v, which has a fix on its way", got.AMIs)
	}
}

func TestDailyReleasesCannotPutOffARoll(t *testing.T) {
	a := newAccount(t)
	current := a.resolve(v1alpha1.Provider{}, nothing)
	releases := []v1alpha1.Resolved{current}
	for today := range 9 {
		a.inject(freshImage)
		releases = append(releases, a.resolve(v1alpha1.Provider{}, nothing))
		current = a.resolve(v1alpha1.Provider{}, current)
		if want := releases[max(0, today-5)]; !slices.Equal(current.AMIs, want.AMIs) {
			t.Errorf("day %d: got %s, want %s", today, current.AMIs[0].Name, want.AMIs[0].Name)
		}
		a.clock.Step(day)
	}
}

func TestAMinimumAgeDelaysEveryRelease(t *testing.T) {
	a := newAccount(t)
	patient := v1alpha1.Provider{AMIMinimumAge: "240h"}
	var releases []v1alpha1.Resolved
	var current v1alpha1.Resolved
	for week := range 5 {
		a.clock.Step(7 * day)
		a.inject(freshImage)
		releases = append(releases, a.resolve(v1alpha1.Provider{}, nothing))
		if current = a.resolve(patient, current); week >= 2 && !slices.Equal(current.AMIs, releases[week-2].AMIs) {
			t.Errorf("week %d: got %v, want the release of two weeks before", week, current.AMIs)
		}
	}
	if got := a.resolve(patient, releases[4]); !slices.Equal(got.AMIs, releases[4].AMIs) {
		t.Errorf("setting a minimum age rolled nodes back to %v", got.AMIs)
	}
	patient.AMIFamily = v1alpha1.Bottlerocket
	if got := a.resolve(patient, current); lo.Some(imageIDs(got), imageIDs(current)) {
		t.Errorf("a change of family kept %v", got.AMIs)
	}
}

func TestAParameterKeepsItsLastImageUntilTheNextIsUsable(t *testing.T) {
	a := newAccount(t)
	a.clock.Step(2 * day)
	point := func(id string) {
		lo.Must(ssm.NewFromConfig(a.config).PutParameter(t.Context(), &ssm.PutParameterInput{
			Name: new("/golden"), Value: &id, Type: "String", Overwrite: new(true),
		}))
	}
	provider := selecting(v1alpha1.AMISelectorTerm{SSMParameter: "/golden"})
	provider.AMIMinimumAge = "24h"
	point(a.resolve(v1alpha1.Provider{}, nothing).AMIs[0].ID)
	before := a.resolve(provider, nothing)

	a.inject(freshImage)
	young := a.resolve(v1alpha1.Provider{}, nothing).AMIs[0].ID
	for _, id := range []string{"ami-00000000000000000", young} {
		point(id)
		if got := a.resolve(provider, before); !slices.Equal(got.AMIs, before.AMIs) {
			t.Errorf("%s: got %v", id, got.AMIs)
		}
	}
	if _, err := a.Resolve(t.Context(), "web", provider, nothing); err == nil ||
		!strings.Contains(err.Error(), young+" is younger than amiMinimumAge until 2026-10-03T23:59:59Z") {
		t.Errorf("got %v", err)
	}
	a.clock.Step(day)
	if got := a.resolve(provider, before); got.AMIs[0].ID != young {
		t.Errorf("a day later: %v", got.AMIs)
	}
}

func TestAnUpgradeChangesTheDefaultImages(t *testing.T) {
	a := newAccountWith(t, awssim.Cluster{Version: "1.33"})
	before := a.resolve(v1alpha1.Provider{}, nothing)
	upgraded := awssim.New(awssim.Options{Clock: a.clock, Catalog: embedded, Cluster: awssim.Cluster{Version: "1.34"}})
	a.config.HTTPClient.(*http.Client).Transport = upgraded
	a.clock.Step(time.Hour)
	lo.Must(upgraded.Inject(freshImage))
	if after := a.resolve(v1alpha1.Provider{}, before); !strings.Contains(before.AMIs[0].Name, "-1.33-") ||
		!strings.Contains(after.AMIs[0].Name, "-1.34-") {
		t.Errorf("%s became %s", before.AMIs[0].Name, after.AMIs[0].Name)
	}
}

func TestATransientErrorChangesNothing(t *testing.T) {
	a := newAccount(t)
	before := a.resolve(v1alpha1.Provider{}, nothing)
	for _, action := range []string{"GetParameter", "DescribeImages", "DescribeSubnets", "DescribeSecurityGroups", "DescribeCluster"} {
		a.clock.Step(time.Hour)
		a.inject(fault.Fault{Kind: fault.FailCall, Count: 3, Scope: fault.Scope{Action: action}})
		got, err := a.Resolve(t.Context(), "web", v1alpha1.Provider{}, before)
		if _, isConfigError := errors.AsType[*cloud.ConfigError](err); isConfigError || !cmp.Equal(got, before) {
			t.Errorf("%s: got %v, %v", action, got, err)
		}
	}
}

func TestEveryProblemIsNamed(t *testing.T) {
	a := newAccountWith(t, awssim.Cluster{Version: "1.34"})
	_, err := a.Resolve(t.Context(), "web", v1alpha1.Provider{
		AMISelectorTerms:           []v1alpha1.AMISelectorTerm{{Alias: "al2023@v20000101"}},
		SubnetSelectorTerms:        []v1alpha1.SelectorTerm{{Name: "web-*", Tags: map[string]string{"tier": "none"}}},
		SecurityGroupSelectorTerms: []v1alpha1.SelectorTerm{{Name: "*"}, {ID: "sg-0"}},
		PlacementGroup:             "close",
		Role:                       "nobody",
		UserData:                   "echo",
	}, nothing)
	config, isConfigError := errors.AsType[*cloud.ConfigError](err)
	want := []string{
		"amiSelectorTerms: AWS publishes no al2023@v20000101 for Kubernetes 1.34",
		"spec.provider.placementGroup: no available placement group is named close", "spec.provider.role: no IAM role is named nobody",
		"has the id sg-0", "has the name web-* and the tag tier=none", "spec.provider.userData: for AL2023",
	}
	if !isConfigError || !slices.EqualFunc(strings.Split(config.Error(), "; "), want, strings.Contains) {
		t.Errorf("got %v", err)
	}
	options := a.options()
	options.ClusterName = "typo"
	if _, err := aws.New(t.Context(), a.config, options); err == nil || !strings.Contains(err.Error(), `no EKS cluster named "typo"`) {
		t.Errorf("got %v", err)
	}
}

func TestReleaseRemovesWhatWasMadeForOneOwner(t *testing.T) {
	a := newAccount(t)
	provider := v1alpha1.Provider{Role: awssim.NodeRole}
	a.failCall("AddRoleToInstanceProfile", "")
	if _, err := a.Resolve(t.Context(), "web", provider, nothing); err == nil {
		t.Fatal("a profile without its role was resolved")
	}
	a.sim.ClearFaults()
	order := a.order(provider, 1, "m5.large")
	a.clock.Step(settling)
	a.launch(order)
	sibling := lo.Must(a.Resolve(t.Context(), "web-2", provider, nothing)).InstanceProfile

	order.Provisioner.Name = "web-2"
	kept := a.prepare(order).Request.Templates[0].ID

	lo.Must0(errors.Join(a.Release(t.Context(), "web"), a.Release(t.Context(), "web")))
	if left := lo.Must(a.Templates(t.Context())); len(left) != 1 || left[0].ID != kept {
		t.Errorf("the templates %v are left", left)
	}
	for name, wantKept := range map[string]bool{
		order.Provisioner.Status.InstanceProfile: false, sibling: true, awssim.InstanceProfile: true,
	} {
		if _, err := iam.NewFromConfig(a.config).GetInstanceProfile(t.Context(),
			&iam.GetInstanceProfileInput{InstanceProfileName: &name}); (err == nil) != wantKept {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestPodSubnetsAddToTheAddressesOfTheirZone(t *testing.T) {
	a := newAccount(t)
	named := func(pattern string) []v1alpha1.Subnet {
		return a.resolve(v1alpha1.Provider{SubnetSelectorTerms: []v1alpha1.SelectorTerm{{Name: pattern}}}, nothing).Subnets
	}
	forPods := named("*-private-a2")
	lo.Must(a.ec2.CreateTags(t.Context(), &ec2.CreateTagsInput{
		Resources: []string{forPods[0].ID}, Tags: []types.Tag{{Key: new("kubernetes.io/role/cni"), Value: new("1")}},
	}))
	a.clock.Step(time.Hour)
	small := named("*-small-*")
	const inSmall, inPodSubnet = 16 - 5, 4096 - 5
	if free := a.FreeAddresses(small); free[small[0].ID] != inSmall+inPodSubnet || free[small[1].ID] != inSmall {
		t.Errorf("the subnets %v have %v", small, free)
	}
}
