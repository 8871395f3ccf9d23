// Package cloud is the narrow boundary between the controllers and AWS.
package cloud

import (
	"context"
	"time"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Provider is all that is needed to run Provisioners. Its methods page, split long lists and keep to AWS's
// rate limits by themselves, and are safe for concurrent use.
type Provider interface {
	// Catalog returns the region's instance types, with current prices. If it has to use older ones it says so in
	// Stale, and not with an error.
	Catalog(ctx context.Context) (*catalog.Catalog, error)
	// Resolve looks up the selectors. A *ConfigError says what is missing, beside what was found.
	// With any other error the result is the previous one.
	Resolve(ctx context.Context, owner string, provider v1alpha1.Provider, previous v1alpha1.Resolved) (v1alpha1.Resolved, error)
	// FreeAddresses returns the free IPv4 addresses of subnets, by id, as Resolve last found them.
	FreeAddresses(subnets []v1alpha1.Subnet) map[string]int
	// Release removes what was made for an owner that has no instances left.
	Release(ctx context.Context, owner string) error

	// Prepare makes the launch templates and picks the subnets. It launches nothing. After ErrNoPools or a
	// *ConfigError the order cannot be met as it stands.
	Prepare(ctx context.Context, order Order) (*v1alpha1.FleetRequest, error)
	// Launch sends a batch, or replays it. Without an error the outcome is definite, whether or not anything
	// was launched. With one, instances may or may not exist, and the same batch must be sent again.
	Launch(ctx context.Context, batch v1alpha1.Batch) (Outcome, error)

	// Instances lists every instance with this cluster's batch tag, ended ones included. New ones may be missing.
	Instances(ctx context.Context) ([]Instance, error)
	// Describe returns, by id, those of some instances that EC2 knows, whatever their tags. New ones may be missing.
	Describe(ctx context.Context, instanceIDs []string) (map[string]Instance, error)
	// Terminate ends instances, and returns the error of each one that AWS did not confirm as ending. That is
	// ErrNotFound for one that EC2 does not know.
	Terminate(ctx context.Context, instanceIDs []string) map[string]error

	// Templates lists the launch templates of this cluster's Provisioners.
	Templates(ctx context.Context) ([]Template, error)
	// DeleteTemplate removes one of them.
	DeleteTemplate(ctx context.Context, id string) error
}

// Order is what the Machines of one batch ask for.
type Order struct {
	// BatchID is the id that the batch will be saved under. It must be new. Launch then knows that the first
	// call is no replay, and need not look for instances before it or doubt a refusal.
	BatchID     string
	Provisioner *v1alpha1.Provisioner
	// Spec is that of any member: they agree on all that reaches AWS.
	Spec    v1alpha1.MachineSpec
	Size    int
	Catalog *catalog.Catalog
	// Shortages are left out of the request.
	Shortages []cluster.Shortage
	// Quotas leave out the types that are too large for what is left of them.
	Quotas []cluster.Quota
}

// Outcome is the definite reply to a batch.
type Outcome struct {
	// Instances is sorted by id, and may be shorter than the batch.
	Instances []Instance
	// Failures may be present even when the batch was filled.
	Failures []Failure
}

// Failure is one of AWS's reasons for not launching.
type Failure struct {
	Kind          FailureKind
	Code, Message string
	// Scope is how far it reaches, and the caller adds the reservation. An empty one is the whole account.
	// It means nothing for the kinds Transient and TemplateMissing, which are not worth remembering.
	Scope cluster.Scope
	// VCPUQuota is set when the scope's instance type was too large for what is left of its vCPU quota.
	VCPUQuota bool
	// QuotaSize is the size of that quota, where AWS states it.
	QuotaSize *int
}

// FailureKind says what to do about a Failure.
type FailureKind string

// The kinds of failure.
const (
	NoCapacity      FailureKind = "NoCapacity"
	QuotaExceeded   FailureKind = "QuotaExceeded"
	SubnetFull      FailureKind = "SubnetFull"
	Unauthorized    FailureKind = "Unauthorized"
	Misconfigured   FailureKind = "Misconfigured"
	TemplateMissing FailureKind = "TemplateMissing"
	// Transient is throttling, or a resource that AWS does not see yet. A new batch may succeed.
	Transient FailureKind = "Transient"
)

// VisibilityDelay is how long AWS says that a new instance may be missing from listings. A client token is relied on
// to last this long, but no longer.
const VisibilityDelay = 5 * time.Minute

// Instance is an EC2 instance.
type Instance struct {
	ID           string
	Type         string
	Zone         string
	SubnetID     string
	ImageID      string
	CapacityType v1alpha1.CapacityType
	State        InstanceState
	BatchID      string
	TemplateID   string
	LaunchedAt   time.Time
	// Provisioner and SecurityGroups are known only from a listing.
	Provisioner    string
	SecurityGroups []string
	// StateReason is why it stopped or ended, and is empty while it runs.
	StateReason StateReason
}

// StateReason is EC2's account of an instance's last change of state.
type StateReason struct {
	Code, Message string
}

// ProviderID is what the instance's Node has as spec.providerID.
func (i Instance) ProviderID() string { return "aws:///" + i.Zone + "/" + i.ID }

// InstanceState is an instance's state, by EC2's name for it.
type InstanceState string

// The states of an instance.
const (
	Pending      InstanceState = "pending"
	Running      InstanceState = "running"
	Stopping     InstanceState = "stopping"
	Stopped      InstanceState = "stopped"
	ShuttingDown InstanceState = "shutting-down"
	Terminated   InstanceState = "terminated"
)

// Ended reports whether the instance is terminated, or certain to be.
func (s InstanceState) Ended() bool { return s == ShuttingDown || s == Terminated }

// Template is a launch template.
type Template struct {
	ID        string
	CreatedAt time.Time
	// UsedAt is when this process last put it in a request, and zero if it never has.
	UsedAt time.Time
}
