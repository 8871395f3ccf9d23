package eks

import (
	"path"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

const (
	mostProfiles = 10
	// profileLabel lets a pod choose among the profiles that select it.
	profileLabel = "eks.amazonaws.com/fargate-profile"
)

type fargateProfile struct {
	FargateProfileName  string     `json:"fargateProfileName"`
	ClusterName         string     `json:"clusterName"`
	PodExecutionRoleArn string     `json:"podExecutionRoleArn"`
	Subnets             []string   `json:"subnets"`
	Selectors           []selector `json:"selectors"`
	Tags                core.Tags  `json:"tags"`
	Arn                 string     `json:"fargateProfileArn"`
	Status              string     `json:"status"`
}

type selector struct {
	Namespace string            `json:"namespace"`
	Labels    map[string]string `json:"labels,omitempty"`
}

func (s selector) selects(namespace string, labels map[string]string) bool {
	for key, value := range s.Labels {
		matches := func(l lo.Entry[string, string]) bool { return core.Glob(key, l.Key) && core.Glob(value, l.Value) }
		if !lo.SomeBy(lo.Entries(labels), matches) {
			return false
		}
	}
	return core.Glob(s.Namespace, namespace)
}

// FargateProfiles names the profiles that run pods, in order.
func (c *Cluster) FargateProfiles() []string {
	return lo.FilterMap(core.Sorted(c.profiles), func(p *fargateProfile, _ int) (string, bool) {
		return p.FargateProfileName, p.Status == active
	})
}

// FargateProfileFor names the profile that takes a pod: the one in its label, or else the first by name.
func (c *Cluster) FargateProfileFor(namespace string, labels map[string]string) (string, bool) {
	selecting := lo.Filter(c.FargateProfiles(), func(name string, _ int) bool {
		return slices.ContainsFunc(c.profiles[name].Selectors, func(s selector) bool { return s.selects(namespace, labels) })
	})
	if slices.Contains(selecting, labels[profileLabel]) {
		return labels[profileLabel], true
	}
	return lo.First(selecting)
}

// checkNoProfileBusy refuses while another profile is being created or deleted.
func (c *Cluster) checkNoProfileBusy() error {
	for _, p := range core.Sorted(c.profiles) {
		if p.Status == creating || p.Status == deleting {
			return inUse("Cannot create or delete a Fargate Profile because cluster %s currently has Fargate profile %s in status %s",
				c.Name, p.FargateProfileName, p.Status)
		}
	}
	if c.Status != active {
		return inUse("Cannot create or delete a Fargate Profile because cluster %s currently has an update in progress", c.Name)
	}
	return nil
}

type profileInput struct {
	fargateProfile
	ClientRequestToken string
}

type profileOutput struct {
	Profile *fargateProfile `json:"fargateProfile"`
}

func (s *Service) createFargateProfile(c *core.Call, in profileInput) (profileOutput, error) {
	cluster, err := s.openCluster(c, in.ClusterName, in.Tags)
	if err != nil {
		return profileOutput{}, err
	}
	if err := c.Check(core.PassRole(in.PodExecutionRoleArn, "eks.amazonaws.com")); err != nil {
		return profileOutput{}, err
	}
	return s.profileTokens.Once(s.World, c, in.ClientRequestToken, func() (profileOutput, error) {
		p := &in.fargateProfile
		p.Arn = s.World.Region.ARN("eks", path.Join("fargateprofile", cluster.Name, p.FargateProfileName, s.World.UUID()))
		if err := s.checkProfile(cluster, p); err != nil {
			return profileOutput{}, err
		}
		p.Status = creating
		cluster.profiles[p.FargateProfileName] = p
		s.World.Soon(func() {
			p.Status = active
			if _, failed := s.World.Strike(fault.FailCreate, fault.Scope{Resource: p.FargateProfileName}); failed {
				p.Status = createFailed
			}
		})
		return profileOutput{p}, nil
	})
}

func (s *Service) isPrivate(cluster *Cluster, subnetID string) bool {
	subnet, err := s.EC2.Subnet(subnetID)
	return err == nil && !subnet.MapPublicIPOnLaunch && subnet.VpcID == cluster.VPC.VpcID
}

func (s *Service) checkProfile(cluster *Cluster, p *fargateProfile) (err error) {
	if p.Tags, err = (core.Tags{}).Add(wire.RESTJSON, p.Tags); err != nil {
		return err
	}
	for _, id := range p.Subnets {
		if !s.isPrivate(cluster, id) {
			return invalid("Subnet %s provided in Fargate Profile is not a private subnet", id)
		}
	}
	switch role := s.IAM.RoleByARN(p.PodExecutionRoleArn); {
	case !resourceName.MatchString(p.FargateProfileName):
		return invalid("The Fargate profile name parameter contains invalid characters, or is longer than 63.")
	case len(p.Subnets) == 0:
		return invalid("The simulator needs the subnets of a Fargate profile.")
	case len(p.Selectors) < 1 || len(p.Selectors) > 5:
		return invalid("A Fargate profile needs 1 to 5 selectors.")
	case slices.ContainsFunc(p.Selectors, func(s selector) bool { return s.Namespace == "" || len(s.Labels) > 5 }):
		return invalid("Each selector needs a namespace, and has at most 5 labels.")
	case role == nil || !role.Trusts("eks-fargate-pods.amazonaws.com", p.Arn):
		return invalid("Misconfigured PodExecutionRole Trust Policy; Please add the eks-fargate-pods.amazonaws.com Service Principal")
	case s.Admits(role):
		return invalid("The pod execution role %s is already used by nodes.", role.RoleName)
	case cluster.profiles[p.FargateProfileName] != nil:
		return inUse("A Fargate Profile already exists with this name in this cluster.")
	case len(cluster.profiles) >= mostProfiles:
		return wire.Errorf("ResourceLimitExceededException", "A cluster has at most %d Fargate profiles.", mostProfiles)
	}
	return cluster.checkNoProfileBusy()
}

type profileName struct{ ClusterName, FargateProfileName string }

func (s *Service) describeFargateProfile(c *core.Call, in profileName) (profileOutput, error) {
	cluster, err := s.Cluster(in.ClusterName)
	if err != nil {
		return profileOutput{}, err
	}
	p := cluster.profiles[in.FargateProfileName]
	if p == nil {
		return profileOutput{}, notFound("No Fargate Profile found with name: %s.", in.FargateProfileName)
	}
	return profileOutput{p}, c.Authorize(core.Access{Resource: p.Arn, ResourceTags: p.Tags})
}

func (s *Service) deleteFargateProfile(c *core.Call, in profileName) (profileOutput, error) {
	out, err := s.describeFargateProfile(c, in)
	if err != nil {
		return out, err
	}
	cluster, p := s.clusters[in.ClusterName], out.Profile
	if err := cluster.checkNoProfileBusy(); err != nil {
		return out, err
	}
	p.Status = deleting
	s.World.Soon(func() {
		if _, failed := s.World.Strike(fault.FailDelete, fault.Scope{Resource: p.FargateProfileName}); failed {
			p.Status = deleteFailed
		} else {
			delete(cluster.profiles, p.FargateProfileName)
		}
	})
	return out, nil
}

type profileList struct {
	Names []string `json:"fargateProfileNames"`
	nextPage
}

func (s *Service) listFargateProfiles(c *core.Call, in pageInput) (out profileList, err error) {
	out.Names, out.nextPage, err = s.pageIn(c, in, func(cluster *Cluster) []string { return lo.Keys(cluster.profiles) })
	return out, err
}
