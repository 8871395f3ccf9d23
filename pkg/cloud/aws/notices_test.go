package aws

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetwright/fleetwright/pkg/cloud"
)

const (
	oneID     = "i-0123456789abcdef0"
	anotherID = "i-0fedcba9876543210"
)

func ec2Event(detailType, more string) string {
	return fmt.Sprintf(`{"version":"0","source":"aws.ec2","detail-type":%q,"detail":{"instance-id":%q%s}}`, detailType, oneID, more)
}

func healthEvent(more string) string {
	return `{"source":"aws.health","detail-type":"AWS Health Event","detail":{"service":"EC2","eventTypeCategory":"scheduledChange",
		"affectedEntities":[{"entityValue":"` + oneID + `"},{"entityValue":"vol-1"},
		{"entityValue":"` + anotherID + `","status":"RESOLVED"}]` + more + `}}`
}

const stateChange = "EC2 Instance State-change Notification"

var messageKinds = map[string]cloud.NoticeKind{
	ec2Event("EC2 Spot Instance Interruption Warning", `,"instance-action":"terminate"`): cloud.SpotInterruption,
	ec2Event("EC2 Capacity Reservation Instance Interruption Warning", ""):               cloud.ReservationInterruption,
	ec2Event("EC2 Instance Rebalance Recommendation", ""):                                cloud.RebalanceRecommendation,
	ec2Event(stateChange, `,"state":"stopping"`):                                         cloud.InstanceStopped,
	ec2Event(stateChange, `,"state":"stopped"`):                                          cloud.InstanceStopped,
	ec2Event(stateChange, `,"state":"shutting-down"`):                                    cloud.InstanceTerminated,
	ec2Event(stateChange, `,"state":"terminated"`):                                       cloud.InstanceTerminated,

	healthEvent(""): cloud.ScheduledMaintenance,
	healthEvent(`,"eventTypeCode":"AWS_EC2_INSTANCE_REBOOT_FLEXIBLE_MAINTENANCE_SCHEDULED"`): cloud.ScheduledMaintenance,
	healthEvent(`,"eventTypeCode":"AWS_EC2_PERSISTENT_INSTANCE_RETIREMENT_EXPEDITED"`):       cloud.ScheduledMaintenance,
	healthEvent(`,"eventTypeCode":"AWS_EC2_ULTRASERVER_MAINTENANCE_COMPLETED"`):              "",
	healthEvent(`,"eventTypeCode":"AWS_EC2_PLANNED_LIFECYCLE_EVENT"`):                        "",

	ec2Event(stateChange, `,"state":"running"`):                                           "",
	strings.Replace(ec2Event(stateChange, `,"state":"stopped"`), "aws.ec2", "my.app", 1):  "",
	strings.Replace(ec2Event("EC2 Spot Instance Interruption Warning", ""), oneID, "", 1): "",
	healthEvent(`,"statusCode":"closed"`):                                                 "",
	healthEvent(`,"service":"RDS"`):                                                       "",
	healthEvent(`,"eventTypeCategory":"issue"`):                                           "",
	`{"source":"aws.ec2","detail":[]}`:                                                    "",
	`{"Event":"autoscaling:TEST_NOTIFICATION"}`:                                           "",
	"null": "", "": "", "{": "",
}

func TestReadNotices(t *testing.T) {
	for body, kind := range messageKinds {
		var want []cloud.Notice
		if kind != "" {
			want = []cloud.Notice{{Kind: kind, InstanceID: oneID}}
		}
		if got := readNotices(body); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", body, got, want)
		}
	}
}

func TestANoticeHasTheDeadlineThatAWSGives(t *testing.T) {
	const reservation = "EC2 Capacity Reservation Instance Interruption Warning"
	sent := time.Date(2026, 3, 4, 10, 0, 0, 0, time.UTC)
	for body, want := range map[string]time.Time{
		ec2Event("EC2 Spot Instance Interruption Warning", ""):                       sent.Add(2 * time.Minute),
		ec2Event(reservation, ""):                                                    sent.Add(2 * time.Minute),
		ec2Event(reservation, `,"instance-termination-time":"2026-03-04T10:00:00Z"`): sent.Add(2 * time.Minute),
		ec2Event(reservation, `,"instance-termination-time":"2026-03-04T10:10:00Z"`): sent.Add(10 * time.Minute),
		ec2Event("EC2 Instance Rebalance Recommendation", ""):                        {},
		healthEvent(`,"startTime":"Wed, 18 Mar 2026 10:00:00 GMT"`):                  sent.AddDate(0, 0, 14),
		healthEvent(`,"startTime":"Thu, 5 Mar 2026 10:00:00 GMT"`):                   sent.AddDate(0, 0, 1),
		healthEvent(`,"startTime":"soon"`):                                           {},
	} {
		got := readNotices(`{"time":"2026-03-04T10:00:00Z",` + body[1:])
		if len(got) != 1 || !got[0].Deadline.Equal(want) {
			t.Errorf("%s: got %v, want the deadline %v", body, got, want)
		}
	}
}

// FuzzReadNotices checks that a notice comes only from an event of AWS's that names the instance, and comes once.
func FuzzReadNotices(f *testing.F) {
	for body := range messageKinds {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		seen := map[string]bool{}
		for _, notice := range readNotices(body) {
			if notice.Kind == "" || !strings.HasPrefix(notice.InstanceID, "i-") || seen[notice.InstanceID] {
				t.Fatalf("got %v", notice)
			}
			seen[notice.InstanceID] = true
			// A backslash may spell either in another way.
			if named := strings.Contains(body, `"`+notice.InstanceID+`"`) &&
				strings.Contains(body, `"aws.`); !named && !strings.Contains(body, `\`) {
				t.Fatalf("got %v, which the message does not give", notice)
			}
		}
	})
}
