package cloud

import (
	"context"
	"time"
)

// NoticeQueue delivers what AWS announces about instances. A message may come twice.
type NoticeQueue interface {
	// Receive waits a short while for messages.
	Receive(ctx context.Context) ([]Message, error)
	// Acknowledge removes messages that have been dealt with.
	Acknowledge(ctx context.Context, messages []Message) error
}

// Message is one message from the queue.
type Message struct {
	Receipt string
	// Notices is empty for a message that is malformed or about something else.
	Notices []Notice
}

// Notice announces something about one instance, which may not be ours.
type Notice struct {
	Kind       NoticeKind
	InstanceID string
	// Deadline is when AWS interrupts the instance, or starts the maintenance. It may have passed. It is zero for the
	// other kinds, and for an event that gives no time.
	Deadline time.Time
}

// NoticeKind is what is announced.
type NoticeKind string

// The kinds of notice.
const (
	SpotInterruption        NoticeKind = "SpotInterruption"
	ReservationInterruption NoticeKind = "ReservationInterruption"
	RebalanceRecommendation NoticeKind = "RebalanceRecommendation"
	ScheduledMaintenance    NoticeKind = "ScheduledMaintenance"
	InstanceStopped         NoticeKind = "InstanceStopped"
	InstanceTerminated      NoticeKind = "InstanceTerminated"
)
