package eks

import (
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

type groupView struct {
	GroupSpec
	Arn    string `json:"nodegroupArn"`
	Status string `json:"status"`
	Health struct {
		Issues []*issue `json:"issues"`
	} `json:"health"`
	Resources struct {
		Groups []named `json:"autoScalingGroups"`
	} `json:"resources,omitzero"`
}

type named struct {
	Name string `json:"name"`
}

type groupOutput struct {
	Nodegroup groupView `json:"nodegroup"`
}

func (g *NodeGroup) output() groupOutput {
	v := groupView{GroupSpec: g.current(), Arn: g.Arn, Status: g.status}
	if v.Health.Issues = g.issues(); len(v.Health.Issues) > 0 && g.status == active {
		v.Status = degraded
	}
	if g.asg != nil {
		v.Resources.Groups = []named{{g.asg.Name}}
	}
	return groupOutput{v}
}

type groupInput struct {
	GroupSpec
	ClientRequestToken string
}

func (s *Service) createNodegroup(c *core.Call, in groupInput) (groupOutput, error) {
	if _, err := s.openCluster(c, in.ClusterName, in.Tags); err != nil {
		return groupOutput{}, err
	}
	if err := c.Check(s.dependentAccesses(in.GroupSpec)...); err != nil {
		return groupOutput{}, err
	}
	return s.groupTokens.Once(s.World, c, in.ClientRequestToken, func() (groupOutput, error) {
		g, err := s.CreateNodeGroup(c, in.GroupSpec)
		if err != nil {
			return groupOutput{}, err
		}
		return g.output(), nil
	})
}

type groupName struct{ ClusterName, NodegroupName string }

func (s *Service) openGroup(c *core.Call, name groupName) (*NodeGroup, error) {
	cluster, err := s.Cluster(name.ClusterName)
	if err != nil {
		return nil, err
	}
	g := cluster.groups[name.NodegroupName]
	if g == nil {
		return nil, notFound("No node group found for name: %s.", name.NodegroupName)
	}
	return g, c.Authorize(core.Access{Resource: g.Arn, ResourceTags: g.Tags})
}

func (s *Service) describeNodegroup(c *core.Call, in groupName) (groupOutput, error) {
	g, err := s.openGroup(c, in)
	if err != nil {
		return groupOutput{}, err
	}
	return g.output(), nil
}

func (s *Service) deleteNodegroup(c *core.Call, in groupName) (groupOutput, error) {
	g, err := s.openGroup(c, in)
	if err != nil {
		return groupOutput{}, err
	}
	if g.status == updating {
		return groupOutput{}, inUse("Nodegroup cannot be deleted while an update is in progress")
	}
	g.Delete()
	return g.output(), nil
}

type groupList struct {
	Names []string `json:"nodegroups"`
	nextPage
}

func (s *Service) listNodegroups(c *core.Call, in pageInput) (out groupList, err error) {
	out.Names, out.nextPage, err = s.pageIn(c, in, func(cluster *Cluster) []string { return lo.Keys(cluster.groups) })
	return out, err
}
