package requests

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/words"
)

// bookingChecker checks bookings against the nodes as they have become. Its maps are by each node's Identity.
type bookingChecker struct {
	nodes map[string]*cluster.Node
	// free is what the requests so far have left of the nodes that have booked room.
	free map[string]catalog.Resources
}

func newBookingChecker(snapshot *cluster.Snapshot) *bookingChecker {
	c := &bookingChecker{nodes: lo.KeyBy(snapshot.Nodes, (*cluster.Node).Identity), free: map[string]catalog.Resources{}}
	for identity, node := range c.nodes {
		if len(node.Booked) == 0 {
			continue
		}
		free := node.Free()
		for _, daemon := range node.ExpectedDaemons {
			free = free.Sub(daemon.Shape.Requests)
		}
		c.free[identity] = free
	}
	return c
}

// take splits a request's bookings into those that still have their room, and those that have lost it. It leaves out any whose room
// the request's own pods have taken by being larger than their template.
func (c *bookingChecker) take(request *cluster.Request) (kept, lost []cluster.Booking) {
	for _, booking := range request.Record.Bookings {
		shape := request.PodSets[booking.PodSet].Shape
		free, booked := c.free[booking.Node]
		usable := booked && shape.ToleratesAll(c.nodes[booking.Node].Taints)
		fitting, rest := booking, booking
		for fitting.Count = 0; usable && fitting.Count < booking.Count && shape.Requests.Fits(free); fitting.Count++ {
			free = free.Sub(shape.Requests)
			c.free[booking.Node] = free
		}
		kept = append(kept, fitting)
		rest.Count -= fitting.Count
		hasOwnPods := slices.ContainsFunc(request.PodSets, func(set cluster.RequestedPods) bool { return set.Bound[booking.Node] > 0 })
		if rest.Count > 0 && (!usable || !hasOwnPods || request.Phase != cluster.RequestBooked) {
			lost = append(lost, rest)
		}
	}
	return kept, lost
}

// isReady reports whether pods could use some bookings at once, and kube-scheduler is kept off all the nodes that we can hold.
func (c *bookingChecker) isReady(bookings []cluster.Booking) bool {
	return lo.EveryBy(bookings, func(booking cluster.Booking) bool {
		node := c.nodes[booking.Node]
		return booking.Count == 0 || node.Machine == nil || (node.Phase == cluster.Held && node.Missing == nil)
	})
}

func (c *bookingChecker) describe(bookings []cluster.Booking) string {
	bookings = lo.Filter(bookings, func(booking cluster.Booking, _ int) bool { return booking.Count > 0 })
	nodes := lo.UniqBy(bookings, func(booking cluster.Booking) string { return booking.Node })
	message := fmt.Sprintf("Room is booked for %s on %s", words.Count(cluster.BookedPods(bookings), "pod"), words.Count(len(nodes), "node"))
	unheld := lo.Filter(bookings, func(booking cluster.Booking, _ int) bool { return c.nodes[booking.Node].Machine == nil })
	if len(unheld) > 0 {
		message += fmt.Sprintf(". That of %s is on nodes that Fleetwright does not manage, where kube-scheduler may give it to others",
			words.Count(cluster.BookedPods(unheld), "pod"))
	}
	return message
}
