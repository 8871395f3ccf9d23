package offerindex

import "slices"

// company returns an offering and the others that one launch needs with it to meet minValues, with the room
// that they all have. It returns nil when there are too few.
func (s *ResourceSpace) company(shelf *nodeTemplate, pool []int, offering int) (together []int, room []int64) {
	rooms := s.roomsOf(shelf)
	together, room = []int{offering}, slices.Clone(s.roomIn(rooms, offering))
	for _, r := range shelf.MinValues {
		for seen := shelf.valuesOf(r.Key, together); len(seen) < int(r.MinValues); {
			best, bestKept := -1, 0.0
			for _, i := range pool {
				kept := keeps(room, s.roomIn(rooms, i))
				if kept <= bestKept || !shelf.sameLaunch(offering, i) {
					continue
				}
				if value, present := shelf.label(i, r.Key); present && !seen[value] {
					if best, bestKept = i, kept; kept == 1 {
						break
					}
				}
			}
			if best < 0 {
				return nil, nil
			}
			value, _ := shelf.label(best, r.Key)
			together, seen[value] = append(together, best), true
			for d, amount := range s.roomIn(rooms, best) {
				room[d] = min(room[d], amount)
			}
		}
	}
	return together, room
}

// keeps returns the share of a room that another has too, in the dimension where that is least.
func keeps(room, other []int64) float64 {
	kept := 1.0
	for d := range room {
		if other[d] < room[d] {
			kept = min(kept, float64(other[d]+1)/float64(room[d]+1))
		}
	}
	return kept
}

func (s *nodeTemplate) valuesOf(key string, offerings []int) map[string]bool {
	values := map[string]bool{}
	if value, chosen := s.chosen[key]; chosen {
		values[value] = true
	}
	for _, i := range offerings {
		if value, present := s.label(i, key); present {
			values[value] = true
		}
	}
	return values
}
