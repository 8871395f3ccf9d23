package workloads

import (
	"cmp"
	"encoding/json"
	"hash/crc32"
	"math"
	"slices"
	"strconv"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"github.com/fleetwright/fleetwright/test/fixtures/store"
	"github.com/fleetwright/fleetwright/test/virtual/internal/apiserver"
)

const hashLabel = appsv1.DefaultDeploymentUniqueLabelKey

type deployment struct {
	*appsv1.Deployment
	hash                         string
	replicas, surge, unavailable int32
	// sets are in the order of their creation.
	sets []*replicaSet
}

type replicaSet struct {
	*appsv1.ReplicaSet
	// desired and allowed are the Deployment's replicas, without and with its surge, when it last sized this one.
	desired, allowed int32
}

func (r *replicaSet) size() int32 { return *r.Spec.Replicas }

func total(sets []*replicaSet) int32 { return lo.SumBy(sets, (*replicaSet).size) }

func (m *Manager) deploymentChanged(object *appsv1.Deployment) {
	d := cmp.Or(m.deployments[object.Name], &deployment{})
	m.deployments[object.Name] = d
	d.Deployment, d.replicas = object, lo.FromPtrOr(object.Spec.Replicas, 1)
	d.hash = utilrand.SafeEncodeString(strconv.Itoa(int(crc32.ChecksumIEEE(lo.Must(json.Marshal(object.Spec.Template))))))
	d.surge, d.unavailable = 0, 0
	if !d.recreates() {
		rolling, quarter := lo.FromPtr(object.Spec.Strategy.RollingUpdate), new(intstr.FromString("25%"))
		d.surge, d.unavailable = scaled(cmp.Or(rolling.MaxSurge, quarter), d.replicas, true),
			scaled(cmp.Or(rolling.MaxUnavailable, quarter), d.replicas, false)
		if d.surge == 0 && d.unavailable == 0 {
			d.unavailable = 1
		}
	}
	m.deploymentQueue.Add(object.Name)
	for name := range m.budgets {
		m.budgetQueue.Add(name)
	}
}

func (d *deployment) recreates() bool {
	return d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
}

// scaled counts a value that is neither a number nor a percentage as 0.
func scaled(value *intstr.IntOrString, of int32, roundUp bool) int32 {
	count, _ := intstr.GetScaledValueFromIntOrPercent(value, int(of), roundUp)
	return int32(count)
}

// syncDeployment takes one step. Each write brings the next.
func (m *Manager) syncDeployment(d *deployment) {
	active := lo.Filter(d.sets, func(r *replicaSet, _ int) bool { return r.size() > 0 })
	if slices.ContainsFunc(active, func(r *replicaSet) bool { return r.desired != d.replicas }) {
		m.scale(d, active)
		m.deploymentQueue.Add(d.Name)
		return
	}
	latest := m.latestSet(d)
	old := lo.Without(active, latest)
	if d.recreates() {
		m.recreate(d, latest)
	} else {
		m.roll(d, latest, old)
	}
	if excess := len(d.sets) - 1 - int(lo.FromPtrOr(d.Spec.RevisionHistoryLimit, 10)); excess > 0 {
		if oldest := d.sets[0]; oldest != latest && oldest.size() == 0 && len(m.owned[oldest.UID]) == 0 {
			d.sets = d.sets[1:]
			m.store.Delete(oldest.ReplicaSet)
		}
	}
}

// latestSet makes it if need be, with no replicas.
func (m *Manager) latestSet(d *deployment) *replicaSet {
	if set, found := lo.Find(d.sets, func(r *replicaSet) bool { return r.Labels[hashLabel] == d.hash }); found {
		return set
	}
	spec := d.Spec.DeepCopy()
	metav1.SetMetaDataLabel(&spec.Template.ObjectMeta, hashLabel, d.hash)
	set := &replicaSet{ReplicaSet: &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: d.Name + "-" + d.hash, Labels: spec.Template.Labels,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(d, appsv1.SchemeGroupVersion.WithKind("Deployment"))},
		},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: new(int32(0)), Selector: metav1.CloneSelectorAndAddLabel(spec.Selector, hashLabel, d.hash), Template: spec.Template,
		},
	}}
	d.sets = append(d.sets, set)
	m.store.Save(set.ReplicaSet)
	return set
}

func (m *Manager) resize(d *deployment, set *replicaSet, size int32) {
	set.desired, set.allowed = d.replicas, d.replicas+d.surge
	if set.size() != size {
		set.ReplicaSet = store.Edit(m.store, set.ReplicaSet, func(r *appsv1.ReplicaSet) {
			r.Spec.Replicas = &size
			r.Generation++
		})
	}
}

func (m *Manager) available(set *replicaSet) (pods int32) {
	for _, pod := range m.owned[set.UID] {
		if apiserver.IsHealthy(pod) {
			pods++
		}
	}
	return min(pods, set.size())
}

// scale follows a change of replicas. In a rollout it shares that among the ReplicaSets in proportion to their sizes.
func (m *Manager) scale(d *deployment, active []*replicaSet) {
	if len(active) == 1 {
		m.resize(d, active[0], d.replicas)
		return
	}
	allowed := min(d.replicas, 1) * (d.replicas + d.surge)
	left := allowed - total(active)
	if left > 0 {
		slices.Reverse(active) // Of two of one size, the newer grows first and the older shrinks first.
	}
	slices.SortStableFunc(active, func(a, b *replicaSet) int { return cmp.Compare(b.size(), a.size()) })
	sizes := make([]int32, len(active))
	growing := left > 0
	for i, set := range active {
		change := int32(math.Round(float64(set.size())*float64(allowed)/float64(set.allowed))) - set.size()
		switch {
		case left == 0:
			change = 0
		case growing:
			change = min(change, left)
		default:
			change = max(change, left)
		}
		sizes[i], left = set.size()+change, left-change
	}
	sizes[0] = max(sizes[0]+left, 0)
	for i, set := range active {
		m.resize(d, set, sizes[i])
	}
}

func (m *Manager) roll(d *deployment, latest *replicaSet, old []*replicaSet) {
	if size := min(d.replicas, max(latest.size(), d.replicas+d.surge-total(old))); size != latest.size() {
		m.resize(d, latest, size)
		return
	}
	needed := d.replicas - min(d.unavailable, d.replicas)
	spare := total(old) + m.available(latest) - needed
	if spare <= 0 {
		return
	}
	for _, set := range old { // Pods that are not available go first.
		cut := min(spare, set.size()-m.available(set))
		spare -= cut
		m.resize(d, set, set.size()-cut)
	}
	spare = lo.SumBy(old, m.available) + m.available(latest) - needed
	for _, set := range old {
		cut := lo.Clamp(spare, 0, set.size())
		spare -= cut
		m.resize(d, set, set.size()-cut)
	}
}

func (m *Manager) recreate(d *deployment, latest *replicaSet) {
	left := 0
	for _, set := range lo.Without(d.sets, latest) {
		m.resize(d, set, 0)
		left += len(m.owned[set.UID])
	}
	if left == 0 {
		m.resize(d, latest, d.replicas)
	}
}
