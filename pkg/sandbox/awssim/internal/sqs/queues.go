// Package sqs simulates standard SQS queues, and the EventBridge rules that feed them.
package sqs

import (
	"net/http"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/iam"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// Service holds the account's queues and rules.
type Service struct {
	world  *core.World
	queues map[string]*queue
	rules  map[string]Rule
}

type queue struct {
	name      string
	retention time.Duration
	// policy admits nobody until it is set.
	policy   iam.Policy
	messages []*message
}

// New returns a service with no queue.
func New(world *core.World) *Service {
	return &Service{world: world, queues: map[string]*queue{}, rules: map[string]Rule{}}
}

// API returns the service's actions.
func (s *Service) API() *core.API {
	return &core.API{Name: "sqs", Protocol: wire.JSON10, Actions: map[string]core.Handler{
		"GetQueueUrl":        core.ScopedOp(s.getQueueURL),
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
func (s *Service) Create(name string, retention time.Duration) error {
	if !queueName.MatchString(name) {
		return wire.JSON10.Invalid("Can only include alphanumeric characters, hyphens, or underscores. 1 to 80 in length")
	}
	if s.queues[name] != nil {
		return wire.Errorf("QueueNameExists", "A queue named %s already exists", name)
	}
	s.queues[name] = &queue{name: name, retention: retention}
	return nil
}

// SetRetention changes how long a queue keeps its messages, if it exists.
func (s *Service) SetRetention(name string, retention time.Duration) {
	if q := s.queues[name]; q != nil {
		q.retention = retention
	}
}

// SetPolicy replaces a queue's policy, if the queue exists.
func (s *Service) SetPolicy(name string, policy iam.Policy) {
	if q := s.queues[name]; q != nil {
		q.policy = policy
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
	return q, c.Authorize(core.Access{Action: strings.TrimSuffix(c.Name(), "Batch"), Resource: s.ARN(q.name)})
}

type queueURL struct {
	QueueURL string `json:"QueueUrl"`
}

func (s *Service) getQueueURL(c *core.Call, in struct{ QueueName string }) (queueURL, error) {
	_, err := s.named(c, in.QueueName)
	return queueURL{URL(c.Host, in.QueueName)}, err
}
