package binpack

import "math"

// Fits reports whether a size is within a room.
func Fits(size, room []int64) bool {
	room = room[:len(size)]
	for d, amount := range size {
		if amount > room[d] {
			return false
		}
	}
	return true
}

// timesIn returns how many times a size fits in a room.
func timesIn(size, room []int64) int {
	times := int64(math.MaxInt32)
	for d, amount := range size {
		if amount > 0 {
			times = min(times, room[d]/amount)
		}
	}
	return int(times)
}

func addTo(load, size []int64, count int) {
	load = load[:len(size)]
	for d, amount := range size {
		load[d] += amount * int64(count)
	}
}
