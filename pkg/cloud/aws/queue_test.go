package aws_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

func TestEventsArriveAsNotices(t *testing.T) {
	a := newAccount(t)
	queue := aws.NewQueue(a.SDKConfig(), awssim.QueueName)
	drain := func() (notices []cloud.Notice) {
		for range 20 {
			messages := lo.Must(queue.Receive(t.Context()))
			lo.Must0(queue.Acknowledge(t.Context(), messages))
			notices = append(notices, lo.FlatMap(messages, func(m cloud.Message, _ int) []cloud.Notice { return m.Notices })...)
		}
		return notices
	}
	order := a.order(v1alpha1.Provider{}, 1, "m5.large")
	order.Spec.CapacityType = v1alpha1.Spot
	periods := map[fault.Kind]time.Duration{fault.SpotInterruption: 2 * time.Minute, fault.Maintenance: 14 * 24 * time.Hour}
	for event, kind := range map[fault.Kind]cloud.NoticeKind{
		fault.SpotInterruption: cloud.SpotInterruption, fault.Rebalance: cloud.RebalanceRecommendation,
		fault.Maintenance: cloud.ScheduledMaintenance, fault.Stop: cloud.InstanceStopped, fault.Terminate: cloud.InstanceTerminated,
	} {
		id := a.launch(order)[0]
		a.inject(fault.Fault{Kind: event, Scope: fault.Scope{Instance: id}})
		want := cloud.Notice{Kind: kind, InstanceID: id}
		if period, timed := periods[event]; timed {
			want.Deadline = a.clock.Now().Add(period)
		}
		if got := drain(); !slices.Contains(got, want) {
			t.Errorf("%s: got %v", event, got)
		}
	}
	if _, err := aws.NewQueue(a.SDKConfig(), "typo").Receive(t.Context()); err == nil ||
		!strings.Contains(err.Error(), `no SQS queue named "typo"`) {
		t.Errorf("got %v", err)
	}
}
