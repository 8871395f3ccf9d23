package aws

import (
	"encoding/json"
	"regexp"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cloud"
)

const (
	// warningPeriod is the time from an interruption warning to the interruption.
	warningPeriod = 2 * time.Minute
	// healthTimeLayout is RFC 1123, except that AWS Health may write the day with one digit.
	healthTimeLayout = "Mon, 2 Jan 2006 15:04:05 GMT"
)

var (
	wholeInstanceID = regexp.MustCompile(`^i-[0-9a-f]{8,32}$`)
	// noInterruption matches the scheduled changes that leave an instance running: work that is over, and the end of
	// support for something that a replacement would have too. Any other code counts, since AWS keeps adding them.
	noInterruption = regexp.MustCompile(`_(COMPLETED?|CANCELL?ED|PLANNED_LIFECYCLE_EVENT)$`)
)

// event is the part of an EventBridge event that we read.
type event struct {
	Source     string `json:"source"`
	DetailType string `json:"detail-type"`
	Time       string `json:"time"`
	Detail     struct {
		InstanceID      string `json:"instance-id"`
		State           string `json:"state"`
		TerminationTime string `json:"instance-termination-time"`

		Service           string `json:"service"`
		EventTypeCategory string `json:"eventTypeCategory"`
		EventTypeCode     string `json:"eventTypeCode"`
		StartTime         string `json:"startTime"`
		StatusCode        string `json:"statusCode"`
		AffectedEntities  []struct {
			EntityValue string `json:"entityValue"`
			Status      string `json:"status"`
		} `json:"affectedEntities"`
	} `json:"detail"`
}

// readNotices returns nothing for a message that is malformed or about something else.
func readNotices(body string) []cloud.Notice {
	var e event
	if json.Unmarshal([]byte(body), &e) != nil {
		return nil
	}
	kind, ids := e.ec2Kind(), []string{e.Detail.InstanceID}
	if e.Source == "aws.health" {
		kind, ids = cloud.ScheduledMaintenance, e.dueForMaintenance()
	}
	var notices []cloud.Notice
	for _, id := range lo.Uniq(ids) {
		if kind != "" && wholeInstanceID.MatchString(id) {
			notices = append(notices, cloud.Notice{Kind: kind, InstanceID: id, Deadline: e.deadline(kind)})
		}
	}
	return notices
}

func (e event) deadline(kind cloud.NoticeKind) time.Time {
	switch kind {
	case cloud.ScheduledMaintenance:
		return readTime(e.Detail.StartTime)
	case cloud.SpotInterruption, cloud.ReservationInterruption:
		sent, stated := readTime(e.Time), readTime(e.Detail.TerminationTime)
		// Only a reservation's warning states a time, and that can be the time of the warning itself.
		if sent.IsZero() || stated.After(sent) {
			return stated
		}
		return sent.Add(warningPeriod)
	default:
		return time.Time{}
	}
}

// readTime returns zero for a time that it cannot read, since the notice matters even without it.
func readTime(text string) time.Time {
	for _, layout := range []string{time.RFC3339, healthTimeLayout} {
		if moment, err := time.Parse(layout, text); err == nil {
			return moment.UTC()
		}
	}
	return time.Time{}
}

func (e event) ec2Kind() cloud.NoticeKind {
	if e.Source != "aws.ec2" {
		return ""
	}
	switch e.DetailType {
	case "EC2 Spot Instance Interruption Warning":
		return cloud.SpotInterruption
	case "EC2 Capacity Reservation Instance Interruption Warning":
		return cloud.ReservationInterruption
	case "EC2 Instance Rebalance Recommendation":
		return cloud.RebalanceRecommendation
	case "EC2 Instance State-change Notification":
		switch state := cloud.InstanceState(e.Detail.State); {
		case state.Ended():
			return cloud.InstanceTerminated
		case state == cloud.Stopping, state == cloud.Stopped:
			return cloud.InstanceStopped
		}
	}
	return ""
}

// dueForMaintenance skips the updates that AWS Health sends once the work is done or called off.
func (e event) dueForMaintenance() []string {
	detail := e.Detail
	if e.DetailType != "AWS Health Event" || detail.Service != "EC2" || detail.EventTypeCategory != "scheduledChange" {
		return nil
	}
	if detail.StatusCode == "closed" || noInterruption.MatchString(detail.EventTypeCode) {
		return nil
	}
	var ids []string
	for _, entity := range detail.AffectedEntities {
		if entity.Status != "RESOLVED" {
			ids = append(ids, entity.EntityValue)
		}
	}
	return ids
}
