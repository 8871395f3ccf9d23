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

// onGroup makes the handler of an action on the node group that it names.
func onGroup[In, Out any](s *Service, run func(*NodeGroup, *core.Call, In) (Out, error)) core.Handler {
	return core.ScopedOp(func(c *core.Call, in In) (out Out, _ error) {
		cluster, err := s.Cluster(c.Form.Get("clusterName"))
		if err != nil {
			return out, err
		}
		name := c.Form.Get("nodegroupName")
		g := cluster.groups[name]
		if g == nil {
			return out, notFound("No node group found for name: %s.", name)
		}
		if err := c.Authorize(core.Access{Resource: g.Arn, ResourceTags: g.Tags}); err != nil {
			return out, err
		}
		return run(g, c, in)
	})
}

func (g *NodeGroup) describe(*core.Call, core.None) (groupOutput, error) { return g.output(), nil }

func (g *NodeGroup) delete(*core.Call, core.None) (groupOutput, error) {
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
