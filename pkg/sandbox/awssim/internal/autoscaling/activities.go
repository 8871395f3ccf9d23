package autoscaling

import (
	"slices"
	"time"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

type activity struct {
	ActivityID, AutoScalingGroupName, Description, Cause, StatusCode, StatusMessage string
	StartTime, EndTime                                                              time.Time
	Progress                                                                        int
}

// activitiesKept bounds the history of a group whose launches keep failing.
const activitiesKept = 500

func (g *Group) begin(description, cause string) *activity {
	a := &activity{
		ActivityID: g.world.UUID(), AutoScalingGroupName: g.Name, Description: description, StatusCode: "InProgress",
		Cause: "At " + g.world.Now.UTC().Format(time.RFC3339) + " " + cause + ".", StartTime: g.world.Now,
	}
	g.activities = slices.Insert(g.activities[:min(len(g.activities), activitiesKept-1)], 0, a)
	return a
}

func (a *activity) end(now time.Time, status, message string) {
	if a.EndTime.IsZero() {
		a.EndTime, a.StatusCode, a.StatusMessage, a.Progress = now, status, message, 100
	}
}

type activitiesInput struct {
	pageInput
	AutoScalingGroupName string
}

type activitiesOutput struct {
	Activities []*activity
	NextToken  string
}

func (s *Service) describeActivities(c *core.Call, in activitiesInput) (out activitiesOutput, err error) {
	var activities []*activity
	for _, g := range core.Sorted(s.groups) {
		if in.AutoScalingGroupName == "" || in.AutoScalingGroupName == g.Name {
			activities = append(activities, g.activities...)
		}
	}
	out.Activities, out.NextToken, err = core.OrderedPage(c, in.paging(100, 100), activities)
	return out, err
}
