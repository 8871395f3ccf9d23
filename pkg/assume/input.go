// Package assume turns objects from files, or from a cluster that Fleetwright does not run, into a Snapshot. It fills in what they
// usually lack, such as Provisioners (assume.go), DaemonSets (daemons.go), a region (region.go) and prices (prices.go), and
// notes each assumption. Start at Fill.
package assume

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/internal/words"
	"github.com/fleetwright/fleetwright/pkg/manifest"
)

// Input is decoded objects, with all else that a Snapshot of them needs.
type Input struct {
	// Online is true for a live cluster with no files applied, where the controller's recorded status can be trusted.
	Online bool
	// HasFiles is true when files may change the cluster's workloads.
	HasFiles bool
	Policy   cluster.Policy
	// Region is that of --region, and ServerRegion that in the API server's address. Either may be empty.
	Region, ServerRegion string
	// Notes state what was assumed.
	Notes []string
	// Unconverted holds the names of the nodes whose NodePool could not be converted.
	Unconverted map[string]bool
	// Prices and Skipped are set by Fill.
	Prices  Prices
	Skipped []manifest.Skipped

	set       *manifest.Set
	expansion *manifest.Expansion
	catalog   *catalog.Catalog
	priceNote string
	spotNote  string
	// dedicatedNotes and controllerNotes are on the prices of dedicated nodes, and on those that the controller uses.
	dedicatedNotes, controllerNotes []string
	hasRecordedPrices               bool
	// controllers are the cluster's workloads that are not in the set.
	controllers []manifest.Object
	// hasLive is true once a cluster's object has been added. drivers and lacksSlices are what is assumed of devices without one.
	hasLive, lacksSlices bool
	drivers              []string
}

// NewInput returns the Input of a set, which may still be added to.
func NewInput(set *manifest.Set, policy cluster.Policy) *Input {
	return &Input{set: set, Policy: policy}
}

// list returns the objects of one type that the input has now.
func list[T manifest.Object](in *Input) []T { return slices.Collect(manifest.All[T](in.set)) }

func (in *Input) note(format string, args ...any) {
	in.Notes = append(slices.Clip(in.Notes), fmt.Sprintf(format, args...))
}

// AddLive adds an object of a live cluster. A workload is not expanded into pods unless files may change it, since the
// cluster's controllers make its pods.
func (in *Input) AddLive(object manifest.Object) {
	in.hasLive = true
	switch object.(type) {
	case *appsv1.ReplicaSet:
		in.controllers = append(in.controllers, object)
	case *appsv1.Deployment, *appsv1.StatefulSet:
		if in.HasFiles {
			in.set.Add(object)
		} else {
			in.controllers = append(in.controllers, object)
		}
	default:
		in.set.Add(object)
	}
}

// Fill adds the catalog and whatever the objects lack, and expands the workloads into pods.
func (in *Input) Fill(catalogFile string) (warnings []string, err error) {
	if warnings, err = in.loadCatalog(catalogFile); err != nil {
		return nil, err
	}
	if !in.Online {
		in.assumeDaemonSets()
		in.assumeEKSDaemons()
		in.assumeLabels()
		in.assumeDevices()
		more, err := in.assumeProvisioners()
		warnings = append(warnings, more...)
		if err != nil {
			return warnings, err
		}
	}
	in.noteDedicatedPrices()
	in.notePodsWithoutNodes()
	if in.expansion, err = in.set.Expand(); err != nil {
		return warnings, err
	}
	if in.Skipped = in.expansion.Skipped; len(in.Skipped) > 0 {
		warnings = append(warnings, fmt.Sprintf("%s could make pods that are not counted: %s", words.Count(len(in.Skipped), "object"),
			words.Some(lo.Map(in.Skipped, func(skipped manifest.Skipped, _ int) string { return skipped.String() }), 5)))
	}
	return warnings, nil
}

// notePodsWithoutNodes notes the pods that a Snapshot leaves out because the input lacks their nodes.
func (in *Input) notePodsWithoutNodes() {
	nodes := lo.KeyBy(list[*corev1.Node](in), (*corev1.Node).GetName)
	var missing []string
	for pod := range manifest.All[*corev1.Pod](in.set) {
		if pod.Spec.NodeName != "" && nodes[pod.Spec.NodeName] == nil && !manifest.Finished(pod) {
			missing = append(missing, pod.Spec.NodeName)
		}
	}
	if len(missing) > 0 && !in.Online {
		in.note("The input lacks the nodes of %s, which count for nothing: %s.",
			words.Count(len(missing), "pod"), words.Some(lo.Uniq(missing), 3))
	}
}

// Snapshot groups the objects into what decisions are made from.
func (in *Input) Snapshot() *cluster.Snapshot {
	cache := in.newCache()
	for _, object := range slices.Concat(in.controllers, in.expansion.Controllers, in.expansion.Objects) {
		cache.Update(object)
	}
	for _, r := range in.expansion.Replicas {
		cache.AddReplicas(r.Namespace, r.Name, r.Template, cluster.Owner{Kind: r.OwnerKind, Name: r.OwnerName}, r.Count)
	}
	return cache.Snapshot(time.Now(), in.Policy)
}

func (in *Input) newCache() *state.Cache {
	cache := state.NewCache(state.Options{Offline: !in.Online, DeviceDrivers: in.drivers, AssumeSlices: in.lacksSlices})
	cache.SetCatalog(in.catalog)
	return cache
}

// NodeSource builds the NodeSource of a Provisioner or pool, as if the cluster had nothing else but drivers for devices.
func (in *Input) NodeSource(object manifest.Object) *cluster.NodeSource {
	cache := in.newCache()
	for other := range manifest.All[manifest.Object](in.set) {
		if decidesDevices(other) {
			cache.Update(other)
		}
	}
	cache.Update(object)
	return cache.Snapshot(time.Now(), in.Policy).NodeSources[0]
}

// Pod returns a pod as it was read, or nil. Snapshots leave out some, such as finished ones.
func (in *Input) Pod(namespace, name string) *corev1.Pod {
	pod, _ := lo.Find(list[*corev1.Pod](in), func(pod *corev1.Pod) bool {
		return pod.Namespace == namespace && pod.Name == name
	})
	return pod
}

// PriceNotes says what a report on the whole input assumes. The part on spot is left out unless one of the prices is for spot.
func (in *Input) PriceNotes(hasSpot bool) []string {
	return in.NotesFor(Shown{Any: true, Spot: hasSpot, Windows: in.hasWindows(), Dedicated: true, Recorded: true})
}

// Shown says which kinds of price a report shows.
type Shown struct{ Any, Spot, Windows, Dedicated, Recorded bool }

// NotesFor says what was assumed, without the notes on prices that a report does not show.
func (in *Input) NotesFor(shown Shown) []string {
	if !shown.Any {
		return append([]string{}, in.Notes...)
	}
	notes := []string{in.priceNote}
	if shown.Recorded && in.hasRecordedPrices {
		notes[0] += " Machines have the price recorded at their launch."
	}
	if shown.Spot && in.spotNote != "" {
		notes = append(notes, in.spotNote)
	}
	if shown.Windows {
		notes = append(notes, WindowsPriceNote(in.catalog))
	}
	if shown.Dedicated {
		notes = append(notes, in.dedicatedNotes...)
	}
	return slices.Concat(notes, in.controllerNotes, in.Notes)
}

// instanceOf describes a node as it was read. The type is nil when the catalog lacks it.
func (in *Input) instanceOf(node *corev1.Node) (cluster.OfferingKey, *catalog.InstanceType) {
	key := cluster.OfferingKeyOf(node.Labels)
	return key, in.catalog.TypeOn(key.InstanceType, node.Labels)
}
