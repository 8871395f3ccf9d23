// Package aws implements the interfaces of package cloud with the AWS SDK.
//
// To follow a launch, read three files in order. resolve.go turns a Provisioner's selectors into images, subnets and
// security groups. prepare.go creates the launch templates and builds the fleet request. launch.go sends it, and makes
// sure that a retry never launches twice. Pools are in groups.go and nodegroups.go.
package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/arczonalshift"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"k8s.io/utils/clock"

	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/launchtemplate"
	"github.com/fleetwright/fleetwright/pkg/metrics"
)

var errNoRegion = errors.New("no AWS region is set: set AWS_REGION")

// Options configures a Provider.
type Options struct {
	// ClusterName names the EKS cluster, from which the rest is discovered. It is required.
	ClusterName string
	// DefaultInstanceProfile serves Provisioners that name neither a role nor a profile.
	DefaultInstanceProfile string
	// Metrics may be nil.
	Metrics *metrics.Registry
	// Clock defaults to the real one.
	Clock clock.PassiveClock
	// Unpaced turns off every wait, for rate limits and between retries. It is for use with a virtual clock.
	Unpaced bool
}

// Provider is one cluster's view of one AWS account and region.
type Provider struct {
	options     Options
	config      sdk.Config
	clock       clock.PassiveClock
	arc         *arczonalshift.Client
	autoscaling *autoscaling.Client
	ec2         *ec2.Client
	eks         *eks.Client
	iam         *iam.Client
	ssm         *ssm.Client

	cluster   cached[clusterInfo]
	catalog   *catalogSource
	iamChecks iamChecks
	// withRole has the owners that have had a profile for a role since this process started.
	withRole  sync.Map
	templates *launchtemplate.Store
	addresses subnetAddresses
	batches   batchRecords
	*targetReader
	// spotTagsDenied is when IAM last seemed to deny tags on spot requests, or nil.
	spotTagsDenied atomic.Pointer[time.Time]
}

var _ cloud.Account = (*Provider)(nil)

// New returns a Provider. It fails if AWS says that the cluster does not exist, but not if AWS is out of reach.
func New(ctx context.Context, config sdk.Config, options Options) (*Provider, error) {
	if options.ClusterName == "" {
		return nil, errors.New("the cluster's name is required")
	}
	if config.Region == "" {
		return nil, errNoRegion
	}
	config = calls.Configure(config, cmp.Or(options.Metrics, metrics.NewRegistry(nil)), options.Unpaced)
	p := &Provider{
		options:     options,
		config:      config,
		clock:       cmp.Or[clock.PassiveClock](options.Clock, clock.RealClock{}),
		arc:         arczonalshift.NewFromConfig(config),
		autoscaling: autoscaling.NewFromConfig(config),
		ec2:         ec2.NewFromConfig(config),
		eks:         eks.NewFromConfig(config),
		iam:         iam.NewFromConfig(config),
		ssm:         ssm.NewFromConfig(config),
		batches:     batchRecords{records: map[string]*batchRecord{}},
	}
	p.catalog = newCatalogSource(config, p.clock)
	p.templates = launchtemplate.NewStore(p.ec2, p.clock)
	p.targetReader = newTargetReader(p)
	if _, err := p.clusterInfo(ctx, clusterLifetime); calls.Code(err) == eksNotFound {
		return nil, fmt.Errorf("there is no EKS cluster named %q in %s", options.ClusterName, config.Region)
	}
	return p, nil
}

// SDKConfig returns a configuration whose clients share the Provider's rate limits and metrics.
func (p *Provider) SDKConfig() sdk.Config { return p.config }
