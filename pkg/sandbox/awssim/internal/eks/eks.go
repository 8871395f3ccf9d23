// Package eks simulates EKS: clusters, access entries, managed node groups and Fargate profiles.
package eks

import (
	"net/http"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/autoscaling"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/ec2"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/iam"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// Config holds the service's dependencies and options.
type Config struct {
	World       *core.World
	IAM         *iam.Service
	EC2         *ec2.Service
	AutoScaling *autoscaling.Service
	// Versions are the minor versions on offer, oldest first.
	Versions []string
	// AwaitBoots and AwaitDrains make node groups wait for the cluster to report on its nodes.
	AwaitBoots, AwaitDrains bool
	// DefaultCluster names the cluster that the account starts with. No other has a control plane that could report.
	DefaultCluster string
}

// Service holds the account's clusters.
type Service struct {
	Config
	clusters map[string]*Cluster

	groupTokens   core.Tokens[groupOutput]
	updateTokens  core.Tokens[updateOutput]
	profileTokens core.Tokens[profileOutput]
}

// New returns a service with no cluster.
func New(config Config) *Service {
	return &Service{Config: config, clusters: map[string]*Cluster{}}
}

// API returns the service's actions.
func (s *Service) API() *core.API {
	api := &core.API{Name: "eks", Protocol: wire.RESTJSON, Actions: map[string]core.Handler{}, Routes: map[string]string{}}
	add := func(action, route string, handler core.Handler) {
		api.Actions[action], api.Routes[route] = handler, action
	}
	add("DescribeCluster", "GET /clusters/{clusterName}", core.ScopedOp(s.describeCluster))
	add("DescribeAccessEntry", "GET /clusters/{clusterName}/access-entries/{principalArn}", core.ScopedOp(s.describeAccessEntry))
	const associations = "GET /clusters/{clusterName}/pod-identity-associations"
	add("ListPodIdentityAssociations", associations, core.ScopedOp(s.listAssociations))
	add("DescribePodIdentityAssociation", associations+"/{associationId}", core.ScopedOp(s.describeAssociation))
	add("UpdateClusterVersion", "POST /clusters/{clusterName}/updates", core.ScopedOp(s.updateClusterVersion))
	add("DescribeUpdate", "GET /clusters/{clusterName}/updates/{updateId}", core.ScopedOp(s.describeUpdate))

	const groups = " /clusters/{clusterName}/node-groups"
	add("CreateNodegroup", "POST"+groups, core.ScopedOp(s.createNodegroup))
	add("ListNodegroups", "GET"+groups, core.ScopedOp(s.listNodegroups))
	add("DescribeNodegroup", "GET"+groups+"/{nodegroupName}", core.ScopedOp(s.describeNodegroup))
	add("DeleteNodegroup", "DELETE"+groups+"/{nodegroupName}", core.ScopedOp(s.deleteNodegroup))
	add("UpdateNodegroupConfig", "POST"+groups+"/{nodegroupName}/update-config", core.ScopedOp(s.updateNodegroupConfig))
	add("UpdateNodegroupVersion", "POST"+groups+"/{nodegroupName}/update-version", core.ScopedOp(s.updateNodegroupVersion))

	const profiles = " /clusters/{clusterName}/fargate-profiles"
	add("CreateFargateProfile", "POST"+profiles, core.ScopedOp(s.createFargateProfile))
	add("ListFargateProfiles", "GET"+profiles, core.ScopedOp(s.listFargateProfiles))
	add("DescribeFargateProfile", "GET"+profiles+"/{fargateProfileName}", core.ScopedOp(s.describeFargateProfile))
	add("DeleteFargateProfile", "DELETE"+profiles+"/{fargateProfileName}", core.ScopedOp(s.deleteFargateProfile))

	add("TagResource", "POST /tags/{resourceArn}", core.ScopedOp(s.changeTags))
	add("UntagResource", "DELETE /tags/{resourceArn}", core.ScopedOp(s.changeTags))
	return api
}

// The statuses that clusters, node groups and Fargate profiles share.
const (
	creating     = "CREATING"
	active       = "ACTIVE"
	updating     = "UPDATING"
	deleting     = "DELETING"
	degraded     = "DEGRADED"
	createFailed = "CREATE_FAILED"
	deleteFailed = "DELETE_FAILED"
)

// pageInput is what every List action takes.
type pageInput struct {
	ClusterName, NextToken string
	MaxResults             int
}

type nextPage struct {
	NextToken string `json:"nextToken,omitempty"`
}

// pageIn pages the names of one kind of thing in the cluster that the call names.
func (s *Service) pageIn(c *core.Call, in pageInput, names func(*Cluster) []string) ([]string, nextPage, error) {
	cluster, err := s.openCluster(c, in.ClusterName, nil)
	if err != nil {
		return nil, nextPage{}, err
	}
	paging := core.Paging{Requested: in.MaxResults, Token: in.NextToken, Max: 100, Default: 100}
	page, next, err := core.UnorderedPage(s.World, c, paging, names(cluster), func(name string) string { return name })
	return page, nextPage{next}, err
}

func invalid(format string, args ...any) error { return wire.RESTJSON.Invalid(format, args...) }

func notFound(format string, args ...any) error {
	return wire.StatusErrorf(http.StatusNotFound, "ResourceNotFoundException", format, args...)
}

func inUse(format string, args ...any) error {
	return wire.StatusErrorf(http.StatusConflict, "ResourceInUseException", format, args...)
}

// issue is something wrong with a node group or an update.
type issue struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (i *issue) Error() string { return i.Code + ": " + i.Message }
