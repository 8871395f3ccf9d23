package eks

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// GroupSpec is what CreateNodegroup takes, and DescribeNodegroup shows again.
type GroupSpec struct {
	ClusterName      string            `json:"clusterName"`
	NodegroupName    string            `json:"nodegroupName"`
	NodeRole         string            `json:"nodeRole"`
	Subnets          []string          `json:"subnets"`
	InstanceTypes    []string          `json:"instanceTypes,omitempty"`
	CapacityType     string            `json:"capacityType"`
	AmiType          string            `json:"amiType"`
	Version          string            `json:"version"`
	ReleaseVersion   string            `json:"releaseVersion"`
	DiskSize         *int              `json:"diskSize,omitempty"`
	Labels           map[string]string `json:"labels,omitempty"`
	Taints           []taint           `json:"taints,omitempty"`
	Tags             core.Tags         `json:"tags"`
	LaunchTemplate   *templateRef      `json:"launchTemplate,omitempty"`
	ScalingConfig    scaling           `json:"scalingConfig"`
	UpdateConfig     *updateConfig     `json:"updateConfig"`
	NodeRepairConfig *repairConfig     `json:"nodeRepairConfig,omitempty"`
	RemoteAccess     *struct {
		Key          string   `json:"ec2SshKey,omitempty"`
		SourceGroups []string `json:"sourceSecurityGroups,omitempty"`
	} `json:"remoteAccess,omitempty"`
}

type taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

type templateRef struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Version string `json:"version"`
}

type scaling struct {
	MinSize     *int `json:"minSize"`
	MaxSize     *int `json:"maxSize"`
	DesiredSize *int `json:"desiredSize"`
}

type updateConfig struct {
	MaxUnavailable           *int `json:"maxUnavailable,omitempty"`
	MaxUnavailablePercentage *int `json:"maxUnavailablePercentage,omitempty"`
}

type repairConfig struct {
	Enabled bool `json:"enabled"`
}

const (
	customAMI      = "CUSTOM"
	mostGroups     = 30
	mostGroupNodes = 450
)

var (
	resourceName = regexp.MustCompile(`^[0-9A-Za-z][\w-]{0,62}$`)
	taintEffects = map[string]string{"NO_SCHEDULE": "NoSchedule", "NO_EXECUTE": "NoExecute", "PREFER_NO_SCHEDULE": "PreferNoSchedule"}
)

func (s scaling) check() error {
	if s.MinSize == nil || s.MaxSize == nil || s.DesiredSize == nil {
		return invalid("The scaling configuration needs all of minSize, maxSize and desiredSize, or none.")
	}
	switch least, most, desired := *s.MinSize, *s.MaxSize, *s.DesiredSize; {
	case least < 0 || most < 1:
		return invalid("minSize must be at least 0, and maxSize at least 1")
	case least > desired:
		return invalid("Minimum capacity %d can't be greater than desired size %d", least, desired)
	case desired > most:
		return invalid("Desired capacity %d can't be greater than max size %d", desired, most)
	case most > mostGroupNodes:
		return wire.Errorf("ResourceLimitExceededException", "maxSize can't be greater than %d", mostGroupNodes)
	}
	return nil
}

func (u updateConfig) check() error {
	if (u.MaxUnavailable == nil) == (u.MaxUnavailablePercentage == nil) {
		return invalid("The update configuration needs one of maxUnavailable and maxUnavailablePercentage.")
	}
	if value := *cmp.Or(u.MaxUnavailable, u.MaxUnavailablePercentage); value < 1 || value > 100 {
		return invalid("maxUnavailable and maxUnavailablePercentage must be from 1 to 100.")
	}
	return nil
}

// checkAdjustable covers the settings that UpdateNodegroupConfig can change.
func (spec GroupSpec) checkAdjustable() error {
	for _, key := range core.Tags(spec.Labels).Keys() {
		domain, _, _ := strings.Cut(key, "/")
		reserved := domain != key && slices.Contains([]string{"kubernetes.io", "k8s.io", "eks.amazonaws.com"}, domain)
		if reserved || len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(spec.Labels[key])) > 0 {
			return invalid("The label %s is not valid, or starts with a reserved prefix: kubernetes.io/, k8s.io/, eks.amazonaws.com/", key)
		}
	}
	for _, t := range spec.Taints {
		if taintEffects[t.Effect] == "" || len(validation.IsQualifiedName(t.Key))+len(validation.IsValidLabelValue(t.Value)) > 0 {
			return invalid("The taint %s is not valid. Its effect is one of NO_SCHEDULE, NO_EXECUTE and PREFER_NO_SCHEDULE.", t.Key)
		}
	}
	return cmp.Or(spec.ScalingConfig.check(), spec.UpdateConfig.check())
}

// complete checks a request for a new group, and fills in its defaults.
func (s *Service) complete(cluster *Cluster, spec GroupSpec) (_ GroupSpec, err error) {
	if spec.Tags, err = (core.Tags{}).Add(wire.RESTJSON, spec.Tags); err != nil {
		return spec, err
	}
	spec = core.Overlay(spec, GroupSpec{
		CapacityType: "ON_DEMAND", ScalingConfig: scaling{new(1), new(2), new(2)}, UpdateConfig: &updateConfig{MaxUnavailable: new(1)},
	})
	if err := cmp.Or(s.checkNewGroup(cluster, spec), spec.checkAdjustable()); err != nil {
		return spec, err
	}
	if spec.Version != "" && spec.Version != cluster.Version {
		return spec, invalid("Nodegroup Kubernetes version should be equal to Cluster kubernetes version %s", cluster.Version)
	}
	base, err := s.pinTemplate(&spec)
	if err != nil {
		return spec, err
	}
	if base.ImageID != "" && cmp.Or(spec.AmiType, customAMI) != customAMI || base.ImageID == "" && spec.AmiType == customAMI {
		return spec, invalid("You cannot specify an AMI Type other than CUSTOM, when specifying " +
			"an image id in your launch template, nor CUSTOM without one.")
	}
	if base.ImageID != "" {
		spec.AmiType = customAMI
	}
	spec.AmiType = cmp.Or(spec.AmiType, "AL2023_x86_64_STANDARD")
	if len(spec.InstanceTypes) == 0 {
		spec.InstanceTypes = []string{"t3.medium"}
	}
	if spec.LaunchTemplate == nil {
		spec.DiskSize = cmp.Or(spec.DiskSize, new(20))
	}
	return spec, s.pinImage(cluster, &spec, base)
}

func (s *Service) checkNewGroup(cluster *Cluster, spec GroupSpec) error {
	for _, id := range spec.Subnets {
		if subnet, err := s.EC2.Subnet(id); err != nil || subnet.VpcID != cluster.VPC.VpcID {
			return invalid("Subnets specified must belong to the VPC: %s", cluster.VPC.VpcID)
		}
	}
	switch role := s.IAM.RoleByARN(spec.NodeRole); {
	case !resourceName.MatchString(spec.NodegroupName):
		return invalid("The nodegroup name parameter contains invalid characters, or is longer than 63.")
	case len(spec.Subnets) == 0:
		return invalid("A node group needs subnets.")
	case spec.CapacityType != "ON_DEMAND" && spec.CapacityType != "SPOT":
		return invalid("The capacity type must be ON_DEMAND or SPOT.")
	case len(spec.InstanceTypes) > 20:
		return invalid("A node group has at most 20 instance types.")
	case role == nil:
		return invalid("The role with ARN %s cannot be found.", spec.NodeRole)
	case !role.Trusts(s.World.Region.EC2Principal(), ""):
		return invalid("Following required service principals [%s] were not found in the trust relationships of nodeRole %s",
			s.World.Region.EC2Principal(), spec.NodeRole)
	case !role.Has("AmazonEKSWorkerNodePolicy") ||
		!role.Has("AmazonEC2ContainerRegistryReadOnly") && !role.Has("AmazonEC2ContainerRegistryPullOnly"):
		return invalid("The provided role needs AmazonEKSWorkerNodePolicy, " +
			"and AmazonEC2ContainerRegistryReadOnly or AmazonEC2ContainerRegistryPullOnly.")
	case cluster.groups[spec.NodegroupName] != nil:
		return inUse("NodeGroup already exists with name %s and cluster name %s", spec.NodegroupName, cluster.Name)
	case len(cluster.groups) >= mostGroups:
		return wire.Errorf("ResourceLimitExceededException", "A cluster has at most %d node groups.", mostGroups)
	}
	return nil
}
