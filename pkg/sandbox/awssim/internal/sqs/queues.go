// Package sqs simulates standard SQS queues, and the EventBridge rules that feed them.
package sqs

import (
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// Service holds the account's queues and rules.
type Service struct {
	world  *core.World
	queues map[string]*queue
	rules  map[string]Rule
}

type queue struct {
	name       string
	attributes map[string]string
	tags       core.Tags
	messages   []*message
}

// New returns a service with no queue.
func New(world *core.World) *Service {
	return &Service{world: world, queues: map[string]*queue{}, rules: map[string]Rule{}}
}

// API returns the service's actions.
func (s *Service) API() *core.API {
	return &core.API{Name: "sqs", Protocol: wire.JSON10, Actions: map[string]core.Handler{
		"GetQueueUrl":        core.ScopedOp(s.getQueueURL),
		"GetQueueAttributes": core.ScopedOp(s.getQueueAttributes),
		"ListQueues":         core.Op(s.listQueues),
		"SendMessage":        core.ScopedOp(s.sendMessage),
		"ReceiveMessage":     core.ScopedOp(s.receiveMessage),
		"DeleteMessageBatch": core.ScopedOp(s.deleteMessageBatch),
	}}
}

// ARN is that of the queue with this name.
func (s *Service) ARN(name string) string { return s.world.Region.ARN("sqs", name) }

// URL is that of the queue with this name, on the host where the caller reached the simulator.
func URL(host, name string) string { return "http://" + host + "/" + core.Account + "/" + name }

var queueName = regexp.MustCompile(`^[\w-]{1,80}$`)

// Create makes a queue.
func (s *Service) Create(name string, attributes map[string]string, tags core.Tags) error {
	if !queueName.MatchString(name) {
		return wire.JSON10.Invalid("Can only include alphanumeric characters, hyphens, or underscores. 1 to 80 in length")
	}
	if s.queues[name] != nil {
		return wire.Errorf("QueueNameExists", "A queue named %s already exists", name)
	}
	defaults := map[string]string{"QueueArn": s.ARN(name), "MessageRetentionPeriod": "345600"}
	s.queues[name] = &queue{name: name, attributes: lo.Assign(defaults, attributes), tags: tags}
	return nil
}

// SetAttributes changes some attributes of a queue, if it exists.
func (s *Service) SetAttributes(name string, attributes map[string]string) {
	if q := s.queues[name]; q != nil {
		q.attributes = lo.Assign(q.attributes, attributes)
	}
}

// Delete removes a queue, if it exists.
func (s *Service) Delete(name string) { delete(s.queues, name) }

// open finds a queue by its URL, for a caller who may act on it.
func (s *Service) open(c *core.Call, url string) (*queue, error) { return s.named(c, path.Base(url)) }

func (s *Service) named(c *core.Call, name string) (*queue, error) {
	q := s.queues[name]
	if q == nil {
		return nil, &wire.Error{
			Status: http.StatusBadRequest, Code: "QueueDoesNotExist", QueryCode: "AWS.SimpleQueueService.NonExistentQueue",
			Message: "The specified queue does not exist.",
		}
	}
	return q, c.Authorize(core.Access{Action: strings.TrimSuffix(c.Name(), "Batch"), Resource: s.ARN(q.name), ResourceTags: q.tags})
}

type queueURL struct {
	QueueURL string `json:"QueueUrl"`
}

func (s *Service) getQueueURL(c *core.Call, in struct{ QueueName string }) (queueURL, error) {
	_, err := s.named(c, in.QueueName)
	return queueURL{URL(c.Host, in.QueueName)}, err
}

func (s *Service) listQueues(c *core.Call, in struct{ QueueNamePrefix string }) (out struct{ QueueUrls []string }, _ error) {
	for _, q := range core.Sorted(s.queues) {
		if strings.HasPrefix(q.name, in.QueueNamePrefix) {
			out.QueueUrls = append(out.QueueUrls, URL(c.Host, q.name))
		}
	}
	return out, nil
}

type attributesInput struct {
	QueueURL       string
	AttributeNames []string
}

func (s *Service) getQueueAttributes(c *core.Call, in attributesInput) (out struct{ Attributes map[string]string }, _ error) {
	q, err := s.open(c, in.QueueURL)
	if err != nil {
		return out, err
	}
	q.expire(s.world.Now)
	hidden := lo.CountBy(q.messages, func(m *message) bool { return m.visibleAt.After(s.world.Now) })
	out.Attributes = lo.Assign(q.attributes, map[string]string{
		"ApproximateNumberOfMessages":           strconv.Itoa(len(q.messages) - hidden),
		"ApproximateNumberOfMessagesNotVisible": strconv.Itoa(hidden),
	})
	if !slices.Contains(in.AttributeNames, "All") {
		out.Attributes = lo.PickByKeys(out.Attributes, in.AttributeNames)
	}
	return out, nil
}
