package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

func kubectlOnExamples(env *harness.Env, args ...string) {
	for _, name := range []string{"machinepool", "managedmachinepool", "fargateprofile"} {
		args = append(args, "-f", "../../examples/"+name+".yaml")
	}
	if result := env.Run("kubectl", args...); result.Status != 0 {
		env.Must(fmt.Errorf("kubectl %s: %s%s", args[0], result.Stderr, env.Run("kubectl", "get", "fleetwright", "-o", "wide").Stdout))
	}
}

// inventory counts what the account holds.
func inventory(t *testing.T, env *harness.Env) map[string]int {
	ctx, config, cluster := t.Context(), outsideConfig(env), new(awssim.ClusterName)
	counts := map[string]int{"instances": len(env.Instances()), "nodes": len(env.Nodes()), "machines": len(env.Machines())}
	for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(autoscaling.NewFromConfig(config), nil); pages.HasMorePages(); {
		counts["groups"] += len(lo.Must(pages.NextPage(ctx)).AutoScalingGroups)
	}
	for pages := ec2.NewDescribeLaunchTemplatesPaginator(ec2.NewFromConfig(config), nil); pages.HasMorePages(); {
		counts["templates"] += len(lo.Must(pages.NextPage(ctx)).LaunchTemplates)
	}
	for pages := iam.NewListRolesPaginator(iam.NewFromConfig(config), nil); pages.HasMorePages(); {
		counts["roles"] += len(lo.Must(pages.NextPage(ctx)).Roles)
	}
	service := eks.NewFromConfig(config)
	for pages := eks.NewListNodegroupsPaginator(service, &eks.ListNodegroupsInput{ClusterName: cluster}); pages.HasMorePages(); {
		counts["node groups"] += len(lo.Must(pages.NextPage(ctx)).Nodegroups)
	}
	profiles := &eks.ListFargateProfilesInput{ClusterName: cluster}
	for pages := eks.NewListFargateProfilesPaginator(service, profiles); pages.HasMorePages(); {
		counts["profiles"] += len(lo.Must(pages.NextPage(ctx)).FargateProfileNames)
	}
	return counts
}

func TestPoolExamplesComeAndGoWithoutATrace(t *testing.T) {
	env := harness.Own(t, harness.Options{})
	before := inventory(t, env)
	kubectlOnExamples(env, "apply")
	kubectlOnExamples(env, "wait", "--for=condition=Ready", "--timeout=90s")
	env.AwaitSize(3)
	awaitOutput(env, "status", "MachinePool/workers", "ManagedMachinePool/system")

	// Unchanged input writes nothing, even for a controller that remembers nothing.
	time.Sleep(3 * time.Second) // The last instance may be ready before its group lets it be protected.
	writes := awsWrites(env)
	kubectlOnExamples(env, "apply")
	env.RestartController()
	env.Consistently(5*time.Second, "nothing is written to AWS", func() error {
		return lo.Validate(cmp.Equal(writes, awsWrites(env)), "%s", cmp.Diff(writes, awsWrites(env)))
	})

	kubectlOnExamples(env, "delete", "--timeout=90s")
	if diff := cmp.Diff(before, inventory(t, env)); diff != "" {
		t.Errorf("something is left:\n%s", diff)
	}
}

func awaitProfile(env *harness.Env, name, reason string) (profile v1alpha1.FargateProfile) {
	env.Eventually(name+" is "+reason, func() error {
		env.Must(env.Get(name, &profile))
		return reasonIs(profile.Status.Conditions, profile.Generation, reason)
	})
	return profile
}

func applyProfile(env *harness.Env, name, spec string) {
	env.Apply(fmt.Sprintf("{apiVersion: fleetwright.sh/v1alpha1, kind: FargateProfile, metadata: {name: %s}, spec: %s}", name, spec))
}

func TestFargateProfilesTakeTurns(t *testing.T) {
	env := harness.Own(t, harness.Options{})
	before := inventory(t, env)
	env.Provisioner("")
	applyProfile(env, "given", `{role: `+awssim.FargateRole+`, selectors: [{namespace: "fargate-*", labels: {app: "w?b"}}], tags: {a: b}}`)
	applyProfile(env, "made", `{selectors: [{namespace: other}]}`)
	applyProfile(env, "public", `{selectors: [{namespace: other}], subnetSelectorTerms: [{name: "*-public-*"}]}`)
	given, made := awaitProfile(env, "given", "Ready"), awaitProfile(env, "made", "Ready")
	public := awaitProfile(env, "public", "Unresolved")
	if made.Spec.Role != "" || !strings.Contains(made.Status.RoleARN, "role/fleetwright-pool-") || len(made.Status.Subnets) != 6 {
		t.Errorf("the profile has %+v and %+v", made.Spec, made.Status)
	}
	env.Patch(&given, "spec: {tags: {a: null, c: d}}")
	awaitProfile(env, "given", "Ready")
	tags := lo.Must(outsideProvider(env).FargateProfile(t.Context(), "given", given.Owner())).Tags
	if tags["c"] != "d" || lo.HasKey(tags, "a") {
		t.Errorf("its tags are %v", tags)
	}
	web := harness.Deployment("web", 2, "1", "1Gi")
	env.Eventually("EKS claims new pods", func() error {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: env.Name, Name: "probe", Labels: web.Spec.Template.Labels},
			Spec:       *web.Spec.Template.Spec.DeepCopy(),
		}
		env.Must(env.Client.Create(t.Context(), pod, client.DryRunAll))
		return lo.Validate(pod.Spec.SchedulerName == "fargate-scheduler", "the scheduler is %s", pod.Spec.SchedulerName)
	})
	env.Create(web)
	env.AwaitRunning(2)
	env.Must(harness.Count("instances ever", len(env.Launched()), 0))
	env.Scale("web", 0)

	env.Inject(fault.Fault{Kind: fault.FailDelete, Scope: fault.Scope{Resource: "made"}, Count: 1})
	profiles := []*v1alpha1.FargateProfile{&given, &made, &public}
	for _, profile := range profiles {
		env.Delete(profile)
	}
	awaitProfile(env, "made", "DeleteFailed")
	for _, profile := range profiles {
		awaitDeleted(env, profile.Name, profile)
	}
	if diff := cmp.Diff(before, inventory(t, env)); diff != "" {
		t.Errorf("the account has changed:\n%s", diff)
	}
	if slices.ContainsFunc(controllerCalls(env, "eks:", ""), func(r awssim.Request) bool {
		return r.ErrorCode == "ResourceInUseException"
	}) {
		t.Error("a profile did not wait its turn")
	}
	env.Must(harness.Count("changes to the given role", len(controllerCalls(env, "iam:De", awssim.FargateRole)), 0))
}

func TestPoolsSayWhichGateIsOff(t *testing.T) {
	env := harness.Own(t, harness.Options{
		ControllerFlags: []string{
			"--feature-gates=MachinePools=false,MachinePoolMachines=false,FargateProfiles=false,ManageIAMRoles=false",
		},
	})
	applyProfile(env, "gated", `{selectors: [{namespace: other}]}`)
	awaitProfile(env, "gated", "GateOff")
	newPool(env, v1alpha1.KindMachinePool, `{instanceTypes: [m5.large], replicas: 1}`).awaitReason("GateOff")
	env.Must(harness.Count("calls for them",
		len(controllerCalls(env, "autoscaling:", ""))+len(controllerCalls(env, "eks:DescribeFargate", "")), 0))

	env.Apply(`{apiVersion: fleetwright.sh/v1alpha1, kind: ManagedMachinePool, ` +
		`metadata: {name: roleless}, spec: {instanceTypes: [m5.large]}}`)
	env.Eventually("a pool with no role names the gate", func() error {
		return lo.Validate(strings.Contains(env.Run("kubectl", "get", "managedmachinepool", "roleless", "-o", "wide").Stdout,
			"ManageIAMRoles is off"), "it does not")
	})

	p := newNodeGroup(env, "", "")
	p.awaitReason("Ready")
	env.Must(harness.Count("Machines", len(env.Machines()), 0))
	p.edit("spec: {replicas: null, autoscaling: {}}")
	p.awaitReason("GateOff")
	env.Must(harness.Count("instances", len(env.Instances()), 1))
}

func TestAForeignGroupOfTheSameNameIsLeftAlone(t *testing.T) {
	env := harness.Shared(t)
	ctx, service := t.Context(), eks.NewFromConfig(outsideConfig(env))
	subnets, role := lo.Must(outsideProvider(env).PrivateSubnets(ctx, nil)), lo.Must(outsideProvider(env).RoleARN(ctx, awssim.NodeRole))
	lo.Must(service.CreateNodegroup(ctx, &eks.CreateNodegroupInput{
		ClusterName: new(awssim.ClusterName), NodegroupName: &env.Name, NodeRole: &role, Subnets: subnets,
		ScalingConfig: &ekstypes.NodegroupScalingConfig{MinSize: new(int32(0)), MaxSize: new(int32(1)), DesiredSize: new(int32(0))},
	}))
	p := newNodeGroup(env, "", "")
	p.awaitReason("NotOurs")
	pool := p.object()
	env.Delete(pool)
	awaitDeleted(env, env.Name, pool)
	group := lo.Must(service.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{
		ClusterName: new(awssim.ClusterName), NodegroupName: &env.Name,
	})).Nodegroup
	if group.Status == ekstypes.NodegroupStatusDeleting || len(group.Tags) > 0 || *group.ScalingConfig.DesiredSize != 0 {
		t.Errorf("the node group is %s, with the tags %v", group.Status, group.Tags)
	}
}
