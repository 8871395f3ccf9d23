package stacks

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/cli/internal/cfn"
	"github.com/fleetwright/fleetwright/pkg/internal/names"
)

func (b Bootstrap) addQueue(t *cfn.Template) {
	// A notice is of no use once its instance has gone.
	t.Add(queue, cfn.Queue{QueueName: cfn.Text(names.Queue(b.ClusterName)), MessageRetentionPeriod: 300, SqsManagedSseEnabled: true})
	itself := []cfn.Text{queue.Get("Arn")}
	var rules []cfn.Text
	for id, pattern := range map[cfn.ID]cfn.EventPattern{
		"InterruptionRule": {Source: []string{"aws.ec2"}, DetailType: []string{
			"EC2 Spot Instance Interruption Warning", "EC2 Instance Rebalance Recommendation",
			"EC2 Capacity Reservation Instance Interruption Warning",
		}},
		"InstanceStateRule": {
			Source: []string{"aws.ec2"}, DetailType: []string{"EC2 Instance State-change Notification"},
			Detail: map[string][]string{"state": {"stopping", "stopped", "shutting-down", "terminated"}},
		},
		"MaintenanceRule": {
			Source: []string{"aws.health"}, DetailType: []string{"AWS Health Event"},
			Detail: map[string][]string{"service": {"EC2"}, "eventTypeCategory": {"scheduledChange"}},
		},
	} {
		rules = append(rules, t.Add(id, cfn.Rule{EventPattern: pattern, Targets: []cfn.Target{{ID: "queue", Arn: itself[0]}}}).Get("Arn"))
	}
	slices.Sort(rules)
	t.Add("InterruptionQueuePolicy", cfn.QueuePolicy{Queues: []cfn.Text{queue.Ref()}, PolicyDocument: cfn.PolicyOf(
		cfn.Statement{
			Sid: "OnlyTheseRules", Effect: cfn.Allow, Principal: cfn.Principal{Service: []cfn.Text{"events.amazonaws.com"}},
			Action: []string{"sqs:SendMessage"}, Resource: itself, Condition: cfn.Condition{ArnLike: cfn.Keys{"aws:SourceArn": rules}},
		},
		cfn.Statement{
			Sid: "OnlyTLS", Effect: cfn.Deny, Principal: cfn.Principal{AWS: "*"},
			Action: []string{"sqs:*"}, Resource: itself, Condition: cfn.Condition{Bool: cfn.Keys{"aws:SecureTransport": {"false"}}},
		},
	)})
}
