package cluster

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// Instance is what AWS bills a node as.
type Instance struct {
	// Type is nil when it is unknown.
	Type         *catalog.InstanceType
	Zone         string
	CapacityType v1alpha1.CapacityType
	// Price is what it costs where nothing covers it: the list price after adjustments.
	Price float64
}

// Instance returns what the node is billed as.
func (n *Node) Instance() Instance { return Instance{n.Type, n.Zone, n.CapacityType, n.Price} }

// Instance returns what a node of the offering would be billed as.
func (o *Offering) Instance() Instance { return Instance{o.Type, o.Zone, o.CapacityType, o.Price} }

// InstancesOf returns what some nodes are billed as.
func InstancesOf(nodes []*Node) []Instance {
	return lo.Map(nodes, func(node *Node, _ int) Instance { return node.Instance() })
}

// Ledger applies commitments to a set of instances by AWS's rules. It is immutable. Without commitments it holds nothing.
type Ledger struct {
	commitments []*Commitment
	// lines holds the usage that some commitment could cover, in the order in which AWS covers it: the smallest first.
	lines []usageLine
	// unused holds what is left of each commitment's Quantity.
	unused  []float64
	covered float64
}

// usageLine is the instances of one type in one zone. They are covered in equal shares.
type usageLine struct {
	instanceType *catalog.InstanceType
	zone         string
	// draws holds what one of them takes of each commitment.
	draws []float64
	count int
	// price is that of all of them, and uncovered is how many of them no commitment covers.
	price, uncovered float64
}

// Ledger returns the ledger of some nodes. A capacity reservation is billed as on-demand usage whether or not a node runs in it,
// so the free slots of those that Provisioners select draw on commitments too.
func (s *Snapshot) Ledger(nodes []*Node) *Ledger {
	l := &Ledger{commitments: lo.Filter(s.Commitments, func(c *Commitment, _ int) bool { return c.InForce() })}
	if len(l.commitments) == 0 {
		return l
	}
	l.countOnDemand(InstancesOf(nodes), 1)
	s.countReservations(l)
	l.apply(nil)
	return l
}

// countReservations counts every slot, so that no launch into a reservation and no removal from one changes the ledger.
// No commitment applies to a Capacity Block.
func (s *Snapshot) countReservations(l *Ledger) {
	for _, node := range s.Nodes {
		if node.CapacityType == v1alpha1.Reserved && !node.InCapacityBlock() {
			l.count(node.Instance(), 1)
		}
	}
	counted := map[string]bool{}
	for _, source := range s.NodeSources {
		if source.IsWindows() {
			continue
		}
		for _, reservation := range lo.FromPtr(source.Provisioner).Status.CapacityReservations {
			t := s.Catalog.Type(reservation.InstanceType)
			if t != nil && !counted[reservation.ID] && reservation.Type != v1alpha1.CapacityBlock {
				counted[reservation.ID] = true
				if reservation.Dedicated {
					t = t.ForDedicated()
				}
				l.count(Instance{t, reservation.Zone, v1alpha1.Reserved, t.OnDemand}, max(s.ReservationSlots[reservation.ID], 0))
			}
		}
	}
}

// After returns the ledger once some of its instances have gone and others have been launched.
func (l *Ledger) After(removed, added []Instance) *Ledger {
	if len(l.commitments) == 0 {
		return l
	}
	next := &Ledger{commitments: l.commitments, lines: slices.Clone(l.lines)}
	next.countOnDemand(removed, -1)
	next.countOnDemand(added, 1)
	next.apply(nil)
	return next
}

// Commitments returns those that are in force, in the order in which AWS applies them.
func (l *Ledger) Commitments() []*Commitment { return l.commitments }

// Unused returns what is left of the Quantity of one of the Commitments.
func (l *Ledger) Unused(commitment int) float64 { return l.unused[commitment] }

// Covered returns how much of the instances' Prices is not paid, because commitments cover it.
func (l *Ledger) Covered() float64 { return l.covered }

// CoveredOf returns how much more commitments cover once some instances have been launched.
func (l *Ledger) CoveredOf(added []Instance) float64 { return l.After(nil, added).covered - l.covered }

// CoveredAtMargin returns how much of its Price is not saved when one of the ledger's instances goes.
func (l *Ledger) CoveredAtMargin(instance Instance) float64 {
	return l.covered - l.After([]Instance{instance}, nil).covered
}

// CoveredShare returns how much of the Price of one of the ledger's instances is covered, from 0 to 1.
func (l *Ledger) CoveredShare(instance Instance) float64 {
	at, found := l.find(instance)
	if !found || l.lines[at].count <= 0 {
		return 0
	}
	return 1 - l.lines[at].uncovered/float64(l.lines[at].count)
}

func (l *Ledger) find(instance Instance) (at int, found bool) {
	if instance.Type == nil || instance.Type.Windows || instance.CapacityType == v1alpha1.Spot {
		return 0, false
	}
	return slices.BinarySearchFunc(l.lines, instance, func(line usageLine, i Instance) int {
		t := line.instanceType
		return cmp.Or(cmp.Compare(t.OnDemand, i.Type.OnDemand), cmp.Compare(t.Name, i.Type.Name), cmp.Compare(line.zone, i.Zone),
			cmp.Compare(t.Tenancy(), i.Type.Tenancy()))
	})
}

func (l *Ledger) countOnDemand(instances []Instance, times int) {
	for _, instance := range instances {
		if instance.CapacityType == v1alpha1.OnDemand {
			l.count(instance, times)
		}
	}
}

func (l *Ledger) count(instance Instance, times int) {
	if instance.Type == nil {
		return
	}
	at, found := l.find(instance)
	if !found {
		draws := lo.Map(l.commitments, func(c *Commitment, _ int) float64 { return c.Draw(instance.Type, instance.Zone) })
		if slices.Max(draws) == 0 {
			return
		}
		l.lines = slices.Insert(l.lines, at, usageLine{instanceType: instance.Type, zone: instance.Zone, draws: draws})
	}
	l.lines[at].count += times
	l.lines[at].price += instance.Price * float64(times)
}

// apply lets each commitment in turn cover what the earlier ones have left. It tells note, if set, how many instances of a line
// each one covers.
func (l *Ledger) apply(note func(commitment, line int, instances float64)) {
	l.unused = lo.Map(l.commitments, func(c *Commitment, _ int) float64 { return c.Quantity })
	l.covered = 0
	for i := range l.lines {
		line := &l.lines[i]
		line.uncovered = float64(line.count)
		for c, draw := range line.draws {
			if draw == 0 || line.uncovered <= 0 || l.unused[c] == 0 {
				continue
			}
			instances := min(line.uncovered, l.unused[c]/draw)
			l.unused[c] = max(l.unused[c]-instances*draw, 0)
			line.uncovered -= instances
			l.covered += line.price * instances / float64(line.count)
			if note != nil {
				note(c, i, instances)
			}
		}
	}
}
