package awssim_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

func trust(service string) string {
	return `{"Statement": {"Effect": "Allow", "Principal": {"Service": "` + service + `"}, "Action": "sts:AssumeRole"}}`
}

// role returns the ARN of a new role.
func (a *account) role(name, trusted string) string {
	return *must(a.iam.CreateRole(a.Context(), &iam.CreateRoleInput{
		RoleName: &name, AssumeRolePolicyDocument: new(trust(trusted)),
	})).Role.Arn
}

// admit gives a role an access entry, which only a stack can make.
func (a *account) admit(roleARN string) {
	template := `{"Resources": {"Entry": {"Type": "AWS::EKS::AccessEntry",
		"Properties": {"ClusterName": "sandbox", "Type": "EC2_LINUX", "PrincipalArn": "` + roleARN + `"}}}}`
	must(a.stacks.CreateStack(a.Context(), &cloudformation.CreateStackInput{StackName: stackName, TemplateBody: &template}))
	a.settle()
}

// granted returns the account as a role with these statements sees it.
func (a *account) granted(statements ...string) *account {
	a.role("controller", "pods.eks.amazonaws.com")
	must(a.iam.PutRolePolicy(a.Context(), &iam.PutRolePolicyInput{
		RoleName: new("controller"), PolicyName: new("main"), PolicyDocument: new(`{"Statement": [` + strings.Join(statements, ",") + `]}`),
	}))
	a.sim.BindKey("controller", "controller")
	return a.as("controller")
}

func allow(actions, resource, condition string) string {
	return `{"Effect": "Allow", "Action": ["` + strings.ReplaceAll(actions, " ",
		`","`) + `"], "Resource": "` + resource + `", "Condition": {` + condition + `}}`
}

func TestRolesAndProfiles(t *testing.T) {
	a, ctx, name := newAccount(t), t.Context(), new("worker")
	policy := new("arn:aws:iam::aws:policy/AmazonEKSWorkerNodePolicy")
	a.role(*name, "ec2.amazonaws.com")
	must(a.iam.TagRole(ctx, &iam.TagRoleInput{RoleName: name, Tags: []iamtypes.Tag{{Key: new("owner"), Value: new("")}}}))
	must(a.iam.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: name, PolicyArn: policy}))
	must(a.iam.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: name, Path: new("/nodes/")}))
	add := &iam.AddRoleToInstanceProfileInput{InstanceProfileName: name, RoleName: name}
	must(a.iam.AddRoleToInstanceProfile(ctx, add))

	role := must(a.iam.GetRole(ctx, &iam.GetRoleInput{RoleName: name})).Role
	expect(t, "role", []string{must(url.QueryUnescape(*role.AssumeRolePolicyDocument)), *role.Tags[0].Key, *role.Tags[0].Value},
		[]string{trust("ec2.amazonaws.com"), "owner", ""})
	listed := must(a.iam.ListInstanceProfiles(ctx, &iam.ListInstanceProfilesInput{PathPrefix: new("/nodes/")})).InstanceProfiles
	expect(t, "profiles", []any{len(listed), *listed[0].Roles[0].RoleName}, []any{1, "worker"})

	expect(t, "a second role", code(a.iam.AddRoleToInstanceProfile(ctx, add)), "LimitExceeded")
	expect(t, "the same name", code(a.iam.CreateRole(ctx, &iam.CreateRoleInput{
		RoleName: new("WORKER"), AssumeRolePolicyDocument: new(trust("x")),
	})), "EntityAlreadyExists")
	remove := func() string { return code(a.iam.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: name})) }
	expect(t, "with a policy", remove(), "DeleteConflict")
	must(a.iam.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: name, PolicyArn: policy}))
	expect(t, "in a profile", remove(), "DeleteConflict")
	must(a.iam.RemoveRoleFromInstanceProfile(ctx, &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: name, RoleName: name}))
	expect(t, "free, and then gone", []string{remove(), remove()}, []string{"", "NoSuchEntity"})
}

func TestAFleetNeedsItsDependentActions(t *testing.T) {
	const ours = `"StringEquals": {"aws:RequestTag/cluster": "ours"}`
	needed := map[string]string{
		"fleet": allow("ec2:CreateFleet", "*", ""),
		"inputs": `{"Effect": "Allow", "Action": "ec2:RunInstances", "Resource": ["*:image/*", "*:subnet/*", "*:launch-template/*",
			"*:volume/*", "*:network-interface/*"]}`,
		"instances": allow("ec2:RunInstances", "arn:aws:ec2:*:*:instance/*", ours),
		"tags": allow("ec2:CreateTags", "*", `"StringEquals": {"ec2:CreateAction": ["CreateFleet", "RunInstances"]},
			"StringLike": {"aws:RequestTag/cluster": "*"}`),
		"role": allow("iam:PassRole", "arn:aws:iam::*:role/sandbox-node", `"StringEquals": {"iam:PassedToService": "ec2.amazonaws.com"}`),
	}
	for _, c := range []struct{ without, key, value, want string }{
		{"", "cluster", "ours", "launched"},
		{"", "cluster", "theirs", "UnauthorizedOperation in the reply"},
		{"", "team", "ours", "UnauthorizedOperation"},
		{"fleet", "cluster", "ours", "UnauthorizedOperation"},
		{"tags", "cluster", "ours", "UnauthorizedOperation"},
		{"inputs", "cluster", "ours", "UnauthorizedOperation in the reply"},
		{"instances", "cluster", "ours", "UnauthorizedOperation in the reply"},
		{"role", "cluster", "ours", "UnauthorizedOperation in the reply"},
	} {
		a := newAccount(t)
		in := a.fleet(a.template("web"), 1, "m5.large/private-a1")
		in.TagSpecifications = []types.TagSpecification{tagged("instance", c.key, c.value)}
		var statements []string
		for name, statement := range needed {
			if name != c.without {
				statements = append(statements, statement)
			}
		}
		out, err := a.granted(statements...).ec2.CreateFleet(t.Context(), in)
		got := code(out, err)
		switch {
		case len(a.alive()) > 0:
			got = "launched"
		case err == nil:
			got = *out.Errors[0].ErrorCode + " in the reply"
		}
		expect(t, "without "+c.without+", tagged "+c.key+"="+c.value, got, c.want)
	}
}

func TestResourceTagsDenialsAndUnusedActions(t *testing.T) {
	a := newAccount(t)
	ids := a.running(3)
	must(a.ec2.CreateTags(t.Context(), &ec2.CreateTagsInput{Resources: ids[:2], Tags: tagged("", "cluster", "ours").Tags}))
	must(a.ec2.CreateTags(t.Context(), &ec2.CreateTagsInput{Resources: ids[1:], Tags: tagged("", "keep", "").Tags}))
	controller := a.granted(
		allow("ec2:TerminateInstances ec2:StopInstances", "*",
			`"StringEquals": {"aws:ResourceTag/cluster": "ours", "aws:RequestedRegion": "us-east-1"}`),
		allow("ec2:Describe* sqs:ReceiveMessage", "*", ""),
		`{"Effect": "Deny", "Action": "ec2:*", "Resource": "*", "Condition": {"StringLike": {"ec2:ResourceTag/keep": "*"}}}`)

	expect(t, "ours, denied, theirs", []string{controller.terminate(ids[0]), controller.terminate(ids[1]), controller.terminate(ids[2])},
		[]string{"", "UnauthorizedOperation", "UnauthorizedOperation"})
	expect(t, "instances left", len(controller.describe(&ec2.DescribeInstancesInput{
		Filters: filterBy("instance-state-name", "running"),
	})), 2)
	expect(t, "another service", code(controller.iam.ListRoles(t.Context(), &iam.ListRolesInput{})), "AccessDenied")
	expect(t, "unused", a.sim.UnusedActions("controller"), []string{"ec2:StopInstances", "sqs:ReceiveMessage"})
	expect(t, "identity", *must(sts.NewFromConfig(controller.config).GetCallerIdentity(t.Context(), &sts.GetCallerIdentityInput{})).Arn,
		"arn:aws:sts::111122223333:assumed-role/controller/sandbox")
}

func TestPoolsNeedTheirDependentActions(t *testing.T) {
	for name, c := range map[string]struct {
		actions string
		create  func(admin, caller *account) string
	}{
		"Auto Scaling group": {"autoscaling:CreateAutoScalingGroup ec2:RunInstances iam:PassRole", func(admin, caller *account) string {
			return code(caller.groups.CreateAutoScalingGroup(t.Context(), admin.groupInput(1)))
		}},
		"node group": {
			"eks:CreateNodegroup iam:PassRole iam:GetRole iam:ListAttachedRolePolicies ec2:DescribeSubnets",
			func(_, caller *account) string { return caller.createNodeGroup() },
		},
		"Fargate profile": {
			"eks:CreateFargateProfile iam:PassRole", func(_, caller *account) string { return caller.createFargateProfile("jobs") },
		},
	} {
		a := newAccount(t)
		expect(t, name, []any{c.create(a, a.granted(allow(c.actions, "*", ""))), a.sim.UnusedActions("controller")}, []any{"", []string{}})
		a = newAccount(t)
		refused := c.create(a, a.granted(allow(strings.Replace(c.actions, " iam:PassRole", "", 1), "*", "")))
		expect(t, name+" without PassRole", strings.HasPrefix(refused, "AccessDenied"), true)
	}
}

func TestAServiceLinkedRoleIsMadeOnce(t *testing.T) {
	a, in := newAccount(t), &iam.CreateServiceLinkedRoleInput{AWSServiceName: new("spot.amazonaws.com")}
	expect(t, "role", must(a.iam.CreateServiceLinkedRole(t.Context(), in)).Role.Arn,
		roleARN("aws-service-role/spot.amazonaws.com/AWSServiceRoleForEC2Spot"))
	expect(t, "again", code(a.iam.CreateServiceLinkedRole(t.Context(), in)), "InvalidInput")
}
