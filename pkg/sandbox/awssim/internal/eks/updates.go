package eks

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/autoscaling"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// update is a change to a cluster or node group, which has a status of its own.
type update struct {
	ID     string        `json:"id"`
	Type   string        `json:"type"`
	Status string        `json:"status"`
	Errors []updateError `json:"errors"`
}

type updateError struct {
	Code    string `json:"errorCode"`
	Message string `json:"errorMessage"`
}

type updateOutput struct {
	Update *update `json:"update"`
}

func (s *Service) newUpdate(byID map[string]*update, updateType string) *update {
	u := &update{s.World.UUID(), updateType, "InProgress", []updateError{}}
	byID[u.ID] = u
	return u
}

// conclude ends an update. One that failed leaves the group active, with its old settings.
func (g *NodeGroup) conclude(u *update, next GroupSpec, problem *issue) {
	g.status = active
	g.draining = nil
	if problem != nil {
		u.Status, u.Errors = "Failed", []updateError{{problem.Code, problem.Message}}
		return
	}
	next.Tags = g.Tags
	u.Status = "Successful"
	g.GroupSpec = next
}

func (g *NodeGroup) checkUpdatable() error {
	switch {
	case g.status == createFailed || g.status == deleteFailed || g.status == active && !g.asg.Exists():
		return wire.Errorf("InvalidRequestException", "Nodegroup cannot be updated: it is %s, or its Auto Scaling group has gone", g.status)
	case g.status != active:
		return inUse("Nodegroup cannot be updated as it is currently not in Active State")
	}
	return nil
}

func (g *NodeGroup) injectedFailure() *issue {
	if f, struck := g.World.Strike(fault.FailUpdate, g.scope()); struck {
		return &issue{cmp.Or(f.Code, "Unknown"), "The simulator was told to fail this update."}
	}
	return nil
}

type configInput struct {
	groupName
	ClientRequestToken string
	ScalingConfig      scaling
	UpdateConfig       *updateConfig
	NodeRepairConfig   *repairConfig
	Labels             struct {
		AddOrUpdateLabels map[string]string
		RemoveLabels      []string
	}
	Taints struct{ AddOrUpdateTaints, RemoveTaints []taint }
}

func (in configInput) changesNodes() bool {
	return len(in.Labels.AddOrUpdateLabels)+len(in.Labels.RemoveLabels)+len(in.Taints.AddOrUpdateTaints)+len(in.Taints.RemoveTaints) > 0
}

func (in configInput) applyTo(spec GroupSpec) (GroupSpec, error) {
	if !in.changesNodes() && in.ScalingConfig == (scaling{}) && in.UpdateConfig == nil && in.NodeRepairConfig == nil {
		return spec, invalid("No changes needed for the nodegroup config.")
	}
	sameSlot := func(list []taint) func(taint, int) bool {
		return func(t taint, _ int) bool {
			return slices.ContainsFunc(list, func(other taint) bool { return other.Key == t.Key && other.Effect == t.Effect })
		}
	}
	if lo.Some(lo.Keys(in.Labels.AddOrUpdateLabels), in.Labels.RemoveLabels) ||
		len(lo.Filter(in.Taints.AddOrUpdateTaints, sameSlot(in.Taints.RemoveTaints))) > 0 {
		return spec, invalid("A label or taint cannot be both added and removed.")
	}
	spec.Labels = core.Tags(spec.Labels).Without(in.Labels.RemoveLabels...).With(in.Labels.AddOrUpdateLabels)
	untouched := lo.Reject(spec.Taints, sameSlot(slices.Concat(in.Taints.AddOrUpdateTaints, in.Taints.RemoveTaints)))
	spec.Taints = slices.Concat(untouched, in.Taints.AddOrUpdateTaints)
	spec.ScalingConfig = core.Overlay(in.ScalingConfig, spec.ScalingConfig)
	spec.UpdateConfig = cmp.Or(in.UpdateConfig, spec.UpdateConfig)
	spec.NodeRepairConfig = cmp.Or(in.NodeRepairConfig, spec.NodeRepairConfig)
	return spec, spec.checkAdjustable()
}

func (s *Service) updateNodegroupConfig(c *core.Call, in configInput) (updateOutput, error) {
	g, err := s.openGroup(c, in.groupName)
	if err != nil {
		return updateOutput{}, err
	}
	return s.updateTokens.Once(s.World, c, in.ClientRequestToken, func() (updateOutput, error) {
		next, err := in.applyTo(g.current())
		if err := cmp.Or(g.checkUpdatable(), err); err != nil {
			return updateOutput{}, err
		}
		u := s.newUpdate(g.updates, "ConfigUpdate")
		g.during(updating, func() { g.conclude(u, next, g.reconfigure(in, next)) })
		return updateOutput{u}, nil
	})
}

func (g *NodeGroup) reconfigure(in configInput, next GroupSpec) *issue {
	problem := g.injectedFailure()
	sizes := in.ScalingConfig
	changes := autoscaling.Settings{MinSize: sizes.MinSize, MaxSize: sizes.MaxSize, DesiredCapacity: sizes.DesiredSize}
	if problem == nil && in.changesNodes() {
		changes.Source, problem = g.source(next)
	}
	if problem != nil {
		return problem
	}
	if err := g.asg.Update(changes); err != nil {
		return &issue{"Unknown", wire.AsError(err).Message}
	}
	return nil
}

func (s *Service) updateClusterVersion(c *core.Call, in struct{ ClusterName, Version, ClientRequestToken string }) (updateOutput, error) {
	cluster, err := s.openCluster(c, in.ClusterName, nil)
	if err != nil {
		return updateOutput{}, err
	}
	return s.updateTokens.Once(s.World, c, in.ClientRequestToken, func() (updateOutput, error) {
		if cluster.Status != active {
			return updateOutput{}, inUse("Cluster %s currently has an update in progress", cluster.Name)
		}
		if slices.Index(s.Versions, in.Version) != slices.Index(s.Versions, cluster.Version)+1 {
			return updateOutput{}, invalid("Unsupported Kubernetes minor version update from %s to %s", cluster.Version, in.Version)
		}
		u := s.newUpdate(cluster.updates, "VersionUpdate")
		cluster.Status = updating
		s.World.Soon(func() {
			u.Status = "Successful"
			cluster.Status, cluster.Version = active, in.Version
		})
		return updateOutput{u}, nil
	})
}

// openUpdates returns the updates of a node group, or of the cluster if none is named.
func (s *Service) openUpdates(c *core.Call, name groupName) (map[string]*update, error) {
	if name.NodegroupName == "" {
		cluster, err := s.openCluster(c, name.ClusterName, nil)
		return lo.FromPtr(cluster).updates, err
	}
	g, err := s.openGroup(c, name)
	return lo.FromPtr(g).updates, err
}

type updateName struct {
	groupName
	UpdateID string
}

func (s *Service) describeUpdate(c *core.Call, in updateName) (updateOutput, error) {
	updates, err := s.openUpdates(c, in.groupName)
	if err == nil && updates[in.UpdateID] == nil {
		err = notFound("No update found for ID: %s", in.UpdateID)
	}
	return updateOutput{updates[in.UpdateID]}, err
}
