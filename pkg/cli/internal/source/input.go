package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/output"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/manifest"
)

// Input is decoded objects, with all else that a Snapshot of them needs.
type Input struct {
	// Online is true for a live cluster with no files applied, where the controller's recorded status can be trusted.
	Online bool
	// Notes state what was assumed.
	Notes []string

	set       *manifest.Set
	expansion *manifest.Expansion
	catalog   *catalog.Catalog
	policy    cluster.Policy
	priceNote string
	spotNote  string

	connection *connection
	hasFiles   bool
	// controllers are the cluster's workloads that are not in the set.
	controllers []manifest.Object
	listed      []runtime.Object
	accessNotes []string
}

func (in *Input) note(format string, args ...any) {
	in.Notes = append(slices.Clip(in.Notes), fmt.Sprintf(format, args...))
}

// Load reads what the flags name, and prints the warnings about it.
func (f *Flags) Load(ctx context.Context) (*Input, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	in := &Input{set: manifest.NewSet(f.Namespace()), policy: cluster.DefaultPolicy(), hasFiles: len(f.files) > 0}
	if f.live() {
		if err := f.readCluster(ctx, in); err != nil {
			return nil, err
		}
	}
	if err := in.set.Read(f.cmd.InOrStdin(), f.files...); err != nil {
		return nil, err
	}
	output.Warn(f.cmd, in.set.Warnings()...)
	if !f.live() && in.set.Len() == 0 {
		return nil, errors.New("the input has no workload, pod, node or Provisioner")
	}
	if err := f.overridePolicy(&in.policy); err != nil {
		return nil, err
	}
	return in, f.fillDefaults(in)
}

func (f *Flags) readCluster(ctx context.Context, in *Input) (err error) {
	if in.connection, err = f.connect(); err != nil {
		return err
	}
	if output.IsTerminal(f.cmd.ErrOrStderr()) {
		f.cmd.PrintErrf("Reading %s ...\n", in.connection.config.Host)
	}
	if in.listed, err = in.connection.read(ctx, in, f.kinds()); err != nil {
		return err
	}
	in.policy = in.connection.policy(ctx)
	in.accessNotes = in.Notes
	if f.online() {
		return nil
	}
	return in.connection.readKarpenter(ctx, in)
}

func (f *Flags) online() bool { return f.fallback == Cluster && len(f.files) == 0 }

// fillDefaults adds the catalog and whatever the objects lack, and expands the workloads into pods.
func (f *Flags) fillDefaults(in *Input) (err error) {
	in.Online = f.online()
	if err := in.loadCatalog(f.catalog); err != nil {
		return err
	}
	if !in.Online {
		in.assumeDaemonSets()
		in.assumeLabels()
		warnings, err := in.assumeProvisioners()
		output.Warn(f.cmd, warnings...)
		if err != nil {
			return err
		}
	}
	in.notePodsWithoutNodes()
	in.expansion, err = in.set.Expand()
	return err
}

// notePodsWithoutNodes notes the pods that a Snapshot leaves out because the input lacks their nodes.
func (in *Input) notePodsWithoutNodes() {
	nodes := lo.KeyBy(slices.Collect(manifest.All[*corev1.Node](in.set)), (*corev1.Node).GetName)
	var missing []string
	for pod := range manifest.All[*corev1.Pod](in.set) {
		if pod.Spec.NodeName != "" && nodes[pod.Spec.NodeName] == nil && !manifest.Finished(pod) {
			missing = append(missing, pod.Spec.NodeName)
		}
	}
	if len(missing) > 0 && !in.Online {
		in.note("The input lacks the nodes of %s, which count for nothing: %s.",
			output.Count(len(missing), "pod"), output.Some(lo.Uniq(missing), 3))
	}
}

// Snapshot groups the objects into what decisions are made from.
func (in *Input) Snapshot() *cluster.Snapshot {
	cache := in.newState()
	for _, object := range slices.Concat(in.controllers, in.expansion.Controllers, in.expansion.Objects) {
		cache.Update(object)
	}
	for _, r := range in.expansion.Replicas {
		cache.AddReplicas(r.Namespace, r.Name, r.Template, cluster.Owner{Kind: r.OwnerKind, Name: r.OwnerName}, r.Count)
	}
	return cache.Snapshot(time.Now(), in.policy)
}

func (in *Input) newState() *state.Cache {
	cache := state.NewCache(state.Options{Offline: !in.Online})
	cache.SetCatalog(in.catalog)
	return cache
}

// NodeSource builds the NodeSource of a Provisioner or pool, as if it were the cluster's only object.
func (in *Input) NodeSource(object manifest.Object) *cluster.NodeSource {
	cache := in.newState()
	cache.Update(object)
	return cache.Snapshot(time.Now(), in.policy).NodeSources[0]
}

// Pod returns a pod as it was read, or nil. Snapshots leave out some, such as finished ones.
func (in *Input) Pod(namespace, name string) *corev1.Pod {
	pod, _ := lo.Find(slices.Collect(manifest.All[*corev1.Pod](in.set)), func(pod *corev1.Pod) bool {
		return pod.Namespace == namespace && pod.Name == name
	})
	return pod
}

// PriceNotes says where prices come from. The part on spot is left out unless one of the prices is for spot.
func (in *Input) PriceNotes(hasSpot bool) []string {
	notes := []string{in.priceNote}
	if hasSpot && in.spotNote != "" {
		notes = append(notes, in.spotNote)
	}
	return slices.Concat(notes, in.Notes)
}
