// Package fargate plays EKS's part in running pods on Fargate: the webhook that claims them, and a node for each.
package fargate

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/sandbox/internal/webhook"
	"github.com/fleetwright/fleetwright/pkg/sandbox/internal/work"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
)

const (
	schedulerName = "fargate-scheduler"
	profileLabel  = "eks.amazonaws.com/fargate-profile"
	computeType   = "eks.amazonaws.com/compute-type"

	// syncInterval is how often each pod is looked at, which is also its node's heartbeat.
	syncInterval = 4 * time.Second
)

// Profiles is the part of the simulator that knows the active Fargate profiles.
type Profiles interface {
	FargateProfileFor(namespace string, labels map[string]string) (string, bool)
	FargateProfiles() []string
}

type fargate struct {
	profiles Profiles
	log      *slog.Logger
	client   kubernetes.Interface
	pods     corelisters.PodLister
	queue    *work.Queue
}

// Run works until the context ends. It costs the cluster nothing until the first profile is active.
func Run(ctx context.Context, clientset kubernetes.Interface, profiles Profiles, log *slog.Logger) {
	f := &fargate{profiles: profiles, log: log, client: clientset}
	f.queue = work.NewQueue(f.sync)
	factory := informers.NewSharedInformerFactoryWithOptions(clientset, 0,
		informers.WithTweakListOptions(func(list *metav1.ListOptions) { list.FieldSelector = "spec.schedulerName=" + schedulerName }))
	pods := factory.Core().V1().Pods()
	f.pods = pods.Lister()
	if err := work.OnChange(pods.Informer(), f.queue.AddObject); err != nil {
		f.log.Error("Fargate cannot start", "error", err)
		return
	}
	if wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, f.begin) == nil {
		factory.Start(ctx.Done())
	}
	f.queue.Run(ctx, 2, f.log)
}

func (f *fargate) begin(ctx context.Context) (bool, error) {
	if len(f.profiles.FargateProfiles()) == 0 {
		return false, nil
	}
	err := webhook.Webhook{Name: "fargate", Mutate: f.admit}.Serve(ctx, f.client)
	if err != nil {
		f.log.Warn("trying again to serve Fargate's webhook", "error", err)
	}
	return err == nil, nil
}

// admit hands a pod that a profile selects to Fargate's scheduler.
func (f *fargate) admit(pod *corev1.Pod) map[string]any {
	profile, selected := f.profiles.FargateProfileFor(pod.Namespace, pod.Labels)
	if !selected {
		return nil
	}
	return map[string]any{
		"/spec/schedulerName": schedulerName,
		"/metadata/labels":    labels.Merge(pod.Labels, labels.Set{profileLabel: profile}),
	}
}

func (f *fargate) sync(ctx context.Context, key string) error {
	namespace, name, _ := strings.Cut(key, "/")
	nodeName, pods := fmt.Sprintf("fargate-%.6x", sha256.Sum256([]byte(key))), f.client.CoreV1().Pods(namespace)
	pod, err := f.pods.Pods(namespace).Get(name)
	if err != nil || kubelet.Finished(pod) && pod.DeletionTimestamp == nil {
		return client.IgnoreNotFound(f.client.CoreV1().Nodes().Delete(ctx, nodeName, metav1.DeleteOptions{}))
	}
	f.queue.AddAfter(key, syncInterval)
	active := slices.Contains(f.profiles.FargateProfiles(), pod.Labels[profileLabel])
	switch {
	case pod.Spec.NodeName == "" && !active:
		return nil
	case pod.DeletionTimestamp != nil || !active:
		return pods.Delete(ctx, name, *metav1.NewDeleteOptions(0))
	}
	// A Node takes an update with no resource version, so this is a heartbeat.
	node := nodeFor(nodeName, pod)
	if _, err = f.client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{}); apierrors.IsNotFound(err) {
		_, err = f.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	}
	if err != nil {
		return err
	}
	if pod.Spec.NodeName == "" {
		return pods.Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Target: corev1.ObjectReference{Name: nodeName},
		}, metav1.CreateOptions{})
	}
	todo := kubelet.PodTimes{}.SyncPods(node, []*corev1.Pod{pod}, func(*corev1.Pod) bool { return true }, time.Now())
	for _, changed := range slices.Concat(todo.Update, todo.Reject) {
		_, err = pods.UpdateStatus(ctx, changed, metav1.UpdateOptions{})
	}
	return err
}

func nodeFor(name string, pod *corev1.Pod) *corev1.Node {
	capacity := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	capacity[corev1.ResourcePods] = resource.MustParse("1")
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			computeType: "fargate", corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
		}},
		Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: computeType, Value: "fargate", Effect: corev1.TaintEffectNoSchedule}}},
		Status: corev1.NodeStatus{Capacity: capacity, Allocatable: capacity, Conditions: []corev1.NodeCondition{{
			Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now(),
			LastTransitionTime: pod.CreationTimestamp,
		}}},
	}
}
