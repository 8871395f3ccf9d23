package eks

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// Cluster is an EKS cluster.
type Cluster struct {
	Name     string    `json:"name"`
	Arn      string    `json:"arn"`
	Status   string    `json:"status"`
	Version  string    `json:"version"`
	Endpoint string    `json:"endpoint"`
	RoleArn  string    `json:"roleArn,omitempty"`
	Tags     core.Tags `json:"tags"`

	CertificateAuthority struct {
		Data string `json:"data"`
	} `json:"certificateAuthority"`
	VPC struct {
		VpcID                  string   `json:"vpcId"`
		SubnetIDs              []string `json:"subnetIds"`
		ClusterSecurityGroupID string   `json:"clusterSecurityGroupId"`
	} `json:"resourcesVpcConfig"`
	Network struct {
		IPFamily        string `json:"ipFamily"`
		ServiceIPv4CIDR string `json:"serviceIpv4Cidr,omitempty"`
		ServiceIPv6CIDR string `json:"serviceIpv6Cidr,omitempty"`
	} `json:"kubernetesNetworkConfig"`
	AccessConfig struct {
		AuthenticationMode string `json:"authenticationMode"`
	} `json:"accessConfig"`
	ZonalShiftConfig struct {
		Enabled bool `json:"enabled"`
	} `json:"zonalShiftConfig"`
	Identity struct {
		OIDC struct {
			Issuer string `json:"issuer"`
		} `json:"oidc"`
	} `json:"identity"`

	// entries is by principal.
	entries  map[string]*AccessEntry
	groups   map[string]*NodeGroup
	profiles map[string]*fargateProfile
	updates  map[string]*update
	// associations are those of Pod Identity.
	associations []*Association
}

// ClusterSpec asks for a cluster.
type ClusterSpec struct {
	Name, Version, RoleArn, ServiceCIDR, AuthenticationMode string
	// Endpoint and CA are made up if they are empty.
	Endpoint  string
	CA        []byte
	SubnetIDs []string
	// Tags go on the cluster, and GroupTags on its security group.
	Tags, GroupTags core.Tags
}

// CreateCluster makes a cluster that is active at once.
func (s *Service) CreateCluster(spec ClusterSpec) (*Cluster, error) {
	if s.clusters[spec.Name] != nil {
		return nil, inUse("Cluster already exists with name: %s", spec.Name)
	}
	if !slices.Contains(s.Versions, spec.Version) {
		return nil, invalid("unsupported Kubernetes version %s", spec.Version)
	}
	cluster := &Cluster{
		Name: spec.Name, Arn: s.clusterARN(spec.Name), Status: active, Version: spec.Version, RoleArn: spec.RoleArn,
		Endpoint: cmp.Or(spec.Endpoint, "https://"+spec.Name+".eks.invalid"),
		Tags:     spec.Tags.With(nil),
		entries:  map[string]*AccessEntry{}, groups: map[string]*NodeGroup{},
		profiles: map[string]*fargateProfile{}, updates: map[string]*update{},
	}
	zones := map[string]bool{}
	for _, id := range spec.SubnetIDs {
		subnet, err := s.EC2.Subnet(id)
		if err != nil {
			return nil, invalid("The subnet ID '%s' does not exist", id)
		}
		cluster.VPC.VpcID = subnet.VpcID
		zones[subnet.AvailabilityZone] = true
	}
	if len(zones) < 2 {
		return nil, invalid("Subnets specified must be in at least two different AZs")
	}
	groupTags := spec.GroupTags.With(core.Tags{"kubernetes.io/cluster/" + spec.Name: "owned", "aws:eks:cluster-name": spec.Name})
	cluster.VPC.SubnetIDs = spec.SubnetIDs
	cluster.VPC.ClusterSecurityGroupID = s.EC2.AddSecurityGroup(cluster.VPC.VpcID, "eks-cluster-sg-"+spec.Name, groupTags)
	s.EC2.AllowItself(cluster.VPC.ClusterSecurityGroupID)
	authority := cmp.Or(string(spec.CA), "a made-up certificate authority")
	cluster.CertificateAuthority.Data = base64.StdEncoding.EncodeToString([]byte(authority))
	cluster.AccessConfig.AuthenticationMode = cmp.Or(spec.AuthenticationMode, "CONFIG_MAP")
	cluster.Identity.OIDC.Issuer = fmt.Sprintf("https://oidc.eks.%s.%s/id/%032X",
		s.World.Region, s.World.Region.Domain(), core.Hash(spec.Name))
	if cidr := cmp.Or(spec.ServiceCIDR, "172.20.0.0/16"); strings.Contains(cidr, ":") {
		cluster.Network.IPFamily, cluster.Network.ServiceIPv6CIDR = "ipv6", cidr
	} else {
		cluster.Network.IPFamily, cluster.Network.ServiceIPv4CIDR = "ipv4", cidr
	}
	s.clusters[spec.Name] = cluster
	return cluster, nil
}

func (s *Service) clusterARN(name string) string { return s.World.Region.ARN("eks", "cluster/"+name) }

// refusedZones are the ids of those in which EKS makes no control plane.
var refusedZones = []string{"use1-az3", "usw1-az2", "cac1-az3"}

// CheckZones refuses the subnets of a new cluster if one of them is in such a zone.
func (s *Service) CheckZones(subnetIDs []string) error {
	for _, id := range subnetIDs {
		if subnet, err := s.EC2.Subnet(id); err == nil && slices.Contains(refusedZones, subnet.AvailabilityZoneID) {
			return wire.Errorf("UnsupportedAvailabilityZoneException",
				"EKS does not support creating control plane instances in %s.", subnet.AvailabilityZone)
		}
	}
	return nil
}

// DeleteCluster removes a cluster that has no node group or Fargate profile.
func (s *Service) DeleteCluster(cluster *Cluster) error {
	if len(cluster.groups)+len(cluster.profiles) > 0 {
		return inUse("Cluster has nodegroups or Fargate profiles attached")
	}
	_ = s.EC2.RemoveFromNetwork(cluster.VPC.ClusterSecurityGroupID) // EKS leaves a group that is in use behind.
	delete(s.clusters, cluster.Name)
	return nil
}

// Cluster finds a cluster.
func (s *Service) Cluster(name string) (*Cluster, error) {
	if s.clusters[name] == nil {
		return nil, notFound("No cluster found for name: %s.", name)
	}
	return s.clusters[name], nil
}

// openCluster finds a cluster, for a caller who acts on it or makes something with these tags in it.
func (s *Service) openCluster(c *core.Call, name string, requested core.Tags) (*Cluster, error) {
	access := core.Access{Resource: s.clusterARN(name), ResourceTags: lo.FromPtr(s.clusters[name]).Tags, RequestTags: requested}
	if err := c.AuthorizeCreation(access, "eks:TagResource"); err != nil {
		return nil, err
	}
	return s.Cluster(name)
}

type clusterOutput struct {
	Cluster *Cluster `json:"cluster"`
}

func (s *Service) describeCluster(c *core.Call, in struct{ ClusterName string }) (clusterOutput, error) {
	cluster, err := s.openCluster(c, in.ClusterName, nil)
	return clusterOutput{cluster}, err
}
