// Package loadbalancer plays a load balancer controller: each port of a Service of type LoadBalancer gets an instance
// target group that follows the nodes.
package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"maps"
	"net/http"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/credentials"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/sandbox/internal/work"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
)

// The AWS Load Balancer Controller's annotations that are honoured.
const (
	annotationAttributes = "service.beta.kubernetes.io/aws-load-balancer-target-group-attributes"
	annotationNodeLabels = "service.beta.kubernetes.io/aws-load-balancer-target-node-labels"
	annotationTargetType = "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type"
)

// accessKey tells this controller's calls from the others in the simulator's record.
const accessKey = "load-balancer-controller"

// Cloud is the part of the simulator that the controller needs.
type Cloud interface {
	http.RoundTripper
	VPC() string
	Region() string
}

// Controller keeps the target groups of Services.
type Controller struct {
	elb      *elb.Client
	vpc      string
	nodes    corelisters.NodeLister
	services corelisters.ServiceLister
	queue    *work.Queue
	// groups is by Service and then by the group's name. Only the one worker uses it.
	groups map[string]map[string]*group
}

// group is what has been told to AWS about a target group.
type group struct {
	arn, attributes string
	instances       sets.Set[string]
}

// New registers a controller with the informers, which the caller then starts.
func New(cloud Cloud, factory informers.SharedInformerFactory) (*Controller, error) {
	core := factory.Core().V1()
	c := &Controller{
		elb: elb.New(elb.Options{
			Region: cloud.Region(), HTTPClient: &http.Client{Transport: cloud}, RetryMaxAttempts: 1,
			BaseEndpoint: new("http://127.0.0.1:1"), // never dialled, as the simulator is the transport
			Credentials:  credentials.NewStaticCredentialsProvider(accessKey, accessKey, ""),
		}),
		vpc: cloud.VPC(), nodes: core.Nodes().Lister(), services: core.Services().Lister(), groups: map[string]map[string]*group{},
	}
	c.queue = work.NewQueue(c.sync)
	return c, errors.Join(
		work.OnChange(core.Services().Informer(), c.queue.AddObject),
		work.OnChange(core.Nodes().Informer(), func(*corev1.Node) {
			services, _ := c.services.List(labels.Everything()) // a cache cannot fail
			for _, service := range services {
				c.queue.AddObject(service)
			}
		}),
	)
}

// Run works until the context ends.
func (c *Controller) Run(ctx context.Context, log *slog.Logger) { c.queue.Run(ctx, 1, log) }

func (c *Controller) sync(ctx context.Context, key string) error {
	namespace, name, _ := strings.Cut(key, "/")
	service, err := c.services.Services(namespace).Get(name)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	wanted := wantedGroups(service)
	if c.groups[key] == nil {
		c.groups[key] = map[string]*group{}
	}
	groups := c.groups[key]
	for name, g := range lo.OmitByKeys(groups, lo.Keys(wanted)) {
		if _, err := c.elb.DeleteTargetGroup(ctx, &elb.DeleteTargetGroupInput{TargetGroupArn: &g.arn}); err != nil {
			return err
		}
		delete(groups, name)
	}
	var failures []error
	for name, port := range wanted {
		if groups[name] == nil {
			created, err := c.elb.CreateTargetGroup(ctx, &elb.CreateTargetGroupInput{
				Name: &name, VpcId: &c.vpc, Port: &port.NodePort, Protocol: types.ProtocolEnum(port.Protocol),
			})
			if err != nil {
				return err
			}
			groups[name] = &group{arn: *created.TargetGroups[0].TargetGroupArn, instances: sets.New[string]()}
		}
		g := groups[name]
		failures = append(failures,
			c.setAttributes(ctx, g, service.Annotations[annotationAttributes]),
			c.followNodes(ctx, g, service.Annotations[annotationNodeLabels]))
	}
	maps.DeleteFunc(c.groups, func(_ string, groups map[string]*group) bool { return len(groups) == 0 })
	return errors.Join(failures...)
}

// wantedGroups returns the Service's ports by the name of their group. Pods have no addresses, so IP targets get none.
func wantedGroups(service *corev1.Service) map[string]corev1.ServicePort {
	if service == nil || service.Spec.Type != corev1.ServiceTypeLoadBalancer || service.Annotations[annotationTargetType] == "ip" {
		return nil
	}
	wanted := map[string]corev1.ServicePort{}
	for _, port := range service.Spec.Ports {
		if port.NodePort != 0 {
			unique := crc32.ChecksumIEEE(fmt.Append(nil, service.UID, port.Protocol, port.NodePort))
			wanted[fmt.Sprintf("k8s-%.8s-%.10s-%08x", service.Namespace, service.Name, unique)] = port
		}
	}
	return wanted
}

// setAttributes takes pairs such as a=1,b=2.
func (c *Controller) setAttributes(ctx context.Context, g *group, pairs string) error {
	if pairs == g.attributes || pairs == "" {
		return nil
	}
	input := &elb.ModifyTargetGroupAttributesInput{TargetGroupArn: &g.arn}
	for pair := range strings.SplitSeq(pairs, ",") {
		key, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		input.Attributes = append(input.Attributes, types.TargetGroupAttribute{Key: &key, Value: &value})
	}
	if _, err := c.elb.ModifyTargetGroupAttributes(ctx, input); err != nil {
		return err
	}
	g.attributes = pairs
	return nil
}

// followNodes registers a node once it is Ready, and deregisters it when it is excluded or deleted.
func (c *Controller) followNodes(ctx context.Context, g *group, nodeLabels string) error {
	selector, err := labels.Parse(nodeLabels)
	if err != nil {
		return fmt.Errorf("%s: %w", annotationNodeLabels, err)
	}
	nodes, _ := c.nodes.List(selector) // a cache cannot fail
	wanted := sets.New[string]()
	for _, node := range nodes {
		id := path.Base(node.Spec.ProviderID)
		_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
		if strings.HasPrefix(id, "i-") && !excluded && (kubelet.Ready(node) || g.instances.Has(id)) {
			wanted.Insert(id)
		}
	}
	if leaving := sets.List(g.instances.Difference(wanted)); len(leaving) > 0 {
		input := &elb.DeregisterTargetsInput{TargetGroupArn: &g.arn, Targets: targets(leaving...)}
		if _, err := c.elb.DeregisterTargets(ctx, input); err != nil {
			return err
		}
		g.instances.Delete(leaving...)
	}
	// One at a time, since an instance that has just ended would fail a call for all of them.
	var failures []error
	for id := range wanted.Difference(g.instances) {
		_, err := c.elb.RegisterTargets(ctx, &elb.RegisterTargetsInput{TargetGroupArn: &g.arn, Targets: targets(id)})
		if err == nil {
			g.instances.Insert(id)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func targets(instanceIDs ...string) []types.TargetDescription {
	return lo.Map(instanceIDs, func(id string, _ int) types.TargetDescription { return types.TargetDescription{Id: &id} })
}
