// Package cloud is the boundary between the controllers and AWS: narrow interfaces, plain data and typed errors.
// Package aws implements it.
//
// Start with Provider in cloud.go, which launches and terminates Machines' instances. Pools and Fargate serve the other
// kinds.
package cloud

import (
	"context"
	"time"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Account is all that the controller needs from AWS, apart from its NoticeQueue.
type Account interface {
	Provider
	Pools
	Fargate
}

// PriceLists names the prices that are read only for a cluster that needs them, since each list takes many calls.
type PriceLists struct{ Windows, Dedicated bool }

// Provider is what the controllers of Provisioners and Machines need from AWS. Its methods handle paging, long lists
// and rate limits, and are safe for concurrent use.
type Provider interface {
	Health
	LoadBalancers

	// Catalog returns the region's instance types, with current prices. If it has to use older ones it says so in
	// Stale, and not with an error.
	Catalog(ctx context.Context) (*catalog.Catalog, error)
	// WantPrices says which further prices later catalogs are to have.
	WantPrices(lists PriceLists)
	// Resolve looks up the selectors. With a *ConfigError, which says what is missing, it still returns what it found.
	// With any other error it returns previous.
	Resolve(ctx context.Context, owner string, provider v1alpha1.Provider, previous v1alpha1.Resolved) (v1alpha1.Resolved, error)
	// FreeAddresses returns the free IPv4 addresses of subnets, by id, as Resolve last found them.
	FreeAddresses(subnets []v1alpha1.Subnet) map[string]int
	// Release deletes the launch templates and instance profiles of an owner that has no instances left.
	Release(ctx context.Context, owner string) error

	// Prepare makes the launch templates and picks the subnets. It launches nothing. After ErrNoOfferings or a
	// *ConfigError the request cannot be met as it stands.
	Prepare(ctx context.Context, wanted LaunchRequest) (*v1alpha1.FleetRequest, error)
	// Launch sends a batch, or sends it again. If there is no error the outcome is final, even if nothing was launched.
	// If there is an error, instances may or may not exist, and the caller must send the same batch again.
	Launch(ctx context.Context, batch v1alpha1.Batch) (Outcome, error)

	// Instances lists every instance with this cluster's batch tag, ended ones included. New ones may be missing.
	Instances(ctx context.Context) ([]Instance, error)
	// Describe looks up instances by id, whatever their tags. Unknown ones are left out, and new ones may be missing.
	Describe(ctx context.Context, instanceIDs []string) (map[string]Instance, error)
	// AnyStopped reports whether one of these instances is neither pending nor running. It costs far less than Describe.
	AnyStopped(ctx context.Context, instanceIDs []string) (bool, error)
	// Terminate terminates instances, and returns an error for each one that AWS did not confirm. The error is
	// ErrNotFound if EC2 does not know the instance.
	Terminate(ctx context.Context, instanceIDs []string) map[string]error

	// Templates lists the launch templates of this cluster's Provisioners.
	Templates(ctx context.Context) ([]Template, error)
	// DeleteTemplate removes one of them.
	DeleteTemplate(ctx context.Context, id string) error
}

// LaunchRequest is what the Machines of one batch ask for.
type LaunchRequest struct {
	// BatchID is the id that the batch will be saved under, and must be new. It tells Launch that the first call is not
	// a replay, so Launch need not look for earlier instances and can trust a refusal.
	BatchID     string
	Provisioner *v1alpha1.Provisioner
	// Spec is the spec of any Machine in the batch. They agree on everything that is sent to AWS.
	Spec    v1alpha1.MachineSpec
	Size    int
	Catalog *catalog.Catalog
	// Shortages are left out of the request.
	Shortages []cluster.Shortage
	// ZonalShifts leave out their zones.
	ZonalShifts cluster.ZonalShifts
	// Quotas leave out the types that are too large for what is left of them.
	Quotas []cluster.Quota
	// SpotRisk orders a spot request's types and zones, where their prices alone would mislead EC2.
	SpotRisk cluster.SpotRisk
}

// Outcome is the final result of a batch.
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
	// Scope says which launches would fail in the same way. The caller adds the reservation. An empty Scope is the
	// whole account. It is unused for Transient and TemplateMissing, which are not worth remembering.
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

// StateReason is EC2's explanation of an instance's last change of state.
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

// Runs reports whether the instance is running, or starting to.
func (s InstanceState) Runs() bool { return s == Pending || s == Running }

// Ended reports whether the instance is terminated, or certain to be.
func (s InstanceState) Ended() bool { return s == ShuttingDown || s == Terminated }

// Template is a launch template.
type Template struct {
	ID        string
	CreatedAt time.Time
	// UsedAt is when this process last used the template in a request. It is zero if it never has.
	UsedAt time.Time
}
