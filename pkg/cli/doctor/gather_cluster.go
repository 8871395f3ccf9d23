package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/crds"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	clisource "github.com/fleetwright/fleetwright/pkg/cli/internal/source"
	"github.com/fleetwright/fleetwright/pkg/internal/version"
)

const (
	// clusterTimeout bounds all reading of the cluster.
	clusterTimeout = 2 * time.Minute
	// resolveTimeout is how long the controller gets to resolve a Provisioner that has just been applied.
	resolveTimeout = 15 * time.Second
	pollInterval   = 500 * time.Millisecond
)

// kubernetes is a cluster that has answered.
type kubernetes struct {
	client        client.WithWatch
	host, version string
}

func (o *options) connect() (*kubernetes, error) {
	config, err := o.cluster.Config()
	if err != nil {
		return nil, err
	}
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	info, err := server.ServerVersion()
	if err != nil {
		return nil, fmt.Errorf("reaching the cluster: %w", err)
	}
	c, err := client.NewWithWatch(config, client.Options{Scheme: clisource.NewScheme()})
	return &kubernetes{c, config.Host, info.GitVersion}, err
}

// gather reads the cluster's facts. A provisioner that is not empty is the only source to read.
func (k *kubernetes) gather(ctx context.Context, namespace, provisioner string) *facts {
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	f := &facts{
		host: k.host, kubernetesVersion: k.version, commandVersion: version.String(), wantedDefinitions: lo.Must(crds.All()),
		controller: factOf(k.findController(ctx, namespace)), others: factOf(k.findOtherAutoscalers(ctx)),
		mapRoles: factOf(k.readKey(ctx, metav1.NamespaceSystem, "aws-auth", "mapRoles")),
	}
	c := f.controller.value
	if c != nil && c.deployment != nil {
		f.controllerNodes = factOf(k.nodesOf(ctx, c.deployment))
	}
	f.definitions = factOf(k.definitions(ctx, f.wantedDefinitions))
	f.provisioners = factOf(k.provisioners(ctx, provisioner, c != nil && c.isActive()))
	if provisioner == "" {
		f.pools = factOf(k.pools(ctx))
		var commitments v1alpha1.CommitmentList
		f.commitments.err = k.list(ctx, "Commitments", &commitments)
		f.commitments.value = commitments.Items
	}
	var daemonSets appsv1.DaemonSetList
	f.daemonSets.err = k.list(ctx, "DaemonSets", &daemonSets)
	f.daemonSets.value = daemonSets.Items
	f.sources = factOf(sourcesOf(f.provisioners.value, f.pools.value))
	f.sources.err = cmp.Or(f.provisioners.err, f.pools.err, f.sources.err)
	if f.launchesWindows() {
		f.vpcCNI = factOf(k.readConfigMap(ctx, metav1.NamespaceSystem, vpcCNIConfig))
	}
	return f
}

// list finds nothing of a kind that the cluster lacks.
func (k *kubernetes) list(ctx context.Context, what string, into client.ObjectList, options ...client.ListOption) error {
	if err := k.client.List(ctx, into, options...); !meta.IsNoMatchError(err) {
		return describing("listing "+what, err)
	}
	return nil
}

// readKey returns "" if the ConfigMap does not exist.
func (k *kubernetes) readKey(ctx context.Context, namespace, name, key string) (string, error) {
	data, err := k.readConfigMap(ctx, namespace, name)
	return data[key], err
}

func (k *kubernetes) readConfigMap(ctx context.Context, namespace, name string) (map[string]string, error) {
	var configMap corev1.ConfigMap
	err := k.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &configMap)
	return configMap.Data, describing("reading the ConfigMap "+name, client.IgnoreNotFound(err))
}

func (k *kubernetes) definitions(
	ctx context.Context, wanted []*apiextensionsv1.CustomResourceDefinition,
) (map[string]*apiextensionsv1.CustomResourceDefinition, error) {
	found := map[string]*apiextensionsv1.CustomResourceDefinition{}
	for _, definition := range wanted {
		installed := &apiextensionsv1.CustomResourceDefinition{}
		if err := k.client.Get(ctx, client.ObjectKeyFromObject(definition), installed); err == nil {
			found[definition.Name] = installed
		} else if !apierrors.IsNotFound(err) {
			return nil, describing("reading the CRDs", err)
		}
	}
	return found, nil
}

func (k *kubernetes) provisioners(ctx context.Context, only string, awaitResolved bool) (found []v1alpha1.Provisioner, err error) {
	// The check of each Provisioner reports one that is still unresolved.
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, resolveTimeout, true, func(context.Context) (bool, error) {
		var list v1alpha1.ProvisionerList
		err = k.list(ctx, "Provisioners", &list)
		found = slices.DeleteFunc(list.Items, func(p v1alpha1.Provisioner) bool { return only != "" && p.Name != only })
		return !awaitResolved || lo.EveryBy(found, func(p v1alpha1.Provisioner) bool { return sourceOfProvisioner(&p).isResolved() }), nil
	})
	return found, err
}

func (k *kubernetes) pools(ctx context.Context) ([]v1alpha1.Pool, error) {
	var groups v1alpha1.MachinePoolList
	var nodeGroups v1alpha1.ManagedMachinePoolList
	err := cmp.Or(k.list(ctx, "MachinePools", &groups), k.list(ctx, "ManagedMachinePools", &nodeGroups))
	var pools []v1alpha1.Pool
	for i := range groups.Items {
		pools = append(pools, &groups.Items[i])
	}
	for i := range nodeGroups.Items {
		pools = append(pools, &nodeGroups.Items[i])
	}
	return pools, err
}

func (k *kubernetes) nodesOf(ctx context.Context, deployment *appsv1.Deployment) ([]corev1.Node, error) {
	selector, err := metav1.LabelSelectorAsSelector(deployment.Spec.Selector)
	if err != nil {
		return nil, err
	}
	var pods corev1.PodList
	err = k.list(ctx, "the controller's pods", &pods, &client.ListOptions{Namespace: deployment.Namespace, LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	var nodes []corev1.Node
	for _, name := range lo.UniqMap(pods.Items, func(pod corev1.Pod, _ int) string { return pod.Spec.NodeName }) {
		if name == "" {
			continue
		}
		var node corev1.Node
		if err := k.client.Get(ctx, client.ObjectKey{Name: name}, &node); err == nil {
			nodes = append(nodes, node)
		} else if !apierrors.IsNotFound(err) {
			return nil, describing("reading the controller's nodes", err)
		}
	}
	return nodes, nil
}
