package stacks

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

func TestUnderThePolicyAForgottenInstanceIsNotFound(t *testing.T) {
	a := bootstrapped(t, Bootstrap{})
	launch := func(owner string) string {
		return a.launch(a.provider, owner, v1alpha1.Provider{}, v1alpha1.OnDemand).Instances[0].ID
	}
	forgotten, running, untagged := launch("a"), launch("b"), launch("c")
	lo.Must(a.sim.Inject(fault.Fault{Kind: fault.Terminate, Scope: fault.Scope{Instance: forgotten}}))
	a.do(ec2.NewFromConfig(a.admin).DeleteTags(t.Context(), &ec2.DeleteTagsInput{Resources: []string{untagged}}))
	a.clock.Step(2 * time.Hour)

	failed := a.provider.Terminate(t.Context(), []string{forgotten, running, untagged})
	if !errors.Is(failed[forgotten], cloud.ErrNotFound) || failed[running] != nil {
		t.Errorf("got %v", failed)
	}
	if err := failed[untagged]; err == nil || errors.Is(err, cloud.ErrNotFound) {
		t.Errorf("an instance that runs and may not be ended gives %v", err)
	}
}

func TestUnderThePolicyADeletedTemplateIsMadeAgain(t *testing.T) {
	a := bootstrapped(t, Bootstrap{})
	launch := func(batch string) cloud.Outcome { return a.launchBatch(batch, v1alpha1.OnDemand) }
	id := launch("first").Instances[0].TemplateID
	a.do(ec2.NewFromConfig(a.admin).DeleteLaunchTemplate(t.Context(), &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: &id}))
	if failures := launch("second").Failures; len(failures) != 1 || failures[0].Kind != cloud.TemplateMissing {
		t.Errorf("got %+v", failures)
	}
	if outcome := launch("third"); len(outcome.Instances) != 1 {
		t.Errorf("got %+v", outcome)
	}
	a.must(a.provider.DeleteTemplate(t.Context(), id))
}

func TestTemplatesTagAllThatALaunchMakes(t *testing.T) {
	for capacityType, want := range map[v1alpha1.CapacityType][]string{
		v1alpha1.OnDemand: {"instance", "network-interface", "volume"},
		v1alpha1.Spot:     {"instance", "network-interface", "spot-instances-request", "volume"},
	} {
		a := bootstrapped(t, Bootstrap{})
		if outcome := a.launchBatch("batch", capacityType); len(outcome.Instances) != 1 || !slices.Equal(a.taggedByLastTemplate(), want) {
			t.Errorf("%s: the template tags %v, and gives %+v", capacityType, a.taggedByLastTemplate(), outcome)
		}
	}
}

func TestSpotIsLaunchedUnderAPolicyThatForbidsTagsOnItsRequests(t *testing.T) {
	a := bootstrapped(t, Bootstrap{})
	a.do(iam.NewFromConfig(a.admin).PutRolePolicy(t.Context(), &iam.PutRolePolicyInput{
		RoleName: &controllerName, PolicyName: new("older"), PolicyDocument: new(`{"Version": "2012-10-17", "Statement": [
			{"Effect": "Deny", "Action": "ec2:CreateTags", "Resource": "arn:aws:ec2:*:*:spot-instances-request/*"}]}`),
	}))
	if failures := a.launchBatch("first", v1alpha1.Spot).Failures; len(failures) != 1 || failures[0].Kind != cloud.Transient {
		t.Errorf("got %+v", failures)
	}
	outcome := a.launchBatch("second", v1alpha1.Spot)
	if len(outcome.Instances) != 1 || !slices.Contains(a.taggedByLastTemplate(), "network-interface") {
		t.Errorf("the template tags %v, and gives %+v", a.taggedByLastTemplate(), outcome)
	}
}

// launchBatch launches one instance for the same Provisioner each time.
func (a *account) launchBatch(id string, capacityType v1alpha1.CapacityType) cloud.Outcome {
	provisioner := &v1alpha1.Provisioner{}
	provisioner.Name = "web"
	provisioner.Status.Resolved = lo.Must(a.provider.Resolve(a.Context(), "web", v1alpha1.Provider{}, v1alpha1.Resolved{}))
	request := lo.Must(a.provider.Prepare(a.Context(), cloud.LaunchRequest{
		Provisioner: provisioner, BatchID: id, Size: 1, Catalog: oneType,
		Spec: v1alpha1.MachineSpec{
			Provisioner: "web", CapacityType: capacityType,
			Candidates: []v1alpha1.Candidate{{InstanceType: "m5.large", Zones: []string{"us-east-1a"}}},
		},
	}))
	return lo.Must(a.provider.Launch(a.Context(), v1alpha1.Batch{ID: id, Size: 1, Request: request}))
}

func (a *account) taggedByLastTemplate() (kinds []string) {
	call, _, _ := lo.FindLastIndexOf(a.sim.Requests().Recent, func(r awssim.Request) bool { return r.Action == "ec2:CreateLaunchTemplate" })
	for field, values := range lo.Must(url.ParseQuery(call.Body)) {
		if strings.HasPrefix(field, "LaunchTemplateData.TagSpecification") && strings.HasSuffix(field, ".ResourceType") {
			kinds = append(kinds, values...)
		}
	}
	slices.Sort(kinds)
	return kinds
}
