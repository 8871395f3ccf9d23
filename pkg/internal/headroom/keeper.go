package headroom

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/schedule"
)

const (
	// settleTime is how long the pods must have called for fewer pieces, or for another size, before they get that.
	settleTime = 2 * time.Minute
	// tolerance is how far a piece may be from the size that the pods call for, as a share of each resource.
	tolerance = 0.1
	// A group that has grown by this factor since its pieces were sized has other pods, so they are sized again at once.
	regrowth = 2
	// labelGroup marks the pieces that need a node each.
	labelGroup = v1alpha1.Group + "/headroom"
)

// Pods are the pods of one Provisioner.
type Pods struct {
	Counts map[*cluster.Shape]int
	// Zones are those that they run in.
	Zones sets.Set[string]
	// Claims has the templates of their resource claims.
	Claims *cluster.ResourceClaims
}

// Pieces is a number of equal pieces of room, described as pods that would fill them.
type Pieces struct {
	Namespace string
	Labels    labels.Set
	Needs     cluster.Needs
	Count     int
}

// Keeper remembers one Provisioner's pieces, so that they change only for a lasting change in its pods. The zero value is ready.
type Keeper struct {
	amount Amount
	groups map[string]*kept
	offers offerIndex
}

// kept is the pieces of one size that one group has.
type kept struct {
	rules rules
	piece catalog.Resources
	count int
	large bool
	// sizedFor is the group's room, in vCPUs, when the piece was chosen. The zones that had pods then get the odd pieces.
	sizedFor float64
	inUse    sets.Set[string]
	// resizeAt and shrinkAt are zero unless the pods call for another size, or for fewer pieces.
	resizeAt, shrinkAt time.Time
}

// Update returns a Provisioner's pieces, and when they would change if its pods did not. The time is zero for never.
func (k *Keeper) Update(source *cluster.NodeSource, amount Amount, pods Pods, now time.Time) (all []Pieces, changes time.Time) {
	// Pieces that were sized before the Provisioner offered anything are of the last resort's size, so they are not held steady.
	if k.groups == nil || !amount.equal(k.amount) || len(k.offers.set.Offerings) == 0 {
		k.amount, k.groups = amount, map[string]*kept{}
	}
	k.offers.use(source.OfferingSet, pods.Claims)
	wanted := map[string]int{}
	for _, s := range k.sizeAll(groupsOf(source, pods.Counts, amount), amount) {
		key := fmt.Sprint(s.key, s.large)
		if k.groups[key] == nil {
			k.groups[key] = &kept{}
			k.groups[key].resize(s, pods.Zones)
		}
		wanted[key] = k.groups[key].follow(s, pods.Zones, now)
	}
	left := cluster.MaxSparePods
	for _, key := range slices.Sorted(maps.Keys(k.groups)) {
		g := k.groups[key]
		if g.recount(wanted[key], now); g.count == 0 {
			delete(k.groups, key)
			continue
		}
		if wanted[key] == 0 {
			g.resizeAt = time.Time{}
		}
		changes = schedule.Sooner(changes, schedule.Sooner(g.resizeAt, g.shrinkAt))
		count := min(g.count, left)
		left -= count
		all = append(all, g.spread(source, k.offers.zones(g.rules, g.piece), count)...)
	}
	return all, changes
}

func (g *kept) resize(s sizing, inUse sets.Set[string]) {
	*g = kept{rules: s.rules, piece: s.piece, large: s.large, sizedFor: s.want.inVCPUs(), inUse: inUse}
}

// follow takes on the size that the pods call for if that is due, and returns how many of its own pieces make up their room.
func (g *kept) follow(s sizing, inUse sets.Set[string], now time.Time) int {
	switch {
	case near(g.piece, s.piece):
		g.resizeAt = time.Time{}
	case s.want.inVCPUs() > regrowth*g.sizedFor, due(&g.resizeAt, now):
		g.resize(s, inUse)
	}
	pieces := s.pieces
	wantedPart := func(piece catalog.Resources) float64 {
		return lo.PickByKeys(amountsOf(piece), lo.Keys(s.want)).inVCPUs()
	}
	if own := wantedPart(g.piece); own > 0 && !s.hasExtended() {
		pieces *= wantedPart(s.piece) / own
	}
	return max(int(math.Ceil(pieces-slack)), 1)
}

// recount adds pieces at once, and drops them only after settleTime.
func (g *kept) recount(wanted int, now time.Time) {
	if wanted >= g.count || due(&g.shrinkAt, now) {
		g.count, g.shrinkAt = wanted, time.Time{}
	}
}

// due starts a wait of settleTime unless one is under way, and reports whether it is over.
func due(at *time.Time, now time.Time) bool {
	if at.IsZero() {
		*at = now.Add(settleTime)
	}
	return !now.Before(*at)
}

func near(a, b catalog.Resources) bool {
	own, other := amountsOf(a), amountsOf(b)
	return lo.EveryBy(lo.UniqKeys(own, other), func(name corev1.ResourceName) bool {
		return math.Abs(own[name]-other[name]) <= tolerance*other[name]
	})
}

// spread deals half of the pieces out to the zones in turn, and leaves the rest to any zone. Were all tied to zones, a pod that
// took room in one zone would cause a launch there while the others had room to spare.
func (g *kept) spread(source *cluster.NodeSource, zones []string, count int) (all []Pieces) {
	used, unused := lo.FilterReject(zones, func(zone string, _ int) bool { return g.inUse.Has(zone) })
	zones = slices.Concat(used, unused)
	zonal := count / 2
	if !g.large {
		zonal = max(zonal, min(count, len(zones)))
	}
	for i, zone := range lo.Take(zones, zonal) {
		inZone := (zonal - i + len(zones) - 1) / len(zones)
		count -= inZone
		all = append(all, g.describe(source, zone, inZone))
	}
	if count > 0 {
		all = append(all, g.describe(source, "", count))
	}
	return all
}

// describe returns pods that would fill some pieces, on the source's nodes. An empty zone means any.
func (g *kept) describe(source *cluster.NodeSource, zone string, count int) Pieces {
	p := Pieces{Namespace: g.rules.namespace, Needs: g.rules.needs, Count: count}
	p.Needs.Requests = g.piece.With(corev1.ResourcePods, 1)
	p.Needs.NodeSelector = lo.Assign(p.Needs.NodeSelector, map[string]string{v1alpha1.LabelProvisioner: source.Name})
	if source.IsWindows() {
		p.Needs.Requests = p.Needs.Requests.With(catalog.ResourceWindowsAddress, 1)
	}
	if zone != "" {
		p.Needs.NodeSelector[corev1.LabelTopologyZone] = zone
	}
	for _, taint := range source.Taints {
		p.Needs.Tolerations = append(p.Needs.Tolerations,
			corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect})
	}
	if g.rules.onePerNode {
		// The pods' own labels would make the pieces count in their spreads.
		p.Labels = labels.Set{labelGroup: g.rules.encode().ID()}
		p.Needs.Affinity = p.Needs.Affinity.DeepCopy()
		terms := &p.Needs.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		own := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: metav1.SetAsLabelSelector(p.Labels)}
		*terms = append(*terms, own)
	}
	return p
}
