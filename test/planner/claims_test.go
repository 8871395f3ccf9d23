package planner

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/test/fixtures/random"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestPlansGiveEachClaimAVolumeOfItsOwn(t *testing.T) {
	forAll(t, func(r random.Source) scenario {
		s, nodes := newScenario(r, r.PlainPod), []string{"node0", "node1"}
		s.add(random.MeteredDriver(), r.StorageClass("drawn"), r.Capacity("first", "drawn", nodes), r.Capacity("second", "drawn", nodes))
		for i := range r.IntN(7) {
			s.add(r.Volume(fmt.Sprintf("premade%d", i), "drawn", nodes))
		}
		claims := lo.Times(5, func(i int) string { return fmt.Sprintf("claim%d", i) })
		for i, claim := range claims {
			pod := random.One(r, r.PlainPod, r.PlainPod, r.Pod)(fmt.Sprintf("user%d", i)).In("default").Mount(claim)
			if other := random.One(r, claims...); other != claim && r.Chance(25) {
				pod.Mount(other)
			}
			s.add(r.Claim(claim, "drawn"), pod)
		}
		return s
	}, isValid)
}

func TestCheckerFindsAVolumeThatIsGivenTwice(t *testing.T) {
	snapshot := Snapshot(Provisioner("default").Types("m5.large"), StaticClass("static"), AvailableVolume("v", "static", ZoneA),
		Claim("p", "static"), Claim("q", "static"), Pod("p").Mount("p"), Pod("q").Mount("q"))
	plan := scheduling.Plan(snapshot)
	plan.Machines[0].Pods, plan.Unschedulable = snapshot.Pending, nil
	if err := check(snapshot, plan); !errors.Is(err, errTooFewVolumes) {
		t.Errorf("two claims have one volume, and the checker says %v", err)
	}
}

var errTooFewVolumes = errors.New("the claims cannot each have a volume that their nodes can use")

// A demand is a claim, and the nodes of the pods that use it.
type demand struct {
	claim *cluster.Claim
	nodes []*testNode
}

// findVolumes looks for any way to give each claim of the bindings a volume.
func (c checker) findVolumes(bindings []binding) error {
	var demands []demand
	exclusive := map[types.NamespacedName]bool{}
	for _, b := range bindings {
		for _, claim := range lo.FromPtr(b.pod.Volumes).Claims {
			at := slices.IndexFunc(demands, func(d demand) bool { return d.claim.Name == claim.Name })
			if at < 0 {
				at, demands = len(demands), append(demands, demand{claim: claim})
			}
			demands[at].nodes = append(demands[at].nodes, b.host)
		}
		for _, claim := range lo.FromPtr(b.pod.Volumes).Exclusive {
			if exclusive[claim] {
				return fmt.Errorf("two pods have the ReadWriteOncePod claim %s", claim)
			}
			exclusive[claim] = true
		}
	}
	if !c.canMeet(demands, nil) {
		return errTooFewVolumes
	}
	return nil
}

func (c checker) canMeet(demands []demand, taken []string) bool {
	if len(demands) == 0 {
		return true
	}
	d := demands[0]
	if c.canProvision(d) {
		return c.canMeet(demands[1:], taken)
	}
	for _, set := range c.Storage.Volumes[d.claim.Class] {
		for _, volume := range set.Volumes {
			suits := d.claim.Match(&cluster.VolumeSet{Volumes: []*corev1.PersistentVolume{volume}}, nil) != nil
			if suits && d.within(set.Affinity) && !slices.Contains(taken, volume.Name) &&
				c.canMeet(demands[1:], append(taken, volume.Name)) {
				return true
			}
		}
	}
	return false
}

func (d demand) within(selector *corev1.NodeSelector) bool {
	return selector == nil ||
		lo.EveryBy(d.nodes, func(h *testNode) bool { return lo.Must(helpers.MatchNodeSelectorTerms(h.Node, selector)) })
}

// canProvision holds when the volume can be made for one of the nodes. One that has no capacity yet may publish its own.
func (c checker) canProvision(d demand) bool {
	class := d.claim.Provisioning
	zones := lo.UniqMap(d.nodes, func(h *testNode, _ int) string { return h.Labels[corev1.LabelTopologyZone] })
	if class == nil || (class.Zonal && len(zones) > 1) {
		return false
	}
	return slices.ContainsFunc(d.nodes, func(h *testNode) bool {
		first := demand{nodes: []*testNode{h}}
		published := lo.Filter(c.Storage.Capacities[d.claim.Class], func(p cluster.Capacity, _ int) bool { return first.within(p.Nodes) })
		hasRoom := len(published) == 0 || slices.ContainsFunc(published, func(p cluster.Capacity) bool { return p.Size >= d.claim.Size })
		return first.within(class.Topology) && (hasRoom || !class.ChecksCapacity)
	})
}

// hasPlainClaims reports whether a pod's claims get new volumes wherever their classes allow, whatever other pods do.
func (c checker) hasPlainClaims(pod *cluster.Pod) bool {
	return lo.EveryBy(lo.FromPtr(pod.Volumes).Claims, func(claim *cluster.Claim) bool {
		shared := slices.ContainsFunc(c.Pending, func(other *cluster.Pod) bool {
			isIt := func(theirs *cluster.Claim) bool { return theirs.Name == claim.Name }
			return other != pod && slices.ContainsFunc(lo.FromPtr(other.Volumes).Claims, isIt)
		})
		return !shared && claim.Provisioning != nil && !claim.Provisioning.ChecksCapacity
	})
}
