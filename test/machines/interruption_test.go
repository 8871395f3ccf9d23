package machines_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

func TestNoticesDeleteTheirMachineAndNoOther(t *testing.T) {
	for name, test := range map[string]struct {
		kind               fault.Kind
		replaceOnRebalance bool
		left, shortages    int
	}{
		"spot warning":       {kind: fault.SpotInterruption, left: 1, shortages: 1},
		"maintenance":        {kind: fault.Maintenance, left: 2},
		"stop":               {kind: fault.Stop, left: 1},
		"rebalance, off":     {kind: fault.Rebalance, left: 2},
		"rebalance, enabled": {kind: fault.Rebalance, replaceOnRebalance: true, left: 2, shortages: 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(r *rig) { r.queue, r.settings.ReplaceOnRebalance = true, test.replaceOnRebalance })
			r.addMachines("m", 2, spot)
			r.run(5 * time.Second)
			// The lost acknowledgement brings the notice a second time.
			r.inject(fault.Fault{Kind: fault.FailCall, Scope: fault.Scope{Action: "sqs:Delete*"}, For: 10 * time.Second})
			r.inject(fault.Fault{Kind: test.kind, Count: 1})
			r.run(3 * time.Second)
			r.wantPaired(test.left)
			r.run(45 * time.Second)
			r.wantPaired(test.left)
			if got := r.state.Shortages(r.clock.Now()); len(got) != test.shortages {
				t.Errorf("shortages = %+v, want %d", got, test.shortages)
			}
		})
	}
}

func TestForeignAndMalformedMessagesAreDropped(t *testing.T) {
	r := newRig(t, func(r *rig) { r.queue = true })
	r.addMachines("m", 1, spot)
	r.run(5 * time.Second)
	queue := sqs.NewFromConfig(r.provider.SDKConfig())
	url := lo.Must(queue.GetQueueUrl(t.Context(), &sqs.GetQueueUrlInput{QueueName: new(awssim.QueueName)})).QueueUrl
	const warning = `{"version": "0", "source": "aws.ec2", "detail-type": "EC2 Spot Instance Interruption Warning", "detail": `
	for _, body := range []string{"not JSON", "null", warning + `{}}`, warning + `{"instance-id": "i-0123456789abcdef0"}}`} {
		lo.Must(queue.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: url, MessageBody: &body}))
	}
	r.run(10 * time.Second)
	r.wantPaired(1)
	r.clock.Step(time.Minute)
	if left := lo.Must(queue.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: url})).Messages; len(left) > 0 {
		t.Errorf("%q is still in the queue", *left[0].Body)
	}
}
