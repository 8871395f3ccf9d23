package cfn

// Queue is an AWS::SQS::Queue.
type Queue struct {
	QueueName              Text
	MessageRetentionPeriod int
	SqsManagedSseEnabled   bool
}

// QueuePolicy is an AWS::SQS::QueuePolicy.
type QueuePolicy struct {
	Queues         []Text
	PolicyDocument Policy
}

// Rule is an AWS::Events::Rule.
type Rule struct {
	EventPattern EventPattern
	Targets      []Target
}

// EventPattern matches an event whose every listed field has one of the listed values.
type EventPattern struct {
	Source     []string            `json:"source"`
	DetailType []string            `json:"detail-type"`
	Detail     map[string][]string `json:"detail,omitempty"`
}

// Target is where a Rule sends events.
type Target struct {
	ID  string `json:"Id"`
	Arn Text
}

func (Queue) resourceType() string       { return "AWS::SQS::Queue" }
func (QueuePolicy) resourceType() string { return "AWS::SQS::QueuePolicy" }
func (Rule) resourceType() string        { return "AWS::Events::Rule" }
