package cloudformation

import (
	"cmp"
	"encoding/json"
	"path"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/iam"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/sqs"
)

const defaultRetention = 4 * 24 * time.Hour

type queueProperties struct {
	QueueName              string
	MessageRetentionPeriod int
}

func (r *resource) queue(p queueProperties) (*physical, error) {
	queues, name := r.stack.sqs, r.name(p.QueueName)
	url := sqs.URL(r.stack.host, name)
	retention := cmp.Or(time.Duration(p.MessageRetentionPeriod)*time.Second, defaultRetention)
	if r.keeps(url) {
		queues.SetRetention(name, retention)
	} else if err := queues.Create(name, retention); err != nil {
		return nil, err
	}
	return &physical{
		id: url, attributes: map[string]string{"Arn": queues.ARN(name), "QueueName": name},
		remove: func() error { queues.Delete(name); return nil },
	}, nil
}

type queuePolicyProperties struct {
	Queues         []string
	PolicyDocument json.RawMessage
}

func (r *resource) queuePolicy(p queuePolicyProperties) (*physical, error) {
	policy, err := iam.ParsePolicy(string(p.PolicyDocument))
	if err != nil {
		return nil, err
	}
	set := func(policy iam.Policy) {
		for _, url := range p.Queues {
			r.stack.sqs.SetPolicy(path.Base(url), policy)
		}
	}
	id := r.name("")
	r.keeps(id)
	set(policy)
	return &physical{id: id, detach: func() { set(iam.Policy{}) }}, nil
}

type ruleProperties struct {
	EventPattern sqs.Pattern
	Targets      []struct{ Arn string }
}

func (r *resource) rule(p ruleProperties) (*physical, error) {
	name := r.name("")
	rule := sqs.Rule{Pattern: p.EventPattern}
	rule.QueueARNs = lo.Map(p.Targets, func(target struct{ Arn string }, _ int) string { return target.Arn })
	r.stack.sqs.PutRule(name, rule)
	return &physical{
		id: name, attributes: map[string]string{"Arn": r.stack.sqs.RuleARN(name)}, detach: func() { r.stack.sqs.DeleteRule(name) },
	}, nil
}
