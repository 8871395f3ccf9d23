package awssim_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

func (a *account) queue(name string) *string {
	return must(a.sqs.GetQueueUrl(a.Context(), &sqs.GetQueueUrlInput{QueueName: &name})).QueueUrl
}

func (a *account) receive(url *string) []types.Message {
	return must(a.sqs.ReceiveMessage(a.Context(), &sqs.ReceiveMessageInput{
		QueueUrl: url, MaxNumberOfMessages: 10, WaitTimeSeconds: 20,
	})).Messages
}

// drainQueue receives and deletes all that the interruption queue holds, and returns the bodies.
func (a *account) drainQueue() (bodies []string) {
	url := a.queue(awssim.QueueName)
	for messages := a.receive(url); len(messages) > 0; messages = a.receive(url) {
		for _, m := range messages {
			entries := []types.DeleteMessageBatchRequestEntry{{Id: new("one"), ReceiptHandle: m.ReceiptHandle}}
			must(a.sqs.DeleteMessageBatch(a.Context(), &sqs.DeleteMessageBatchInput{QueueUrl: url, Entries: entries}))
			bodies = append(bodies, *m.Body)
		}
	}
	return bodies
}

func TestEventsReachTheQueue(t *testing.T) {
	for _, c := range []struct {
		kind               fault.Kind
		detailType, detail string
		after              time.Duration
		state              string
	}{
		{
			fault.SpotInterruption, "EC2 Spot Instance Interruption Warning",
			`{"instance-id":"ID","instance-action":"terminate"}`, 2 * time.Minute, "shutting-down",
		},
		{fault.Rebalance, "EC2 Instance Rebalance Recommendation", `{"instance-id":"ID"}`, time.Hour, "running"},
		{
			fault.Terminate, "EC2 Instance State-change Notification",
			`{"instance-id":"ID","state":"shutting-down"}`, transition, "terminated",
		},
		{fault.Stop, "EC2 Instance State-change Notification", `{"instance-id":"ID","state":"stopping"}`, transition, "stopped"},
		{fault.Maintenance, "AWS Health Event", `"affectedEntities":[{"entityValue":"ID"}]`, 14 * 24 * time.Hour, "stopping"},
	} {
		a := newAccount(t)
		id := a.running(1, onSpot)[0]
		a.drainQueue()
		expect(t, "struck", a.inject(fault.Fault{Kind: c.kind}), []string{id})
		var event struct {
			Version, Account string
			DetailType       string `json:"detail-type"`
			Detail           json.RawMessage
		}
		lo.Must0(json.Unmarshal([]byte(a.drainQueue()[0]), &event))
		expect(t, "envelope", []string{event.Version, event.Account, event.DetailType}, []string{"0", awssim.AccountID, c.detailType})
		expect(t, string(event.Detail), strings.Contains(string(event.Detail), strings.Replace(c.detail, "ID", id, 1)), true)
		a.clock.Step(c.after)
		expect(t, string(c.kind), a.instance(id).State, c.state)
	}
}

func TestSomeEventsComeAgainAfterTheirDeletion(t *testing.T) {
	a := newAccount(t)
	a.running(50)
	first := a.drainQueue()
	a.clock.Step(transition)
	again := a.drainQueue()
	expect(t, "distinct events", len(lo.Uniq(first)), 100)
	expect(t, "repeats", len(again) > 0 && lo.Every(first, again), true)
}

func TestStaleReceiptDeletesNothing(t *testing.T) {
	a := newAccount(t)
	url := a.queue(awssim.QueueName)
	must(a.sqs.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: url, MessageBody: new("hello")}))
	stale := a.receive(url)[0].ReceiptHandle
	expect(t, "while hidden", len(a.receive(url)), 0)
	a.clock.Step(30 * time.Second)
	a.receive(url)

	out := must(a.sqs.DeleteMessageBatch(t.Context(),
		&sqs.DeleteMessageBatchInput{QueueUrl: url, Entries: []types.DeleteMessageBatchRequestEntry{
			{Id: new("stale"), ReceiptHandle: stale}, {Id: new("junk"), ReceiptHandle: new("junk")},
		}}))
	expect(t, "entries", []string{*out.Successful[0].Id, *out.Failed[0].Id}, []string{"stale", "junk"})
	a.clock.Step(30 * time.Second)
	expect(t, "still there", len(a.receive(url)), 1)
	a.clock.Step(5 * time.Minute)
	expect(t, "past its retention", len(a.receive(url)), 0)

	_, err := a.sqs.GetQueueUrl(t.Context(), &sqs.GetQueueUrlInput{QueueName: new("none")})
	unknown, typed := errors.AsType[*types.QueueDoesNotExist](err)
	expect(t, "unknown queue", typed && unknown.ErrorCode() == "AWS.SimpleQueueService.NonExistentQueue", true)
}

func TestLongPollOverASocketWaitsForAMessage(t *testing.T) {
	a := newAccount(t)
	server := httptest.NewServer(a.sim)
	defer server.Close()
	url, id := a.queue(awssim.QueueName), a.running(1, onSpot)[0]
	a.drainQueue()
	client := sqs.NewFromConfig(a.config, func(o *sqs.Options) { o.BaseEndpoint, o.HTTPClient = &server.URL, server.Client() })

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	polls := a.sim.Requests().Counts["sqs:ReceiveMessage"]
	go func() {
		for ctx.Err() == nil && a.sim.Requests().Counts["sqs:ReceiveMessage"] == polls {
			time.Sleep(time.Millisecond)
		}
		a.inject(fault.Fault{Kind: fault.Rebalance})
	}()
	messages := must(client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: url, WaitTimeSeconds: 20})).Messages
	expect(t, "message", strings.Contains(*messages[0].Body, id), true)
}
