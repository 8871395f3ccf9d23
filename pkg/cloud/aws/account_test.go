package aws_test

import (
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/samber/lo"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

const (
	zoneA, zoneB = "us-east-1a", "us-east-1b"
	// settling is long enough for the simulator to show what is new.
	settling = time.Minute
)

var embedded = catalog.Embedded()

func TestMain(m *testing.M) {
	lo.Must0(flag.Set("rapid.seed", "1")) // The command line may still give another.
	m.Run()
}

func sdkConfig(endpoint string, client *http.Client) sdk.Config {
	return sdk.Config{
		Region: awssim.Region, BaseEndpoint: &endpoint, HTTPClient: client,
		Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	}
}

// account is a simulated AWS account on a virtual clock, and a Provider that reaches it without a socket.
type account struct {
	*aws.Provider
	t       testing.TB
	sim     *awssim.Simulator
	clock   *clocktesting.FakeClock
	config  sdk.Config
	ec2     *ec2.Client
	batches int
}

func newAccount(t testing.TB) *account { return newAccountWith(t, awssim.Cluster{}) }

func newAccountWith(t testing.TB, cluster awssim.Cluster) *account {
	a := &account{t: t, clock: clocktesting.NewFakeClock(time.Date(2026, 10, 1, 0, 0, 0, 0, time.UTC))}
	a.sim = awssim.New(awssim.Options{Clock: a.clock, Catalog: embedded, Cluster: cluster})
	a.config = sdkConfig("http://127.0.0.1:1", &http.Client{Transport: a.sim})
	a.ec2 = ec2.NewFromConfig(a.config)
	a.restart()
	return a
}

func (a *account) options() aws.Options {
	return aws.Options{ClusterName: awssim.ClusterName, DefaultInstanceProfile: awssim.InstanceProfile, Clock: a.clock, Unpaced: true}
}

// restart replaces the Provider with one that remembers nothing.
func (a *account) restart() { a.Provider = lo.Must(aws.New(a.t.Context(), a.config, a.options())) }

func (a *account) inject(f fault.Fault) { lo.Must(a.sim.Inject(f)) }

// failCall makes an action fail until the faults are cleared. Without a code the fault is the server's.
func (a *account) failCall(action, code string) {
	a.inject(fault.Fault{Kind: fault.FailCall, Code: code, Scope: fault.Scope{Action: action}})
}

func (a *account) resolve(provider v1alpha1.Provider, previous v1alpha1.Resolved) v1alpha1.Resolved {
	a.t.Helper()
	resolved, err := a.Resolve(a.t.Context(), "web", provider, previous)
	if err != nil {
		a.t.Fatal(err)
	}
	return resolved
}

func newOrder(provider v1alpha1.Provider, resolved v1alpha1.Resolved, size int, types ...string) cloud.LaunchRequest {
	provisioner := &v1alpha1.Provisioner{
		Spec: v1alpha1.ProvisionerSpec{Provider: provider}, Status: v1alpha1.ProvisionerStatus{Resolved: resolved},
	}
	provisioner.Name = "web"
	return cloud.LaunchRequest{Provisioner: provisioner, Size: size, Catalog: embedded, Spec: v1alpha1.MachineSpec{
		Provisioner: "web", CapacityType: v1alpha1.OnDemand,
		Candidates: lo.Map(types, func(name string, _ int) v1alpha1.Candidate {
			return v1alpha1.Candidate{InstanceType: name, Zones: []string{zoneA, zoneB}}
		}),
	}}
}

// order asks for on-demand instances in zones a and b.
func (a *account) order(provider v1alpha1.Provider, size int, types ...string) cloud.LaunchRequest {
	a.t.Helper()
	return newOrder(provider, a.resolve(provider, v1alpha1.Resolved{}), size, types...)
}

func (a *account) prepare(order cloud.LaunchRequest) v1alpha1.Batch {
	a.t.Helper()
	a.batches++
	order.BatchID = fmt.Sprint("batch-", a.batches)
	request, err := a.Prepare(a.t.Context(), order)
	if err != nil {
		a.t.Fatal(err)
	}
	return v1alpha1.Batch{ID: order.BatchID, Size: int32(order.Size), Request: request}
}

func (a *account) send(batch v1alpha1.Batch) cloud.Outcome {
	a.t.Helper()
	outcome, err := a.Launch(a.t.Context(), batch)
	if err != nil {
		a.t.Fatal(err)
	}
	return outcome
}

// launch returns the ids of instances that are running and visible.
func (a *account) launch(order cloud.LaunchRequest) []string {
	a.t.Helper()
	outcome := a.send(a.prepare(order))
	if len(outcome.Instances) != order.Size {
		a.t.Fatalf("launched %d of %d: %v", len(outcome.Instances), order.Size, outcome.Failures)
	}
	a.clock.Step(settling)
	return idsOf(outcome.Instances)
}

func (a *account) calls(action string) int { return a.sim.Requests().Counts[action] }

// lastForm returns what the latest call of an action sent.
func (a *account) lastForm(action string) url.Values {
	request, _, _ := lo.FindLastIndexOf(a.sim.Requests().Recent, func(r awssim.Request) bool { return r.Action == action })
	return lo.Must(url.ParseQuery(request.Body))
}

// alive returns the sorted ids of the instances that really run.
func (a *account) alive() []string {
	return slices.Sorted(slices.Values(lo.FilterMap(a.sim.Instances(),
		func(i awssim.Instance, _ int) (string, bool) { return i.ID, !i.Ended() })))
}

func idsOf(instances []cloud.Instance) []string {
	return lo.Map(instances, func(instance cloud.Instance, _ int) string { return instance.ID })
}

func wantForm(t *testing.T, form url.Values, prefix string, want map[string]string) {
	t.Helper()
	for field, value := range want {
		if got := form.Get(prefix + field); got != value {
			t.Errorf("%s%s is %q, want %q", prefix, field, got, value)
		}
	}
}
