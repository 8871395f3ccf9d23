package binpack

import "slices"

// topUp adds items to bins that are open already. With grow, it also makes them larger where the budgets allow.
func (s *solver) topUp(bins []*bin, left pool, grow bool) ([]*bin, pool) {
	for _, b := range slices.Clone(bins) {
		for b.copies > 0 && len(left) > 0 {
			s.spend(b.kind, -1)
			added := s.additions(b, left, grow)
			if len(added) == 0 {
				s.spend(b.kind, 1)
				break
			}
			fuller := s.binOf(b.shares.plus(added, 1))
			s.spend(fuller.kind, 1)
			b.copies--
			bins, left = append(bins, fuller), left.plus(added, -1)
		}
	}
	return slices.DeleteFunc(bins, func(b *bin) bool { return b.copies == 0 }), left
}

// additions returns the most items that a bin could take.
func (s *solver) additions(b *bin, left pool, grow bool) (added pool) {
	classes := s.classesOf(left).Intersect(s.open)
	for _, sh := range b.shares {
		classes.Intersect(s.reaches[s.items[sh.item].reach].classes)
	}
	kinds := s.kindsIn(classes)
	if !grow {
		// The same type in another zone may take an item that this one does not.
		kinds = slices.Insert(slices.DeleteFunc(kinds, func(k *kind) bool { return k == b.kind || k.cost != b.kind.cost }), 0, b.kind)
	}
	unit := make([]float64, s.dims)
	for _, k := range kinds {
		if !Fits(b.load, k.room) {
			continue
		}
		for d, room := range k.room {
			unit[d] = 1 / max(float64(room), 1)
		}
		if more := s.fill(left, k, style{unit: unit, balance: strictBalance, base: b}); more.total() > added.total() {
			added = more
		}
	}
	return added
}
