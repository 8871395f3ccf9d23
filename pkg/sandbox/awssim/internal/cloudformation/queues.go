package cloudformation

import (
	"encoding/json"
	"path"
	"strconv"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/iam"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/sqs"
)

type queueProperties struct {
	QueueName              string
	MessageRetentionPeriod int
}

func (r *resource) queue(p queueProperties) (*physical, error) {
	queues, name := r.stack.sqs, r.name(p.QueueName)
	url := sqs.URL(r.stack.host, name)
	attributes := map[string]string{}
	if p.MessageRetentionPeriod > 0 {
		attributes["MessageRetentionPeriod"] = strconv.Itoa(p.MessageRetentionPeriod)
	}
	if r.keeps(url) {
		queues.SetAttributes(name, attributes)
	} else if err := queues.Create(name, attributes, r.tags(nil)); err != nil {
		return nil, err
	}
	return &physical{
		id: url, attributes: map[string]string{"Arn": queues.ARN(name), "QueueName": name, "QueueUrl": url},
		remove: func() error { queues.Delete(name); return nil },
	}, nil
}

type queuePolicyProperties struct {
	Queues         []string
	PolicyDocument json.RawMessage
}

func (r *resource) queuePolicy(p queuePolicyProperties) (*physical, error) {
	if _, err := iam.ParsePolicy(string(p.PolicyDocument)); err != nil {
		return nil, err
	}
	set := func(policy json.RawMessage) {
		for _, url := range p.Queues {
			r.stack.sqs.SetAttributes(path.Base(url), map[string]string{"Policy": string(policy)})
		}
	}
	id := r.name("")
	r.keeps(id)
	set(p.PolicyDocument)
	return &physical{id: id, detach: func() { set(nil) }}, nil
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
