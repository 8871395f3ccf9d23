package autoscaling

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/sqs"
)

// The transitions that a hook can hold.
const (
	Launching = "autoscaling:EC2_INSTANCE_LAUNCHING"
	Ending    = "autoscaling:EC2_INSTANCE_TERMINATING"
)

// The results of a hook.
const (
	Continue = "CONTINUE"
	Abandon  = "ABANDON"
)

// Hook is a lifecycle hook. Its timeouts are in seconds.
type Hook struct {
	LifecycleHookName, AutoScalingGroupName, LifecycleTransition, DefaultResult string
	NotificationTargetARN, RoleARN, NotificationMetadata                        string
	HeartbeatTimeout, GlobalTimeout                                             int
}

// wait is one member held by one hook.
type wait struct {
	Hook
	member          *Member
	token           string
	began, deadline time.Time
}

// notification is a hook's message. Event is set only in the test that a new target gets.
type notification struct {
	Service, AutoScalingGroupName                                                      string
	Event                                                                              string `json:",omitempty"`
	LifecycleHookName, LifecycleTransition, LifecycleActionToken, NotificationMetadata string `json:",omitempty"`
	InstanceID                                                                         string `json:"EC2InstanceId,omitempty"`
}

var hookName = regexp.MustCompile(`^[\w/-]{1,255}$`)

func (g *Group) putLifecycleHook(c *core.Call, in Hook) (out core.None, _ error) {
	hook := core.Overlay(core.Overlay(in, g.hooks[in.LifecycleHookName]), Hook{HeartbeatTimeout: 3600, DefaultResult: Abandon})
	hook.AutoScalingGroupName, hook.GlobalTimeout = g.Name, min(100*hook.HeartbeatTimeout, 48*3600)
	switch {
	case !hookName.MatchString(hook.LifecycleHookName):
		return out, invalid("The name of a hook has 1 to 255 letters, digits and -_/")
	case hook.LifecycleTransition != Launching && hook.LifecycleTransition != Ending:
		return out, invalid("LifecycleTransition must be %s or %s", Launching, Ending)
	case hook.HeartbeatTimeout < 30 || hook.HeartbeatTimeout > 7200:
		return out, invalid("HeartbeatTimeout must be from 30 to 7200 seconds")
	case hook.DefaultResult != Continue && hook.DefaultResult != Abandon:
		return out, invalid("DefaultResult must be CONTINUE or ABANDON")
	case (hook.NotificationTargetARN == "") != (hook.RoleARN == ""):
		return out, invalid("'NotificationTargetARN' and 'RoleARN' must be given together")
	}
	if in.RoleARN != "" {
		if err := c.Check(core.PassRole(in.RoleARN, "autoscaling.amazonaws.com")); err != nil {
			return out, err
		}
	}
	test := notification{Service: "AWS Auto Scaling", AutoScalingGroupName: g.Name, Event: "autoscaling:TEST_NOTIFICATION"}
	if target := in.NotificationTargetARN; core.Glob("arn:*:sqs:*", target) && !g.sqs.Send(target, test) {
		return out, invalid("Unable to publish test message to notification target %s using IAM role %s.", target, hook.RoleARN)
	}
	g.hooks[hook.LifecycleHookName] = hook
	return out, nil
}

func (g *Group) deleteLifecycleHook(_ *core.Call, in Hook) (core.None, error) {
	if _, found := g.hooks[in.LifecycleHookName]; !found {
		return core.None{}, invalid("No Lifecycle Hook found with name '%s' for group '%s'", in.LifecycleHookName, g.Name)
	}
	delete(g.hooks, in.LifecycleHookName)
	for _, m := range g.Members {
		if w := m.waits[in.LifecycleHookName]; w != nil {
			w.complete(lo.Ternary(m.Leaving(), Continue, Abandon))
		}
	}
	return core.None{}, nil
}

type hooksInput struct {
	AutoScalingGroupName string
	LifecycleHookNames   []string
}

func (s *Service) describeLifecycleHooks(_ *core.Call, in hooksInput) (out struct{ LifecycleHooks []Hook }, _ error) {
	g, err := s.group(in.AutoScalingGroupName)
	if err != nil {
		return out, err
	}
	out.LifecycleHooks = lo.Filter(core.Sorted(g.hooks), func(h Hook, _ int) bool { return core.AnyOrAmong(h.LifecycleHookName, in.LifecycleHookNames) })
	return out, nil
}

func (m *Member) awaitHooks(transition string) {
	g := m.Group
	hooks := lo.Filter(core.Sorted(g.hooks), func(h Hook, _ int) bool { return h.LifecycleTransition == transition })
	if len(hooks) == 0 || g.deleting {
		m.proceed()
		return
	}
	m.State, m.waits = m.State+":Wait", map[string]*wait{}
	for _, hook := range hooks {
		w := &wait{Hook: hook, member: m, token: g.world.UUID(), began: g.world.Now}
		m.waits[hook.LifecycleHookName] = w
		w.extend()
		message := notification{"AWS Auto Scaling", g.Name, "", hook.LifecycleHookName, transition, w.token, hook.NotificationMetadata, m.Instance.ID}
		g.sqs.Send(hook.NotificationTargetARN, message)
		g.sqs.Publish(sqs.Event{
			Source: "aws.autoscaling", Resources: []string{g.arn}, Detail: message,
			DetailType: "EC2 Instance-" + lo.Ternary(transition == Launching, "launch", "terminate") + " Lifecycle Action",
		})
	}
	if g.OnWait != nil {
		g.OnWait(m)
	}
}

func (w *wait) extend() {
	world := w.member.Group.world
	left := min(time.Duration(w.HeartbeatTimeout)*time.Second, w.began.Add(time.Duration(w.GlobalTimeout)*time.Second).Sub(world.Now))
	w.deadline = world.Now.Add(left)
	world.After(left, func() {
		if !world.Now.Before(w.deadline) {
			w.complete(w.DefaultResult)
		}
	})
}

func (w *wait) complete(result string) {
	m := w.member
	if m.waits[w.LifecycleHookName] != w {
		return
	}
	delete(m.waits, w.LifecycleHookName)
	switch {
	case result == Abandon && !m.Leaving():
		m.Terminate("an instance was taken out of service in response to a launch failure")
	case result == Abandon || len(m.waits) == 0:
		m.waits = nil
		m.enter(strings.Replace(m.State, ":Wait", ":Proceed", 1), m.proceed)
	}
}

// CompleteHook lets the member go on, as far as one hook is concerned.
func (m *Member) CompleteHook(name string) {
	if w := m.waits[name]; w != nil {
		w.complete(Continue)
	}
}

type actionInput struct{ LifecycleHookName, LifecycleActionToken, LifecycleActionResult, InstanceID string }

func (g *Group) waitFor(in actionInput) (*wait, error) {
	for _, m := range g.Members {
		if w := m.waits[in.LifecycleHookName]; w != nil && (w.token == in.LifecycleActionToken || m.Instance.ID == in.InstanceID) {
			return w, nil
		}
	}
	return nil, invalid("No active Lifecycle Action found with %s", cmp.Or(in.InstanceID, in.LifecycleActionToken))
}

func (g *Group) completeLifecycleAction(_ *core.Call, in actionInput) (core.None, error) {
	if in.LifecycleActionResult != Continue && in.LifecycleActionResult != Abandon {
		return core.None{}, invalid("LifecycleActionResult must be CONTINUE or ABANDON")
	}
	w, err := g.waitFor(in)
	if err == nil {
		w.complete(in.LifecycleActionResult)
	}
	return core.None{}, err
}

func (g *Group) recordHeartbeat(_ *core.Call, in actionInput) (core.None, error) {
	w, err := g.waitFor(in)
	if err == nil {
		w.extend()
	}
	return core.None{}, err
}
