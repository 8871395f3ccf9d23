package awssim

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/ec2"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/eks"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/iam"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/sqs"
)

// versionsAround returns the minor versions that EKS offers: two on either side of the cluster's.
func versionsAround(current *version.Version) []string {
	return lo.Times(5, func(i int) string { return fmt.Sprintf("%d.%d", current.Major(), int(current.Minor())-2+i) })
}

// populate creates the account's initial network, cluster, images, roles and queue. It can fail only through a bug.
func (s *Simulator) populate(cluster Cluster) {
	discovery := core.Tags{v1alpha1.TagDiscovery: cluster.Name}
	s.cluster = lo.Must(s.eks.CreateCluster(eks.ClusterSpec{
		Name: cluster.Name, Version: cluster.Version, Endpoint: cluster.Endpoint, CA: cluster.CA, ServiceCIDR: cluster.ServiceCIDR,
		AuthenticationMode: "API", SubnetIDs: s.addNetwork(cluster.Name, discovery), GroupTags: discovery,
	}))

	s.cluster.ZonalShiftConfig.Enabled = cluster.ZonalShift
	s.ec2.SeedImages(s.eks.Versions)
	for _, arch := range []string{"x86_64", "arm64"} {
		source := s.ec2.Releases(ec2.ImageSeries{
			Family: ec2.AL2023, Architecture: arch, Variant: "standard", Kubernetes: cluster.Version,
		})[0]
		s.ec2.Copy(source, CustomImage+"-"+arch, discovery.With(core.Tags{"Name": CustomImage}))
	}

	s.addNodeRole(NodeRole, InstanceProfile, eks.LinuxNodes)
	s.addNodeRole(WindowsNodeRole, WindowsNodeRole, eks.WindowsNodes)
	s.addRole(FargateRole, "eks-fargate-pods.amazonaws.com", "AmazonEKSFargatePodExecutionRolePolicy")

	lo.Must0(s.sqs.Create(QueueName, 5*time.Minute))
	s.sqs.SetPolicy(QueueName, lo.Must(iam.ParsePolicy(sqs.EventsPolicy)))
	sources := sqs.Pattern{Fields: map[string]sqs.Pattern{"source": {Values: []string{"aws.ec2", "aws.health"}}}}
	s.sqs.PutRule(QueueName, sqs.Rule{Pattern: sources, QueueARNs: []string{s.sqs.ARN(QueueName)}})
}

// addNetwork returns the cluster's subnets: the private ones with the discovery tag, and the public ones.
func (s *Simulator) addNetwork(name string, discovery core.Tags) []string {
	vpc := s.ec2.AddVPC(name, "10.0.0.0/16", core.Tags{"Name": name})
	s.vpc = vpc
	s.ec2.AddSecurityGroup(vpc, "default", nil)
	s.ec2.AddSecurityGroup(vpc, name+"-nodes", discovery.With(core.Tags{"Name": name + "-nodes"}))
	s.ec2.AddSecurityGroup(vpc, name+"-extra", core.Tags{"Name": name + "-extra"})

	var ofCluster []string
	for i, letter := range []string{"a", "b", "c"} {
		add := func(role, suffix string, third, bits int, tags core.Tags) string {
			subnet := name + "-" + role + "-" + letter + suffix
			return s.ec2.AddSubnet(subnet, ec2.SubnetSpec{
				VpcID: vpc, Zone: s.Region() + letter, Public: role == "public", Tags: tags.With(core.Tags{"Name": subnet}),
				Block: netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 0, byte(third), 0}), bits),
			})
		}
		private := discovery.With(core.Tags{"kubernetes.io/role/internal-elb": "1"})
		ofCluster = append(ofCluster,
			add("private", "1", 32*i, 19, private),
			add("private", "2", 96+16*i, 20, private),
			add("public", "", 192+i, 24, core.Tags{"kubernetes.io/role/elb": "1"}))
		add("small", "", 224+i, 28, nil)
	}
	return ofCluster
}

func (s *Simulator) addRole(name, service string, policies ...string) *iam.Role {
	role := lo.Must(s.iam.CreateRole(iam.RoleSpec{RoleName: name, AssumeRolePolicyDocument: iam.TrustPolicy(service)}))
	for _, policy := range policies {
		lo.Must0(s.iam.Attach(role, s.iam.AWSPolicy(policy)))
	}
	return role
}

func (s *Simulator) addNodeRole(name, profileName, entryType string) {
	role := s.addRole(name, s.world.Region.EC2Principal(),
		"AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryReadOnly")
	profile := lo.Must(s.iam.CreateProfile(iam.ProfileSpec{InstanceProfileName: profileName}))
	profile.Role, profile.UsableAt = role, time.Time{}
	lo.Must(s.eks.CreateAccessEntry(eks.AccessEntry{ClusterName: s.cluster.Name, PrincipalArn: role.Arn, Type: entryType}))
}
