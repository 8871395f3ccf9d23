package cluster

import "github.com/samber/lo"

// roundingError is the most that adding up shares leaves of a commitment that is used up, in dollars an hour.
const roundingError = 1e-9

// Bill is what AWS charges for the instances of some nodes and for the commitments, in dollars an hour. It leaves out volumes
// and node fees. With no commitments, it is the sum of the nodes' Prices.
type Bill struct {
	// Total is the commitments, used or not, and the usage that they do not cover.
	Total float64
	// Unused is the part of Total that is no node's share: commitment that pays for nothing.
	Unused float64
	// Covered is how much of the nodes' Prices commitments cover.
	Covered float64
	// Commitments has an entry for each of the snapshot's, in its order.
	Commitments []CommitmentUse

	ledger *Ledger
	// committed holds the dollars of commitment that each of the ledger's lines uses.
	committed []float64
}

// CommitmentUse is how much of one commitment is used.
type CommitmentUse struct {
	*Commitment
	// Share is the used part, from 0 to 1.
	Share float64
	// Used and Unused divide its dollarsPerHour. Covered is the list price of the usage that it covers.
	Used, Unused, Covered float64
}

// Bill returns the bill of all of the snapshot's nodes, ours or not.
func (s *Snapshot) Bill() *Bill { return s.BillOf(s.Nodes, nil) }

// BillOf returns the bill of a cluster that has only some of the snapshot's nodes, and some new instances.
func (s *Snapshot) BillOf(nodes []*Node, added []Instance) *Bill {
	l := s.Ledger(nodes).After(nil, added)
	b := &Bill{ledger: l, committed: make([]float64, len(l.lines))}
	uses := map[*Commitment]CommitmentUse{}
	l.apply(func(commitment, line int, instances float64) {
		c := l.commitments[commitment]
		share := instances * l.lines[line].draws[commitment] / c.Quantity
		b.committed[line] += share * c.Spec.DollarsPerHour.Dollars()
		listPrice := instances * l.lines[line].instanceType.OnDemand
		uses[c] = CommitmentUse{Share: min(uses[c].Share+share, 1), Covered: uses[c].Covered + listPrice}
	})
	b.Commitments = lo.Map(s.Commitments, func(c *Commitment, _ int) CommitmentUse {
		use := uses[c]
		use.Commitment = c
		if c.InForce() {
			dollars := c.Spec.DollarsPerHour.Dollars()
			use.Used, use.Unused = use.Share*dollars, (1-use.Share)*dollars
			b.Unused += dollars
		}
		return use
	})
	for _, instance := range append(InstancesOf(nodes), added...) {
		covered, committed := b.coverageOf(instance)
		b.Covered += covered
		b.Total += instance.Price - covered + committed
		b.Unused = max(b.Unused-committed, 0)
	}
	if b.Unused < roundingError {
		b.Unused = 0
	}
	b.Total += b.Unused
	return b
}

// Of returns a node's share of the bill: the commitment that it uses, and the part of its Price that is not covered.
func (b *Bill) Of(node *Node) float64 {
	covered, committed := b.coverageOf(node.Instance())
	return node.Price - covered + committed
}

// coverageOf returns how much of an instance's Price is covered, and the dollars of commitment that this uses.
func (b *Bill) coverageOf(instance Instance) (covered, committed float64) {
	at, found := b.ledger.find(instance)
	if !found || b.ledger.lines[at].count <= 0 {
		return 0, 0
	}
	return instance.Price * b.ledger.CoveredShare(instance), b.committed[at] / float64(b.ledger.lines[at].count)
}
