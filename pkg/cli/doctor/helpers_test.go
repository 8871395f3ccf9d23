package doctor

import (
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/fleetwright/fleetwright/pkg/apis/crds"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cli/bootstrap"
	"github.com/fleetwright/fleetwright/pkg/cli/exit"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/clitest"
	clisource "github.com/fleetwright/fleetwright/pkg/cli/internal/source"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws"
	"github.com/fleetwright/fleetwright/pkg/internal/names"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/test/fixtures/account"
)

var (
	definitions   = sync.OnceValue(func() []client.Object { return lo.Map(lo.Must(crds.All()), asObject) })
	fewTypes      = sync.OnceValue(func() *catalog.Catalog { return account.Catalog("m5.large") })
	scheme        = sync.OnceValue(clisource.NewScheme)
	bootstrapRole = names.Controller(awssim.ClusterName, awssim.Region)
)

func asObject[T client.Object](object T, _ int) client.Object { return object }

// install is the usual installation, which a test then breaks.
type install struct {
	*testing.T
	sim         *awssim.Simulator
	iam         *iam.Client
	deployment  *appsv1.Deployment
	node        *corev1.Node
	provisioner *v1alpha1.Provisioner
	more        []client.Object
	intercept   interceptor.Funcs
}

func newInstall(t *testing.T) *install {
	in := &install{T: t, sim: awssim.New(awssim.Options{Catalog: fewTypes(), Transition: time.Millisecond, Unthrottled: true})}
	server := httptest.NewServer(in.sim)
	t.Cleanup(server.Close)
	clitest.PointAWSAt(t, server.URL, awssim.Region)
	in.iam = iam.NewFromConfig(account.Config(in.sim))
	in.bootstrap("fleetwright bootstrap apply --cluster-name sandbox")

	in.deployment = deployment("fleetwright", corev1.Container{
		Image: "example.com/controller:v1.2.0", Args: []string{"--cluster-name=sandbox"},
	})
	in.node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "system"}, Spec: corev1.NodeSpec{ProviderID: "aws:///us-east-1a/i-1"}}
	in.provisioner = &v1alpha1.Provisioner{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	in.provisioner.Spec.Provider.AMIFamily = v1alpha1.AL2023
	in.provisioner.Spec.Requirements = []v1alpha1.Requirement{{Key: v1alpha1.LabelInstanceFamily, Operator: "In", Values: []string{"m5"}}}
	in.provisioner.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue}}
	provider := lo.Must(aws.New(t.Context(), account.Config(in.sim), aws.Options{
		ClusterName: awssim.ClusterName, DefaultInstanceProfile: awssim.InstanceProfile, Unpaced: true,
	}))
	in.provisioner.Status.Resolved = lo.Must(provider.Resolve(t.Context(), "default", in.provisioner.Spec.Provider, v1alpha1.Resolved{}))
	return in
}

func deployment(name string, container corev1.Container) *appsv1.Deployment {
	labels := map[string]string{labelName: name}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceSystem, Labels: labels},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{ServiceAccountName: name, Containers: []corev1.Container{container}}},
		},
		Status: appsv1.DeploymentStatus{ReadyReplicas: 1},
	}
}

func (in *install) bootstrap(line string) {
	in.Helper()
	if got := clitest.Run(in.T, bootstrap.New(), "", strings.Fields(line)[2:]...); got.Status != exit.OK {
		in.Fatalf("%s: %+v", line, got)
	}
}

func (in *install) flag(flag string) {
	container := &in.deployment.Spec.Template.Spec.Containers[0]
	container.Args = append(container.Args, flag)
}

func (in *install) inject(f fault.Fault) { lo.Must(in.sim.Inject(f)) }

func (in *install) addRole(name string) string {
	trust := `{"Statement":{"Effect":"Allow","Principal":{"Service":"ec2.amazonaws.com"},"Action":"sts:AssumeRole"}}`
	return *lo.Must(in.iam.CreateRole(in.Context(), &iam.CreateRoleInput{RoleName: &name, AssumeRolePolicyDocument: &trust})).Role.Arn
}

func (in *install) putPolicy(role, name, document string) {
	lo.Must(in.iam.PutRolePolicy(in.Context(), &iam.PutRolePolicyInput{RoleName: &role, PolicyName: &name, PolicyDocument: &document}))
}

// applyFix carries out a finding's command.
func (in *install) applyFix(found finding) {
	in.Helper()
	if !strings.HasPrefix(found.Command, "aws iam put-role-policy") {
		in.bootstrap(found.Command)
		return
	}
	words := strings.Fields(found.Command)
	in.putPolicy(words[4], words[6], strings.Trim(words[8], "'"))
}

func (in *install) connect() *kubernetes {
	pod := &corev1.Pod{ObjectMeta: in.deployment.ObjectMeta, Spec: corev1.PodSpec{NodeName: in.node.Name}}
	objects := lo.Map(slices.Concat(definitions(), in.more, []client.Object{in.deployment, in.node, in.provisioner, pod}),
		func(object client.Object, _ int) client.Object { return object.DeepCopyObject().(client.Object) })
	tracker := clienttesting.NewObjectTracker(scheme(), serializer.NewCodecFactory(scheme()).UniversalDecoder())
	api := fake.NewClientBuilder().WithScheme(scheme()).WithObjectTracker(tracker).WithObjects(objects...).
		WithInterceptorFuncs(in.intercept)
	return &kubernetes{client: api.Build(), version: "v1.34.1-eks-1234"}
}

func (in *install) gather() *facts {
	f := in.connect().gather(in.Context(), "", "")
	f.commandVersion = "v1.2.0"
	new(options).gatherAWS(in.Context(), f)
	return f
}

// want checks that the findings which are not ok are exactly these, each as "status check: part of its text".
func want(t *testing.T, findings []finding, wanted ...string) []finding {
	t.Helper()
	bad := lo.Reject(findings, func(f finding, _ int) bool { return f.Status == statusOK })
	matches := len(bad) == len(wanted)
	for i := 0; matches && i < len(bad); i++ {
		head, part, _ := strings.Cut(wanted[i], ": ")
		f := bad[i]
		matches = head == string(f.Status)+" "+f.Check && strings.Contains(f.Subject+" "+f.Message+" "+f.Fix+" "+f.Command, part) &&
			(f.Status == statusNotChecked || f.Fix != "")
	}
	if !matches {
		t.Fatalf("got %+v\nwant %q", bad, wanted)
	}
	return bad
}
