package campaign

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/test/fixtures/testrig"
)

var onlyReads = regexp.MustCompile(`^sqs:|:(Describe|Get|List)`)

func (w *world) hooks() awssim.Hooks { return awssim.Hooks{Before: w.beforeCall, After: w.afterCall} }

func (w *world) beforeCall(call awssim.Request) error {
	if onlyReads.MatchString(call.Action) {
		return nil
	}
	w.lastWrite = w.clock.Now()
	if !w.controller.survives() {
		return testrig.ErrKilled
	}
	w.checkCall(call)
	form, _ := url.ParseQuery(call.Body) // EKS's are JSON.
	switch call.Action {
	case "ec2:TerminateInstances", "autoscaling:TerminateInstanceInAutoScalingGroup":
		running := lo.Associate(w.sim.Instances(), func(i awssim.Instance) (string, bool) {
			return i.ID, i.State == "running" && !i.Draining
		})
		for key, values := range form {
			if strings.HasPrefix(key, "InstanceId") && running[values[0]] {
				w.checkEnd(values[0])
			}
		}
	case "autoscaling:SetDesiredCapacity":
		w.checkGroupSize(form.Get("AutoScalingGroupName"), lo.Must(strconv.Atoi(form.Get("DesiredCapacity"))))
	case "eks:UpdateNodegroupVersion":
		w.count(groupUpgraded)
		w.audit.unguarded[managedPool.String()] = true
	}
	return nil
}

func (w *world) afterCall(call awssim.Request) error {
	if onlyReads.MatchString(call.Action) {
		return nil
	}
	form, _ := url.ParseQuery(call.Body)
	w.note("aws: %s %s%s %s %s",
		call.Action, form.Get("DesiredCapacity"), form.Get("InstanceId"), form.Get("ShouldDecrementDesiredCapacity"), call.ErrorCode)
	if !w.controller.survives() {
		return testrig.ErrKilled
	}
	return nil
}
