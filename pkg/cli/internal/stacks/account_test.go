package stacks

import (
	"net/http"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/samber/lo"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws"
	"github.com/fleetwright/fleetwright/pkg/internal/names"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
)

var (
	oneType        = &catalog.Catalog{Region: awssim.Region, Types: []*catalog.InstanceType{catalog.Embedded().Type("m5.large")}}
	controllerName = names.Controller(awssim.ClusterName, awssim.Region)
	nodeName       = names.Node(awssim.ClusterName, awssim.Region)
)

// account is a simulated account with the printed stack in it, and a Provider that has the controller's role.
type account struct {
	*testing.T
	provider          *aws.Provider
	sim               *awssim.Simulator
	clock             *clocktesting.FakeClock
	admin, controller sdk.Config
}

func bootstrapped(t *testing.T, b Bootstrap) *account {
	return bootstrappedIn(t, b, awssim.Options{Catalog: oneType})
}

func bootstrappedIn(t *testing.T, b Bootstrap, options awssim.Options) *account {
	a := &account{T: t, clock: clocktesting.NewFakeClock(time.Date(2026, 10, 1, 0, 0, 0, 0, time.UTC))}
	options.Clock = a.clock
	a.sim = awssim.New(options)
	as := func(key string) sdk.Config {
		return sdk.Config{
			Region: a.sim.Region(), Credentials: credentials.NewStaticCredentialsProvider(key, "test", ""),
			BaseEndpoint: new("http://127.0.0.1:1"), HTTPClient: &http.Client{Transport: a.sim},
		}
	}
	a.admin, a.controller = as("admin"), as("controller")
	a.sim.BindKey("controller", names.Controller(awssim.ClusterName, a.sim.Region()))

	b.ClusterName, b.Namespace, b.ServiceAccount = awssim.ClusterName, "kube-system", "fleetwright"
	a.do(cloudformation.NewFromConfig(a.admin).CreateStack(t.Context(), &cloudformation.CreateStackInput{
		StackName: new("stack"), TemplateBody: new(string(lo.Must(lo.Must(b.Template()).YAML()))),
		Capabilities: []types.Capability{types.CapabilityCapabilityNamedIam},
	}))
	a.provider = lo.Must(aws.New(t.Context(), a.controller, aws.Options{
		ClusterName: awssim.ClusterName, DefaultInstanceProfile: names.Node(awssim.ClusterName, a.sim.Region()),
		Clock: a.clock, Unpaced: true,
	}))
	return a
}

// must fails the test on an error, and otherwise gives the call time to take effect.
func (a *account) must(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
	a.clock.Step(2 * time.Minute)
}

func (a *account) do(_ any, err error) {
	a.Helper()
	a.must(err)
}
