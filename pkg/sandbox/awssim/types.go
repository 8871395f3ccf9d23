package awssim

import (
	"strings"
	"time"
	"unicode"

	"k8s.io/utils/clock"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/ec2"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/savingsplans"
)

// What the simulated account starts with.
const (
	// Region is the region of the default catalog. See Simulator.Region.
	Region    = core.DefaultRegion
	AccountID = core.Account
	// ClusterName is the default name of the EKS cluster.
	ClusterName = "sandbox"
	// NodeRole has an access entry in the cluster, and InstanceProfile holds it.
	NodeRole        = "sandbox-node"
	InstanceProfile = "sandbox-node"
	// WindowsNodeRole is that of Windows nodes. An instance profile of the same name holds it.
	WindowsNodeRole = "sandbox-node-win"
	// FargateRole can serve as a Fargate profile's pod execution role.
	FargateRole = "sandbox-fargate"
	// CustomImage is how the names of the account's own images start. They end in -x86_64 and -arm64.
	CustomImage = "sandbox-custom"
	// QueueName is the queue that receives EC2's and AWS Health's events.
	QueueName = "sandbox-interruptions"
)

// Options configures a Simulator. Every field has a default.
type Options struct {
	Clock clock.PassiveClock
	// Catalog defaults to the embedded one, and its region is the account's. Spot prices that it lacks are made up.
	Catalog *catalog.Catalog
	Cluster Cluster
	// SavingsPlans and ReservedInstances are what the account has bought. They are listed, and change no instance's price.
	SavingsPlans      []SavingsPlan
	ReservedInstances []ReservedInstances
	// Seed decides ids, orders and every other choice.
	Seed uint64
	// Transition is how long a passing state lasts, such as pending, shutting-down or CREATING. The default is 2s.
	Transition time.Duration
	// AwaitBoots makes node groups wait for ReportBoot. Without it, a node joins once its instance is in service.
	AwaitBoots bool
	// AwaitDrains makes node groups wait for ReportDrained. Without it, a drain takes one Transition.
	AwaitDrains bool
	// Unthrottled turns EC2's rate limits off, for a test whose clock stands still.
	Unthrottled bool
}

// SavingsPlan is one that the account has bought.
type SavingsPlan = savingsplans.Plan

// ReservedInstances is one purchase of Reserved Instances.
type ReservedInstances = ec2.ReservedInstances

// RecurringCharge is the part of a Reserved Instance's price that is not paid upfront.
type RecurringCharge = ec2.RecurringCharge

// Cluster is the EKS cluster that the account starts with.
type Cluster struct {
	Name     string
	Endpoint string
	// CA is in PEM.
	CA []byte
	// ServiceCIDR makes it an IPv6 cluster if it is an IPv6 range.
	ServiceCIDR string
	// Version is a minor version, such as 1.34.
	Version string
	// ZonalShift registers it with Application Recovery Controller.
	ZonalShift bool
}

// Instance is the real state of an EC2 instance, even if the API does not show it yet. Its maps are shared, so do not
// modify them.
type Instance struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Zone     string `json:"zone"`
	ZoneID   string `json:"zoneID"`
	SubnetID string `json:"subnetID"`
	// State is pending, running, stopping, stopped, shutting-down or terminated.
	State string `json:"state"`
	// CapacityType is on-demand, spot or reserved.
	CapacityType   string            `json:"capacityType"`
	Tenancy        string            `json:"tenancy"`
	PricePerHour   float64           `json:"pricePerHour"`
	PrivateDNSName string            `json:"privateDNSName"`
	PrivateIP      string            `json:"privateIP"`
	LaunchedAt     time.Time         `json:"launchedAt"`
	Tags           map[string]string `json:"tags"`

	ImageID string `json:"imageID"`
	// ImageFamily is such as AL2023, Bottlerocket or Windows2022. The custom image boots as AL2023 does.
	ImageFamily string `json:"imageFamily"`
	// ImageVariant is standard, nvidia or neuron.
	ImageVariant string `json:"imageVariant"`
	// KubernetesVersion is the minor version of the image's kubelet.
	KubernetesVersion string `json:"kubernetesVersion"`
	// UserData is decoded.
	UserData string `json:"userData"`
	// VolumeGiB holds the size of each EBS volume, by device name.
	VolumeGiB map[string]int `json:"volumeGiB"`
	// PlacementGroup is the name of its placement group, and Partition the partition that its launch asked for.
	PlacementGroup string `json:"placementGroup,omitempty"`
	Partition      int    `json:"partition,omitempty"`
	// EFAs counts its Elastic Fabric Adapters.
	EFAs int `json:"efas,omitempty"`

	Boot Boot `json:"boot"`
	// MissingMemoryPercent is the share of its usual memory that the node lacks.
	MissingMemoryPercent int `json:"missingMemoryPercent,omitempty"`
	// NodeSetup is what faults have put on the node.
	NodeSetup fault.NodeSetup `json:"nodeSetup,omitzero"`
	// Unhealthy means that the node is not Ready at present.
	Unhealthy bool `json:"unhealthy,omitempty"`
	// Shifted means that a zonal shift keeps traffic away from its zone, so EKS wants the node cordoned.
	Shifted bool `json:"shifted,omitempty"`

	// Group and NodeGroup name its Auto Scaling group and its managed node group.
	Group     string `json:"group,omitempty"`
	NodeGroup string `json:"nodeGroup,omitempty"`
	// Draining means that EKS wants the node cordoned and its pods evicted. See ReportDrained.
	Draining bool `json:"draining,omitempty"`
	// TargetGroups holds its state as a target, such as healthy or draining, by the name of each group that it is in.
	TargetGroups map[string]string `json:"targetGroups,omitempty"`
}

// Ended reports whether the instance is terminated, or certain to be.
func (i Instance) Ended() bool { return i.State == ec2.ShuttingDown || i.State == ec2.Terminated }

// Region returns the region of the instance's zone.
func (i Instance) Region() string { return strings.TrimRightFunc(i.Zone, unicode.IsLetter) }

// Boot is how far an instance gets in becoming a node.
type Boot string

// The ways that a boot ends.
const (
	BootSucceeds Boot = "Succeeds"
	// BootNeverRegisters is caused by a fault, or by a role that has no access entry yet.
	BootNeverRegisters Boot = "NeverRegisters"
	BootNeverReady     Boot = "NeverReady"
	// BootElsewhere means that the node belongs to a cluster other than the one that the account starts with.
	BootElsewhere Boot = "Elsewhere"
)

// Request is one API call.
type Request struct {
	Time time.Time `json:"time"`
	// Action is as IAM writes it, such as ec2:CreateFleet.
	Action    string `json:"action"`
	AccessKey string `json:"accessKey"`
	// Body is as it was sent: a form, which url.ParseQuery reads, or JSON.
	Body string `json:"body"`
	// ErrorCode and ErrorMessage are empty if the call succeeded.
	ErrorCode    string `json:"errorCode,omitempty"`
	ErrorMessage string `json:"errorMessage,omitempty"`
}

// Log is the record of API calls.
type Log struct {
	// Recent holds the last 2,000 calls, oldest first.
	Recent []Request `json:"recent"`
	// Counts covers every call, by action.
	Counts map[string]int `json:"counts"`
}

// Hooks run around each API call, outside the simulator's lock. An error drops the connection: from Before the
// call has had no effect, and from After it has.
type Hooks struct {
	Before, After func(Request) error
}
