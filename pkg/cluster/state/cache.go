// Package state keeps a cache of the cluster's objects, and builds a cluster.Snapshot from it on demand. It has no
// client: informers, writers and files all feed it through Cache.Update and Cache.Delete.
//
// An update only stores the object and notes what is now stale (cache.go). Cache.Snapshot derives the stale parts
// again, and shares the rest with the previous Snapshot. Start reading at refresh.go, which lists those steps in order.
// Then see pods.go for pods, describe.go for nodes, and sources.go and offerings.go for what can be launched.
// Trim and Trimmer are the informers' transforms.
package state

import (
	"sync"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/autoscaling"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/learning"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/storage"
	"github.com/fleetwright/fleetwright/pkg/devices"
)

// Change is a set of the kinds of thing that have changed in a way that could affect a decision.
type Change uint8

// The kinds of change.
const (
	PendingPods Change = 1 << iota
	BoundPods
	// Nodes includes their CSINodes, VolumeAttachments and ResourceSlices.
	Nodes
	Machines
	// NodeSources includes the catalog, shortages and Commitments.
	NodeSources
	// Other is DaemonSets, workloads, namespaces, disruption budgets and unclaimed storage.
	Other
	// Requests is ProvisioningRequests.
	Requests
)

// Options say where a Cache's objects come from.
type Options struct {
	// Offline says that the objects come from files. The Cache then assumes what a running cluster would have done to
	// them: see offline.go.
	Offline bool
	// DeviceDrivers are taken to run on every node unless a DaemonSet says where they do.
	DeviceDrivers []string
	// AssumeSlices gives each Node the devices of its type, for files that have no ResourceSlices.
	AssumeSlices bool
}

// Cache holds a cluster's objects and makes Snapshots of them. Each Snapshot costs only as much as has changed since the
// last. The Cache keeps the objects that it is given, so they must not be modified afterwards. It is safe for concurrent
// use.
type Cache struct {
	mu        sync.Mutex
	options   Options
	listeners []func(Change)
	versions  versions
	// stale is what the next Snapshot must derive again.
	stale staleness

	catalog *catalog.Catalog
	// typeLabels caches the labels of the catalog's instance types.
	typeLabels map[*catalog.InstanceType]labels.Set
	// pricedTypes caches those types at their prices for each tenancy and operating system.
	pricedTypes map[pricedType]*catalog.InstanceType
	shortages   []cluster.Shortage
	inferred    map[launchKind]inferredShortage
	spot        spotHistory
	shifts      shiftTable
	blocks      blockTable
	// offersDevices is true if the offerings have their predicted devices.
	offersDevices bool
	// podENIs is true if the offerings and predictions include pod ENIs because pods request them.
	podENIs        bool
	quotas         quotaTable
	sources        map[string]*sourceEntry
	admission      admission
	storage        storage.Table[*podEntry]
	shapes         shapeTable
	pods           podTable
	daemons        daemonTable
	nodes          nodeTable
	namespaces     namespaceTable
	podGroups      podGroupTable
	budgets        budgetTable
	controllers    controllerTable
	templates      templateTable
	preferences    preferenceTable
	actions        actionTable
	learning       learningTable
	commitments    commitmentTable
	buffers        bufferTable
	requests       requestTable
	podTemplates   podTemplateTable
	resourceClaims resourceClaimTable
	devices        sliceTable
	predictions    devicePredictions
	fargate        collections.Store[*v1alpha1.FargateProfile]
	// offerings is a buffer for building OfferingSets, because growing a list of thousands allocates several times its
	// size.
	offerings   []cluster.Offering
	hasSnapshot bool
	demand      demandHistory
	headroom    map[string]*headroomEntry
}

type staleness uint8

const (
	staleAdmission staleness = 1 << iota
	staleDaemons
	// staleProfiles is set when a status.learned has changed.
	staleProfiles
	staleOfferings
	staleAllNodes
	// stalePredictions affects only the nodes whose description depends on what has been learned.
	stalePredictions
	// staleDemand is set when an object that asks for room has changed, or a template that it may name.
	staleDemand
)

// NewCache returns an empty Cache. Its sources have no offerings until SetCatalog is called.
func NewCache(options Options) *Cache {
	return &Cache{
		options:     options,
		versions:    versions{stored: map[objectKey]version{}},
		catalog:     &catalog.Catalog{},
		spot:        spotHistory{byInstance: map[string]sourcedInterruption{}},
		sources:     map[string]*sourceEntry{},
		storage:     storage.NewTable[*podEntry](options.Offline),
		shapes:      newShapeTable(),
		pods:        newPodTable(),
		nodes:       newNodeTable(),
		budgets:     newBudgetTable(),
		controllers: controllerTable{byKey: map[cluster.WorkloadKey]cluster.Controller{}},
		templates:   templateTable{byOwner: map[cluster.WorkloadKey]*podTemplate{}},
		preferences: preferenceTable{byKey: map[string]*preferenceEntry{}},
		learning:    learningTable{learner: learning.NewLearner(options.Offline), settling: map[*nodeEntry]time.Time{}},
		requests:    requestTable{dirty: sets.Set[types.NamespacedName]{}, shapes: map[types.NamespacedName][]*internedShape{}},
		devices:     sliceTable{sets: map[string]*devices.Set{}, observed: map[*nodeEntry]deviceSample{}},
		headroom:    map[string]*headroomEntry{},
	}
}

// OnChange registers a function to be called after every later change, with no lock held.
func (s *Cache) OnChange(listener func(Change)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, listener)
}

// Update adds or replaces an object. It ignores unknown kinds, versions older than the one it has, and objects that have
// been deleted. So a writer can pass on what it wrote without waiting for an informer.
func (s *Cache) Update(object runtime.Object) Change {
	return s.change(func() Change {
		if meta, ok := object.(metav1.Object); !ok || !s.versions.advance(meta) {
			return 0
		}
		if s.options.Offline {
			object = complete(object)
		}
		return s.apply(object, false)
	})
}

// Delete removes an object, but not a later one of the same name.
func (s *Cache) Delete(object runtime.Object) Change {
	return s.change(func() Change {
		if meta, ok := object.(metav1.Object); !ok || !s.versions.recordDeletion(meta) {
			return 0
		}
		return s.apply(object, true)
	})
}

// Drop removes an object whose kind is no longer watched. Unlike one that was deleted, it may come back.
func (s *Cache) Drop(object runtime.Object) Change {
	return s.change(func() Change {
		s.versions.forget(object.(metav1.Object))
		return s.apply(object, true)
	})
}

// SetCatalog replaces the instance types and their prices.
func (s *Cache) SetCatalog(c *catalog.Catalog) {
	s.change(func() Change {
		if c == nil || c == s.catalog {
			return 0
		}
		s.catalog = c
		s.spot.risk.Rated = lo.SomeBy(c.Types, func(t *catalog.InstanceType) bool { return t.Interruptions != catalog.BandUnknown })
		s.typeLabels = make(map[*catalog.InstanceType]labels.Set, len(c.Types))
		s.pricedTypes = nil
		s.stale |= staleOfferings | staleAllNodes | staleDaemons
		return NodeSources
	})
}

func (s *Cache) change(edit func() Change) Change {
	change, listeners := s.editLocked(edit)
	if change != 0 {
		for _, listener := range listeners {
			listener(change)
		}
	}
	return change
}

func (s *Cache) editLocked(edit func() Change) (Change, []func(Change)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return edit(), s.listeners
}

func (s *Cache) apply(object runtime.Object, gone bool) Change {
	switch object := object.(type) {
	case *corev1.Pod:
		return s.applyPod(object, gone)
	case *corev1.Node:
		return s.applyNode(object, gone)
	case *storagev1.CSINode:
		return s.nodes.applyCSINode(object, gone) | s.applyStorage(object, gone)
	case *storagev1.VolumeAttachment:
		return s.nodes.applyAttachment(object, gone)
	case *v1alpha1.Machine:
		return s.applyMachine(object, gone)
	case *v1alpha1.Provisioner:
		return s.applyProvisioner(object, gone)
	case v1alpha1.Pool:
		return s.applyPool(object, gone)
	case *v1alpha1.Commitment:
		return s.commitments.apply(object, gone)
	case *autoscaling.CapacityBuffer:
		return s.applyBuffer(object, gone)
	case *autoscaling.ProvisioningRequest:
		return s.requests.apply(object, gone)
	case *corev1.PodTemplate:
		return s.applyPodTemplate(object, gone)
	case *v1alpha1.FargateProfile:
		s.fargate.Apply(object, gone)
		s.stale |= staleAdmission
		return Other
	case *appsv1.DaemonSet:
		return s.applyDaemonSet(object, gone)
	case *appsv1.Deployment, *appsv1.ReplicaSet, *appsv1.StatefulSet:
		return s.applyController(object.(metav1.Object), gone)
	case *corev1.Namespace:
		return s.namespaces.apply(object, gone)
	case *schedulingv1beta1.PodGroup:
		return s.podGroups.apply(object, gone)
	case *resourcev1.ResourceClaim:
		return s.resourceClaims.applyClaim(object, gone)
	case *resourcev1.ResourceClaimTemplate:
		return s.resourceClaims.applyTemplate(object, gone)
	case *resourcev1.DeviceClass:
		return s.applyDeviceClass(object, gone)
	case *resourcev1.DeviceTaintRule:
		return s.applyDeviceTaintRule(object, gone)
	case *resourcev1.ResourceSlice:
		return s.applySlice(object, gone)
	case *policyv1.PodDisruptionBudget:
		return s.budgets.apply(object, gone)
	case *corev1.PersistentVolumeClaim, *corev1.PersistentVolume, *storagev1.StorageClass, *storagev1.CSIDriver,
		*storagev1.CSIStorageCapacity:
		return s.applyStorage(object, gone)
	case *corev1.LimitRange, *nodev1.RuntimeClass, *schedulingv1.PriorityClass:
		s.admission.apply(object, gone)
		s.stale |= staleAdmission | staleDaemons
		return Other | s.demandChanged()
	default:
		return 0
	}
}
