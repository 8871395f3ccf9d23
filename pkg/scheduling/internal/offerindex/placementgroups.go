package offerindex

import (
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// placementGroup is what plans track of one placement group, which several sources may share.
type placementGroup struct {
	*v1alpha1.PlacementGroup
	// zone is where a cluster group's nodes go. It holds for one problem only, until a node has made it final.
	zone  string
	final bool
	// limits holds the index into Limits of each zone of a spread group.
	limits map[string]int
}

// partition is one partition of a group, in one zone.
type partition struct{ group, zone, number string }

// placementGroup returns the entry for a group, or nil.
func (x *Index) placementGroup(id string) *placementGroup {
	return lo.FindOrElse(x.groups, nil, func(g *placementGroup) bool { return g.ID == id })
}

// addPlacementGroup returns the entry for a source's group, or nil.
func (x *Index) addPlacementGroup(s *sourceIndex) *placementGroup {
	if s.PlacementGroup == nil {
		return nil
	}
	g := x.placementGroup(s.PlacementGroup.ID)
	if g == nil {
		g = &placementGroup{PlacementGroup: s.PlacementGroup, limits: map[string]int{}}
		x.groups = append(x.groups, g)
	}
	for _, o := range s.offerings {
		if g.Is(v1alpha1.PlacementSpread) && !lo.HasKey(g.limits, o.Zone) {
			g.limits[o.Zone] = len(x.Limits)
			x.Limits = append(x.Limits, Limit{
				SpreadGroup: g.Name, Zone: o.Zone, Resource: v1alpha1.ResourceNodes,
				Max: v1alpha1.MaxSpreadInstances, Used: int64(g.OtherInstances[o.Zone]),
			})
		}
	}
	return g
}

// countGroupMembers counts the nodes that have an instance in a placement group, or are about to.
func (x *Index) countGroupMembers() {
	if len(x.groups) == 0 {
		return
	}
	x.partitions = map[partition]int{}
	for _, node := range slices.Concat(x.snapshot.Nodes, x.snapshot.ShuttingDown) {
		g := x.placementGroup(node.PlacementGroup)
		if g == nil || (node.Object == nil && node.Machine.Status.InstanceID == "" && !node.TakesPods()) {
			continue
		}
		x.join(g, node.Zone, node.Labels)
		if id, limited := g.limits[node.Zone]; limited {
			x.Limits[id].Used++
		}
	}
	for _, daemon := range x.snapshot.Daemons {
		x.notePartitionRules(LabelRequest{Selectors: constraints.NodeRulesOf(daemon.Shape.Needs).Selectors})
	}
}

// JoinPlacementGroup counts a planned node in its source's group, if there is one, for all later plans on this Index.
func (x *Index) JoinPlacementGroup(source *cluster.NodeSource, zone string, customLabels labels.Set) {
	if g := x.placementGroup(lo.FromPtr(source.PlacementGroup).ID); g != nil {
		x.join(g, zone, customLabels)
	}
}

func (x *Index) join(g *placementGroup, zone string, set labels.Set) {
	x.partitions[partition{g.ID, zone, set[v1alpha1.LabelPartition]}]++
	if g.Is(v1alpha1.PlacementCluster) && !g.final {
		g.zone, g.final = zone, true
	}
}

// ChooseClusterZones gives each cluster placement group that has no node the zone that the next plan is to use. choose gets the
// group's launchable offerings by zone. It may return "" if its caller plans one node at a time.
func (x *Index) ChooseClusterZones(choose func(zones []LabelGroup) string) {
	for _, g := range x.groups {
		if !g.Is(v1alpha1.PlacementCluster) || g.final {
			continue
		}
		g.zone = ""
		own := x.query("placement group "+g.ID, func(t *nodeTemplate) bitset.Set {
			return t.where(func(*cluster.Offering) bool { return t.group == g })
		})
		g.zone = choose(own.And(x.Launchable()).Split(corev1.LabelTopologyZone))
	}
}

// withinClusterZones drops the offerings that are outside the zone of their cluster placement group.
func (x *Index) withinClusterZones(set *Set) *Set {
	for _, g := range x.groups {
		if g.zone != "" {
			set = set.Without(x.query("outside "+g.ID+" "+g.zone, func(t *nodeTemplate) bitset.Set {
				return t.where(func(o *cluster.Offering) bool { return t.group == g && o.Zone != g.zone })
			}))
		}
	}
	return set
}

// ClusterZone returns the zone that a source's cluster placement group keeps it to, or "".
func (x *Index) ClusterZone(source *cluster.NodeSource) string {
	g := x.placementGroup(lo.FromPtr(source.PlacementGroup).ID)
	return lo.FromPtr(g).zone
}

// keepsToPlannedZone reports whether the source's placement group rules out a launch that chooses among zones.
func (s *sourceIndex) keepsToPlannedZone() bool {
	return s.PlacementGroup.Is(v1alpha1.PlacementCluster) || s.PlacementGroup.Is(v1alpha1.PlacementSpread)
}

// splitsGroup reports whether a launch that listed two offerings would choose among zones although it must not.
func (s *sourceIndex) splitsGroup(a, b int) bool {
	return s.keepsToPlannedZone() && s.offerings[a].Zone != s.offerings[b].Zone
}

// withinSpreadLimits keeps the equivalent offerings whose zones have room in a spread group. The packer has kept room in the bin's own.
func (b *LaunchBuilder) withinSpreadLimits(bin PackedBin, options launchOptions) launchOptions {
	t := bin.Class.template
	if t.PlacementGroup.Is(v1alpha1.PlacementSpread) {
		hasRoom := func(i, _ int) bool { return b.Remaining[t.group.limits[t.offerings[i].Zone]] > 0 }
		options.equivalent = lo.CoalesceSliceOrEmpty(lo.Filter(options.equivalent, hasRoom), bin.Class.offerings[bin.Type][:1])
	}
	return options
}

// notePartitionRules records whether a pod's place depends on the partition label.
func (x *Index) notePartitionRules(request LabelRequest) {
	names := func(r v1alpha1.Requirement) bool { return r.Key == v1alpha1.LabelPartition }
	x.partitionsMatter = x.partitionsMatter || slices.Contains(request.Keys, v1alpha1.LabelPartition) ||
		slices.ContainsFunc(request.Selectors, func(selector constraints.Selector) bool {
			return slices.ContainsFunc(selector, func(clause constraints.Clause) bool { return slices.ContainsFunc(clause, names) })
		})
}

// inEmptiestPartition returns a new node's custom labels. Where no pod asks for a partition, it evens them out as EC2 would.
func (b *LaunchBuilder) inEmptiestPartition(t *nodeTemplate, zone string) labels.Set {
	if !t.PlacementGroup.Is(v1alpha1.PlacementPartition) || b.space.index.partitionsMatter {
		return t.customLabels
	}
	label, _ := lo.Find(t.CustomLabels, func(label cluster.CustomLabel) bool { return label.Key == v1alpha1.LabelPartition })
	number := lo.MinBy(label.Values, func(x, y string) bool {
		return b.partitions[partition{t.group.ID, zone, x}] < b.partitions[partition{t.group.ID, zone, y}]
	})
	b.partitions[partition{t.group.ID, zone, number}]++
	set := maps.Clone(t.customLabels)
	cluster.SetLabel(set, v1alpha1.LabelPartition, number)
	return set
}
