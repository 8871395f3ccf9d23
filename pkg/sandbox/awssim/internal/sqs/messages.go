package sqs

import (
	"cmp"
	"crypto/md5"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

type message struct {
	ID        string `json:"MessageId"`
	Body      string
	MD5OfBody string
	// ReceiptHandle is the latest one. An older one is accepted, and deletes nothing.
	ReceiptHandle string

	sentAt, visibleAt time.Time
}

const (
	receiptPrefix     = "AQEB"
	visibilityTimeout = 30 * time.Second
)

func (q *queue) add(w *core.World, body string) *message {
	q.expire(w.Now)
	m := &message{ID: w.UUID(), Body: body, MD5OfBody: fmt.Sprintf("%x", md5.Sum([]byte(body))), sentAt: w.Now}
	q.messages = append(q.messages, m)
	return m
}

func (q *queue) expire(now time.Time) {
	oldest := now.Add(-q.retention)
	for len(q.messages) > 0 && q.messages[0].sentAt.Before(oldest) {
		q.messages = q.messages[1:]
	}
}

func (q *queue) acknowledge(receipt string) error {
	if !strings.HasPrefix(receipt, receiptPrefix) {
		return wire.Errorf("ReceiptHandleIsInvalid", "The input receipt handle %q is not a valid receipt handle.", receipt)
	}
	q.messages = slices.DeleteFunc(q.messages, func(m *message) bool { return m.ReceiptHandle == receipt })
	return nil
}

type sent struct {
	MessageID        string `json:"MessageId"`
	MD5OfMessageBody string
}

func (s *Service) sendMessage(c *core.Call, in struct{ QueueURL, MessageBody string }) (sent, error) {
	q, err := s.open(c, in.QueueURL)
	if err != nil {
		return sent{}, err
	}
	if in.MessageBody == "" {
		return sent{}, wire.Errorf("MissingParameter", "The request must contain the parameter MessageBody.")
	}
	m := q.add(s.world, in.MessageBody)
	return sent{m.ID, m.MD5OfBody}, nil
}

type receiveInput struct {
	QueueURL                             string
	MaxNumberOfMessages, WaitTimeSeconds int
}

// Received is the reply to ReceiveMessage.
type Received struct {
	Messages []message `json:",omitempty"`
	// PollFor is how long a long poll keeps waiting instead of returning this empty reply.
	PollFor time.Duration `json:"-"`
}

func (s *Service) receiveMessage(c *core.Call, in receiveInput) (out Received, _ error) {
	q, err := s.open(c, in.QueueURL)
	if err != nil {
		return out, err
	}
	most := cmp.Or(in.MaxNumberOfMessages, 1)
	wait := time.Duration(in.WaitTimeSeconds) * time.Second
	if most < 1 || most > 10 || wait < 0 || wait > 20*time.Second {
		return out, wire.JSON10.Invalid("MaxNumberOfMessages must be from 1 to 10, and WaitTimeSeconds from 0 to 20.")
	}
	now := s.world.Now
	q.expire(now)
	visible := lo.Filter(q.messages, func(m *message, _ int) bool { return !m.visibleAt.After(now) })
	if len(visible) == 0 {
		return Received{PollFor: wait}, nil
	}
	// The order is loose, and a reply may hold fewer messages than it could.
	visible = visible[:min(len(visible), 2*most)]
	s.world.Rand.Shuffle(len(visible), func(i, j int) { visible[i], visible[j] = visible[j], visible[i] })
	if s.world.Rand.IntN(4) == 0 {
		most = 1 + s.world.Rand.IntN(most)
	}
	for _, m := range visible[:min(len(visible), most)] {
		m.ReceiptHandle = receiptPrefix + s.world.UUID()
		m.visibleAt = now.Add(visibilityTimeout)
		out.Messages = append(out.Messages, *m)
	}
	return out, nil
}

type batchEntry struct{ ID, ReceiptHandle string }

type batchInput struct {
	QueueURL string
	Entries  []batchEntry
}

type batchResult struct {
	ID            string `json:"Id"`
	Code, Message string `json:",omitempty"`
	SenderFault   bool   `json:",omitempty"`
}

func (s *Service) deleteMessageBatch(c *core.Call, in batchInput) (out struct{ Successful, Failed []batchResult }, _ error) {
	q, err := s.open(c, in.QueueURL)
	switch {
	case err != nil:
		return out, err
	case len(in.Entries) == 0:
		return out, wire.Errorf("EmptyBatchRequest", "There should be at least one entry in the request.")
	case len(in.Entries) > 10:
		return out, wire.Errorf("TooManyEntriesInBatchRequest",
			"Maximum number of entries per request are 10. You have sent %d.", len(in.Entries))
	case len(lo.UniqBy(in.Entries, func(e batchEntry) string { return e.ID })) < len(in.Entries):
		return out, wire.Errorf("BatchEntryIdsNotDistinct", "Two or more batch entries in the request have the same Id.")
	case slices.ContainsFunc(in.Entries, func(e batchEntry) bool { return !queueName.MatchString(e.ID) }):
		return out, wire.Errorf("InvalidBatchEntryId",
			"A batch entry id can only contain alphanumeric characters, hyphens and underscores. It can be at most 80 letters long.")
	}
	out.Successful, out.Failed = []batchResult{}, []batchResult{}
	for _, entry := range in.Entries {
		if err := q.acknowledge(entry.ReceiptHandle); err != nil {
			refusal := wire.AsError(err)
			out.Failed = append(out.Failed, batchResult{entry.ID, refusal.Code, refusal.Message, true})
		} else {
			out.Successful = append(out.Successful, batchResult{ID: entry.ID})
		}
	}
	return out, nil
}
