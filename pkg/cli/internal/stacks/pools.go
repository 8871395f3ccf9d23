package stacks

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cli/internal/cfn"
	"github.com/fleetwright/fleetwright/pkg/internal/names"
	"github.com/fleetwright/fleetwright/pkg/settings"
)

// ownRoles are those that the controller makes under ManageIAMRoles.
const ownRoles = "role/" + names.PoolPrefix + "*"

// LinkedServices are the AWS services that need a service-linked role before they act for the controller.
func (b Bootstrap) LinkedServices() []string {
	services := []string{"spot.amazonaws.com"}
	if b.has(settings.MachinePools, settings.ManagedMachinePools) {
		services = append(services, "autoscaling.amazonaws.com")
	}
	if b.has(settings.ManagedMachinePools) {
		services = append(services, "eks-nodegroup.amazonaws.com")
	}
	if b.has(settings.FargateProfiles) {
		services = append(services, "eks-fargate.amazonaws.com")
	}
	return services
}

// when returns the statements if they are needed, and otherwise none.
func when(needed bool, statements ...cfn.Statement) []cfn.Statement {
	if !needed {
		return nil
	}
	return statements
}

// keepingClusterTag stops a change of tags from giving a resource to another cluster.
func (b Bootstrap) keepingClusterTag(s cfn.Statement) cfn.Statement {
	s.Condition.StringEqualsIfExists = b.tagging()
	return s
}

func (b Bootstrap) groups() []cfn.Statement {
	own := ownARN("autoscaling", "autoScalingGroup:*:autoScalingGroupName/"+names.Prefix+"*")
	const shared = "CreateOrUpdateTags DeleteTags SetDesiredCapacity SuspendProcesses TerminateInstanceInAutoScalingGroup"
	return slices.Concat(
		when(b.has(settings.MachinePools, settings.ManagedMachinePools),
			allow("ReadGroups", "autoscaling", "DescribeAutoScalingGroups DescribeScalingActivities", inRegion(), "*"),
			allow("ReadTemplateVersions", "ec2", "DescribeLaunchTemplateVersions", inRegion(), "*"),
			allow("VersionOwnTemplates", "ec2", "CreateLaunchTemplateVersion", b.tagged(), ec2ARNs("launch-template")...),
		),
		when(b.has(settings.MachinePools),
			allow(sidGroups, "autoscaling", "CreateAutoScalingGroup", b.tagging(), own),
			b.keepingClusterTag(allow("ChangeOwnGroups", "autoscaling",
				"DeleteAutoScalingGroup SetInstanceProtection UpdateAutoScalingGroup "+shared, b.tagged(), own)),
		),
		// EKS makes a node group's Auto Scaling group, and gives it none of our tags.
		when(b.has(settings.ManagedMachinePools),
			allow("ChangeNodeGroupsGroups", "autoscaling", shared, cfn.Keys{"aws:ResourceTag/eks:cluster-name": {cfn.Text(b.ClusterName)}},
				ownARN("autoscaling", "autoScalingGroup:*:autoScalingGroupName/eks-*")),
		),
	)
}

func (b Bootstrap) managedCompute() []cfn.Statement {
	groups, profiles := ownARN("eks", "nodegroup/"+b.ClusterName+"/*"), ownARN("eks", "fargateprofile/"+b.ClusterName+"/*")
	roles := b.nodeRoles()
	if b.has(settings.ManageIAMRoles) {
		roles = append(roles, iamARN(ownRoles))
	}
	return slices.Concat(
		when(b.has(settings.ManagedMachinePools, settings.FargateProfiles),
			passing("PassRolesToEKS", []cfn.Text{"eks.amazonaws.com", "eks-fargate-pods.amazonaws.com"}, roles...),
			allow("TellPrivateSubnets", "ec2", "DescribeRouteTables", inRegion(), "*"),
			allow("TagAtCreation", "eks", "TagResource", b.tagging(), b.clusterARN()),
			b.keepingClusterTag(allow("RetagOwn", "eks", "TagResource UntagResource", b.tagged(), groups, profiles)),
		),
		// Reading is not limited by tag. The controller must be able to see a group with the same name that is not its
		// own, in order to leave it alone.
		when(b.has(settings.ManagedMachinePools),
			allow("ReadNodeGroups", "eks", "DescribeNodegroup DescribeUpdate", nil, groups),
			allow("ReadRolesPolicies", "iam", "ListAttachedRolePolicies", nil, roles...),
			allow(sidNodeGroups, "eks", "CreateNodegroup", b.tagging(), b.clusterARN()),
			allow("ChangeOwnNodeGroups", "eks", "DeleteNodegroup UpdateNodegroupConfig UpdateNodegroupVersion", b.tagged(), groups),
		),
		when(b.has(settings.FargateProfiles),
			allow("ReadFargateProfiles", "eks", "DescribeFargateProfile", nil, profiles),
			allow(sidFargate, "eks", "CreateFargateProfile", b.tagging(), b.clusterARN()),
			allow("DeleteOwnFargateProfiles", "eks", "DeleteFargateProfile", b.tagged(), profiles),
		),
	)
}

func (b Bootstrap) roles() []cfn.Statement {
	// Any other policy would let the controller make itself an administrator.
	managed := awsPolicyARNs(slices.Concat(names.NodePolicies, names.FargatePolicies)...)
	harmless := cfn.Keys{"iam:PolicyARN": append(managed, ipv6Policy.Ref())}
	create := allow(sidRoles, "iam", "CreateRole TagRole", b.tagging(), iamARN(ownRoles))
	create.Condition.StringEqualsIfExists = b.tagged() // Or it could tag another cluster's role as its own.
	return when(b.has(settings.ManageIAMRoles),
		create,
		allow("AttachNodePolicies", "iam", "AttachRolePolicy", lo.Assign(b.tagged(), harmless), iamARN(ownRoles)),
		allow("DeleteOwnRoles", "iam", "DeleteRole DetachRolePolicy ListAttachedRolePolicies", b.tagged(), iamARN(ownRoles)),
	)
}
