package source

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/autoscaling"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/karpenter"
	"github.com/fleetwright/fleetwright/pkg/manifest"
	"github.com/fleetwright/fleetwright/pkg/settings"
)

// settingsName is the name of the controller's ConfigMap, unless it was given another.
const settingsName = "fleetwright-settings"

// connection is a read-only client of a live cluster.
type connection struct {
	config *rest.Config
	client client.Client
}

// Config returns the configuration of clients of the live cluster.
func (f *Flags) Config() (*rest.Config, error) {
	config, err := f.kubeconfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		message := "no cluster is configured: set KUBECONFIG or --kubeconfig"
		if f.cmd.Flags().Lookup("filename") != nil {
			message += ", or read files with -f"
		}
		return nil, errors.New(message)
	} else if err != nil {
		return nil, err
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	return config, nil
}

// NewScheme returns the kinds that the commands read from a cluster.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	kinds := runtime.SchemeBuilder{clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, v1alpha1.AddToScheme, autoscaling.AddToScheme}
	lo.Must0(kinds.AddToScheme(scheme))
	return scheme
}

func (f *Flags) connect() (*connection, error) {
	config, err := f.Config()
	if err != nil {
		return nil, err
	}
	reader, err := client.New(config, client.Options{Scheme: NewScheme()})
	return &connection{config, reader}, err
}

// kinds returns what to list. Autoscalers matter only when files change workloads.
func (f *Flags) kinds() []runtime.Object {
	kinds := state.Kinds()
	if len(f.files) > 0 {
		kinds = append(kinds, &autoscalingv2.HorizontalPodAutoscaler{})
	}
	return kinds
}

// read adds the cluster's objects to the set, and returns the kinds that it could list.
func (c *connection) read(ctx context.Context, in *Input, kinds []runtime.Object) (listed []runtime.Object, err error) {
	for _, example := range kinds {
		_, isTemplate := example.(*corev1.PodTemplate)
		if isTemplate && !in.HasFiles && !slices.ContainsFunc(listed, state.NamesPodTemplates) {
			continue
		}
		// The scheme has every one of these kinds, and its list.
		kind := lo.Must(c.client.GroupVersionKindFor(example))
		list := lo.Must(c.client.Scheme().New(kind.GroupVersion().WithKind(kind.Kind + "List")))
		if err := c.each(ctx, list.(client.ObjectList), in.AddLive); err == nil {
			listed = append(listed, example)
		} else if err := in.tolerateListError(kind.Kind, err); err != nil {
			return nil, err
		}
	}
	return listed, nil
}

// tolerateListError ignores a failure to list a kind that the cluster lacks, or one that is forbidden and not essential.
func (in *Input) tolerateListError(kind string, err error) error {
	switch {
	case err == nil || meta.IsNoMatchError(err):
	case apierrors.IsForbidden(err) && kind != "Pod" && kind != "Node":
		in.Notes = append(in.Notes, fmt.Sprintf("You may not list %s objects, so there are taken to be none.", kind))
	default:
		return fmt.Errorf("listing %s objects: %w", kind, err)
	}
	return nil
}

// each lists in pages, and trims each object, so that a large cluster is never in memory whole.
func (c *connection) each(ctx context.Context, empty client.ObjectList, visit func(manifest.Object), options ...client.ListOption) error {
	for next := ""; ; {
		page := empty.DeepCopyObject().(client.ObjectList)
		paged := slices.Concat(options, []client.ListOption{client.Limit(2000), client.Continue(next)})
		if err := c.client.List(ctx, page, paged...); err != nil {
			return err
		}
		err := meta.EachListItem(page, func(item runtime.Object) error {
			trimmed, err := state.Trim(item)
			visit(trimmed.(manifest.Object))
			return err
		})
		next = page.GetContinue()
		if err != nil || next == "" {
			return err
		}
	}
}

// readKarpenter adds Karpenter's pools, classes and overlays, in whichever version the cluster prefers.
func (c *connection) readKarpenter(ctx context.Context, in *Input) error {
	for _, kind := range karpenter.Kinds() {
		mapping, err := c.client.RESTMapper().RESTMapping(kind)
		if err == nil {
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(mapping.GroupVersionKind)
			err = c.each(ctx, list, in.AddLive)
		}
		if err := in.tolerateListError(kind.String(), err); err != nil {
			return err
		}
	}
	return nil
}

// policy returns what the controller's ConfigMap says, for those who may read it.
func (c *connection) policy(ctx context.Context) cluster.Policy {
	var found corev1.ConfigMapList
	current := settings.Default()
	if err := c.client.List(ctx, &found, client.MatchingFields{"metadata.name": settingsName}); err == nil && len(found.Items) == 1 {
		current, _ = current.With(&found.Items[0]) // The controller too leaves out what is invalid.
	}
	return current.Policy
}

// LastRefusals returns the message of each pod's latest NotProvisioned event. An empty namespace means all.
func (in *Input) LastRefusals(ctx context.Context, namespace string) map[types.UID]string {
	var events corev1.EventList
	refused := client.MatchingFields{"reason": "NotProvisioned"}
	if !in.Online || in.connection.client.List(ctx, &events, client.InNamespace(namespace), refused) != nil {
		return nil
	}
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return lo.Associate(events.Items, func(event corev1.Event) (types.UID, string) { return event.InvolvedObject.UID, event.Message })
}
