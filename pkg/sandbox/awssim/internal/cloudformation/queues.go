package cloudformation

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/iam"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/sqs"
)

type queueProperties struct {
	QueueName, MessageRetentionPeriod, VisibilityTimeout, ReceiveMessageWaitTimeSeconds, SqsManagedSseEnabled string
	Tags                                                                                                      tagList
}

func (r *resource) queue(p queueProperties) (*physical, error) {
	queues, name := r.stack.sqs, r.name(p.QueueName)
	url := sqs.URL(r.stack.host, name)
	attributes := lo.OmitByValues(map[string]string{
		"MessageRetentionPeriod": p.MessageRetentionPeriod, "VisibilityTimeout": p.VisibilityTimeout,
		"ReceiveMessageWaitTimeSeconds": p.ReceiveMessageWaitTimeSeconds, "SqsManagedSseEnabled": p.SqsManagedSseEnabled,
	}, []string{""})
	if r.keeps(url) {
		queues.SetAttributes(name, attributes)
	} else if err := queues.Create(name, attributes, r.tags(p.Tags)); err != nil {
		return nil, err
	}
	return &physical{
		id: url, attributes: map[string]string{"Arn": queues.ARN(name), "QueueName": name, "QueueUrl": url},
		remove: func() error { queues.Delete(name); return nil },
	}, nil
}

type queuePolicyProperties struct {
	Queues         []string
	PolicyDocument document
}

func (r *resource) queuePolicy(p queuePolicyProperties) (*physical, error) {
	if _, err := iam.ParsePolicy(string(p.PolicyDocument)); err != nil {
		return nil, err
	}
	set := func(policy document) {
		for _, url := range p.Queues {
			r.stack.sqs.SetAttributes(path.Base(url), map[string]string{"Policy": string(policy)})
		}
	}
	id := r.name("")
	r.keeps(id)
	set(p.PolicyDocument)
	return &physical{id: id, detach: func() { set("") }}, nil
}

type ruleProperties struct {
	Name         string
	EventPattern document
	Targets      []struct{ Arn string }
}

func (r *resource) rule(p ruleProperties) (*physical, error) {
	name := r.name(p.Name)
	if len(name) > 64 {
		return nil, errors.New("the name of a rule has at most 64 characters")
	}
	var rule sqs.Rule
	if err := json.Unmarshal([]byte(p.EventPattern), &rule.Pattern); err != nil {
		return nil, fmt.Errorf("the simulator takes an event pattern of exact values: %w", err)
	}
	rule.QueueARNs = lo.Map(p.Targets, func(target struct{ Arn string }, _ int) string { return target.Arn })
	r.stack.sqs.PutRule(name, rule)
	return &physical{
		id: name, attributes: map[string]string{"Arn": r.stack.sqs.RuleARN(name)}, detach: func() { r.stack.sqs.DeleteRule(name) },
	}, nil
}
