package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

// outsider is the access key of calls that a test makes as another tool would.
const outsider = "outsider"

func outsideConfig(env *harness.Env) sdk.Config {
	return sdk.Config{
		Region: awssim.Region, BaseEndpoint: new("http://127.0.0.1:1"), HTTPClient: &http.Client{Transport: env.AWS},
		Credentials: sdk.CredentialsProviderFunc(func(context.Context) (sdk.Credentials, error) {
			return sdk.Credentials{AccessKeyID: outsider, SecretAccessKey: "test"}, nil
		}),
	}
}

// testPool is a pool with the test's name, and a view of it from AWS's side.
type testPool struct {
	*harness.Env
	kind    v1alpha1.PoolKind
	outside *aws.Provider
}

func newPool(env *harness.Env, kind v1alpha1.PoolKind, spec string) *testPool {
	env.Create(objectOf(env, string(kind), spec))
	return &testPool{env, kind, outsideProvider(env)}
}

func outsideProvider(env *harness.Env) *aws.Provider {
	return lo.Must(aws.New(context.Background(), outsideConfig(env), aws.Options{ClusterName: awssim.ClusterName, Unpaced: true}))
}

func (p *testPool) object() v1alpha1.Pool {
	var pool v1alpha1.Pool = &v1alpha1.ManagedMachinePool{}
	if p.kind == v1alpha1.KindMachinePool {
		pool = &v1alpha1.MachinePool{}
	}
	p.Must(p.Get(p.Name, pool))
	return pool
}

func (p *testPool) edit(patch string) { p.Patch(p.object(), patch) }

func (p *testPool) group() *cloud.Group {
	return lo.Must(p.outside.Group(context.Background(), p.object().PoolStatus().AutoScalingGroup, ""))
}

func (p *testPool) nodeGroup() *cloud.NodeGroup {
	return lo.Must(p.outside.NodeGroup(context.Background(), p.Name, p.object().Ref().String()))
}

// inject starts a fault that reaches only the test's own node group.
func (p *testPool) inject(f fault.Fault) {
	f.Resource = p.Name
	lo.Must(p.AWS.Inject(f))
}

func reasonIs(conditions []metav1.Condition, generation int64, reason string) error {
	ready := lo.FromPtr(meta.FindStatusCondition(conditions, v1alpha1.ConditionReady))
	if ready.Reason != reason || ready.ObservedGeneration != generation {
		return fmt.Errorf("it is %s for generation %d of %d: %s", ready.Reason, ready.ObservedGeneration, generation, ready.Message)
	}
	return nil
}

func (p *testPool) awaitReason(reason string) {
	p.Eventually("the pool is "+reason, func() error {
		pool := p.object()
		return reasonIs(pool.PoolStatus().Conditions, pool.GetGeneration(), reason)
	})
}

// awaitSettled waits until the pool, its group, its Machines and its Nodes agree on a size.
func (p *testPool) awaitSettled(size int) {
	p.Eventually("the pool has settled", func() error {
		pool := p.object()
		if err := reasonIs(pool.PoolStatus().Conditions, pool.GetGeneration(), "Ready"); err != nil {
			return err
		}
		got := []int{len(pool.PoolStatus().ProviderIDs), int(p.group().Desired), len(p.Instances()), len(p.Machines()), len(p.Nodes())}
		if len(lo.Without(got, size)) > 0 {
			return fmt.Errorf("its provider IDs, desired size, instances, Machines and Nodes number %v, not %d", got, size)
		}
		return nil
	})
}

func (p *testPool) awaitEnded(instanceID string) {
	p.Eventually("the instance and its Machine have gone", func() error {
		return harness.Count("traces of "+instanceID, lo.CountBy(p.Instances(), func(i awssim.Instance) bool { return i.ID == instanceID })+
			lo.CountBy(p.Machines(), func(m v1alpha1.Machine) bool { return m.Status.InstanceID == instanceID }), 0)
	})
}

func awaitDeleted(env *harness.Env, name string, object client.Object) {
	env.Eventually(name+" has gone", func() error {
		if err := env.Get(name, object); !apierrors.IsNotFound(err) {
			return fmt.Errorf("it is there, or reading it failed: %w", err)
		}
		return nil
	})
}

// controllerCalls returns the controller's recent calls whose action has the prefix, and whose body has the text.
func controllerCalls(env *harness.Env, action, text string) []awssim.Request {
	return lo.Filter(env.AWS.Requests().Recent, func(r awssim.Request, _ int) bool {
		return r.AccessKey != outsider && strings.HasPrefix(r.Action, action) && strings.Contains(r.Body, text)
	})
}

// awsWrites counts the calls that may change something.
func awsWrites(env *harness.Env) map[string]int {
	return lo.OmitBy(env.AWS.Requests().Counts, func(action string, _ int) bool {
		service, name, _ := strings.Cut(action, ":")
		return service == "sqs" ||
			lo.SomeBy([]string{"Describe", "Get", "List"}, func(verb string) bool { return strings.HasPrefix(name, verb) })
	})
}
