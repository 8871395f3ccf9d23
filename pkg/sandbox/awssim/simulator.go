// Package awssim simulates the AWS services that Fleetwright uses. It speaks their real wire protocols, so the
// unmodified SDK and the AWS CLI can talk to it.
//
// It has no goroutines or timers. Its state depends only on the clock, the seed and the calls, so a test on a virtual
// clock can repeat a run exactly.
//
// Start with Simulator in simulator.go. A request passes through transport.go and dispatch.go to a handler in the API
// table of internal/SERVICE.
package awssim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/clock"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/arc"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/autoscaling"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/cloudformation"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/ec2"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/eks"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/elb"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/iam"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/pricing"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/savingsplans"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/sqs"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/ssm"
)

// Simulator is one AWS account in one region. It is safe for concurrent use.
type Simulator struct {
	clock clock.PassiveClock
	// apis is by the name in a request's signature.
	apis map[string]*core.API
	vpc  string

	// mu guards all that follows.
	mu      sync.Mutex
	world   *core.World
	iam     *iam.Service
	sqs     *sqs.Service
	ec2     *ec2.Service
	groups  *autoscaling.Service
	eks     *eks.Service
	elb     *elb.Service
	cluster *eks.Cluster
	hooks   Hooks
	log     Log
	calls   int
}

// New returns an account with a network, images, a cluster and no instance. It panics if the cluster's version
// cannot be parsed.
func New(options Options) *Simulator {
	s := &Simulator{clock: options.Clock, log: Log{Counts: map[string]int{}}}
	if s.clock == nil {
		s.clock = clock.RealClock{}
	}
	if options.Catalog == nil {
		options.Catalog = catalog.Embedded()
	}
	cluster := options.Cluster
	current := version.MustParseGeneric(cmp.Or(cluster.Version, "1.34"))
	cluster.Name, cluster.Version = cmp.Or(cluster.Name, ClusterName), fmt.Sprintf("%d.%d", current.Major(), current.Minor())

	region := core.Region(cmp.Or(options.Catalog.Region, Region))
	s.world = core.NewWorld(region, s.clock.Now(), options.Seed, cmp.Or(options.Transition, 2*time.Second))
	s.iam, s.sqs = iam.New(s.world), sqs.New(s.world)
	parameters := ssm.New(s.world)
	s.ec2 = ec2.New(ec2.Config{
		World: s.world, Catalog: options.Catalog, IAM: s.iam, SQS: s.sqs, SSM: parameters, Unthrottled: options.Unthrottled,
		ReservedInstances: options.ReservedInstances,
	})
	s.groups = autoscaling.New(s.world, s.ec2)
	s.eks = eks.New(eks.Config{
		World: s.world, IAM: s.iam, EC2: s.ec2, AutoScaling: s.groups, Versions: versionsAround(current),
		AwaitBoots: options.AwaitBoots, AwaitDrains: options.AwaitDrains, DefaultCluster: cluster.Name,
	})
	s.elb = elb.New(s.world, s.ec2)
	s.apis = lo.KeyBy([]*core.API{
		s.iam.API(), iam.STS(), s.sqs.API(), parameters.API(), pricing.API(region, options.Catalog), s.ec2.API(), s.groups.API(),
		s.eks.API(), arc.API(s.eks), s.elb.API(), cloudformation.New(s.eks, s.sqs).API(),
		s.sqs.EventsAPI(), s.ec2.QuotasAPI(), savingsplans.API(s.world, options.Catalog, options.SavingsPlans),
	}, func(api *core.API) string { return api.Name })
	s.populate(cluster)
	return s
}

// lock takes the lock and advances the state to the clock's time. It returns the function that unlocks.
func (s *Simulator) lock() func() {
	s.mu.Lock()
	s.world.Advance(s.clock.Now())
	return s.mu.Unlock
}

// Instances lists the instances in the order of their launch. Terminated ones stay for an hour.
func (s *Simulator) Instances() []Instance {
	defer s.lock()()
	targets := s.elb.States()
	return lo.Map(s.ec2.Instances(), func(i *ec2.Instance, _ int) Instance {
		instance := Instance{
			ID: i.ID, Type: i.Type.Name, Zone: i.Subnet.AvailabilityZone, ZoneID: i.Subnet.AvailabilityZoneID, SubnetID: i.Subnet.SubnetID,
			State: i.State, CapacityType: i.CapacityType(), PricePerHour: i.Price(), PrivateDNSName: i.PrivateDNSName(),
			PrivateIP: i.Address.String(), LaunchedAt: i.LaunchedAt, Tags: i.Tags,
			ImageID: i.Image.ImageID, ImageFamily: i.Image.Series.Family, ImageVariant: i.Image.Series.Variant,
			KubernetesVersion: i.Image.Series.Kubernetes, UserData: i.UserData, VolumeGiB: i.VolumeGiB,
			Boot: s.bootOf(i), MissingMemoryPercent: i.MissingMemoryPercent, Unhealthy: s.ec2.Unhealthy(i), TargetGroups: targets[i.ID],
			NodeSetup: i.NodeSetup, EFAs: i.EFAs(), Tenancy: i.Tenancy(),
		}
		instance.PlacementGroup, instance.Partition = i.Placement()
		_, instance.Shifted = s.world.InForce(fault.ZonalShift, fault.Scope{Zone: instance.Zone})
		if member := s.groups.Member(i.ID); member != nil {
			instance.Group = member.Group.Name
			if g := s.eks.GroupOf(member); g != nil {
				instance.NodeGroup, instance.Draining = g.NodegroupName, g.Draining(member)
			}
		}
		return instance
	})
}

func (s *Simulator) bootOf(i *ec2.Instance) Boot {
	switch group := s.eks.GroupOf(s.groups.Member(i.ID)); {
	case i.NeverRegisters || !s.eks.Admits(i.Role):
		return BootNeverRegisters
	case i.NeverReady || eks.LacksKubeProxy(i) || s.eks.DeniesKubeProxy(i):
		return BootNeverReady
	case group != nil && group.ClusterName != s.cluster.Name:
		return BootElsewhere
	default:
		return BootSucceeds
	}
}

// Requests returns the record of API calls.
func (s *Simulator) Requests() Log {
	defer s.lock()()
	return Log{slices.Clone(s.log.Recent), maps.Clone(s.log.Counts)}
}

// SetHooks replaces the hooks.
func (s *Simulator) SetHooks(hooks Hooks) {
	defer s.lock()()
	s.hooks = hooks
}

// Inject starts a fault. For an event, it returns the ids of the instances struck or the images published.
func (s *Simulator) Inject(f fault.Fault) ([]string, error) {
	if err := f.Validate(); err != nil {
		return nil, err
	}
	defer s.lock()()
	switch about, _ := f.Kind.About(); {
	case f.Kind == fault.NewImage:
		return s.ec2.PublishImages(s.world.Now.Add(-cmp.Or(f.Age, 96*time.Hour))), nil
	case f.Kind == fault.ZonalShift:
		return nil, s.startZonalShift(f)
	case about.Event:
		return s.ec2.InjectEvent(f), nil
	default:
		s.world.AddFault(f)
		return nil, nil
	}
}

// startZonalShift also registers the cluster for zonal shifts, which a real one must be beforehand.
func (s *Simulator) startZonalShift(f fault.Fault) error {
	if zones := s.ec2.Zones(); !slices.Contains(zones, f.Zone) {
		return fmt.Errorf("zone is %q, and must be one of %s", f.Zone, strings.Join(zones, ", "))
	}
	s.cluster.ZonalShiftConfig.Enabled = true
	s.world.AddFault(f)
	return nil
}

// Faults lists the lasting faults in force, with the count and time that each has left.
func (s *Simulator) Faults() []fault.Fault {
	defer s.lock()()
	return s.world.Faults()
}

// Strikes counts, by kind, the calls and launches that lasting faults have struck.
func (s *Simulator) Strikes() map[fault.Kind]int {
	defer s.lock()()
	return maps.Clone(s.world.Strikes)
}

// ClearFaults ends every lasting fault, and makes unhealthy nodes well.
func (s *Simulator) ClearFaults() {
	defer s.lock()()
	s.world.ClearFaults()
	s.ec2.ClearUnhealthy()
}

// BindKey makes the calls that are signed with an access key those of a role, so that they are allowed only what
// the role's policies allow. The role need not exist yet. Every other key is an administrator's.
func (s *Simulator) BindKey(accessKey, role string) {
	defer s.lock()()
	s.iam.Bind(accessKey, role)
}

// AddAdministrator makes a role that may do everything, and returns its ARN. It panics if the role exists.
func (s *Simulator) AddAdministrator(name string) string {
	defer s.lock()()
	role := s.addRole(name, "pods.eks.amazonaws.com")
	lo.Must0(role.PutInline("everything", `{"Statement":{"Effect":"Allow","Action":"*","Resource":"*"}}`))
	return role.Arn
}

// UnusedActions lists the actions that a role's policies grant and that no call has needed so far.
func (s *Simulator) UnusedActions(role string) []string {
	defer s.lock()()
	return s.iam.Unused(role)
}
