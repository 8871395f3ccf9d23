package workloads

import (
	"time"

	"github.com/samber/lo"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/test/fixtures/store"
	"github.com/fleetwright/fleetwright/test/virtual/internal/apiserver"
)

const firstJobBackoff, longestJobBackoff = 10 * time.Second, 10 * time.Minute

// job is what its controller remembers of a Job.
type job struct {
	// active are the pods whose outcome is not known yet.
	active            sets.Set[types.UID]
	succeeded, failed int32
	backoff           time.Duration
	backoffEnds       time.Time
	finished          time.Time
}

func (m *Manager) syncJob(name string, now time.Time) {
	object := store.Named[*batchv1.Job](m.store, name)
	if object == nil {
		delete(m.jobs, name)
		return
	}
	if m.jobs[name] == nil {
		m.jobs[name] = &job{active: sets.Set[types.UID]{}}
	}
	j, spec := m.jobs[name], &object.Spec
	j.countOutcomes(m.podsOf(object.UID), now)
	parallelism := lo.FromPtrOr(spec.Parallelism, 1)
	left := lo.FromPtrOr(spec.Completions, parallelism) - j.succeeded
	switch {
	case left <= 0 || j.failed > lo.FromPtrOr(spec.BackoffLimit, 6):
		m.finishJob(object, j, now)
	case now.Before(j.backoffEnds):
		m.jobQueue.AddAt(name, j.backoffEnds)
	default:
		for range int(min(parallelism, left)) - len(j.active) {
			pod := m.newPod(object, batchv1.SchemeGroupVersion.WithKind("Job"), &spec.Template)
			pod.Labels = lo.Assign(pod.Labels, map[string]string{
				batchv1.JobNameLabel: name, batchv1.ControllerUidLabel: string(object.UID),
			})
			j.active.Insert(pod.UID)
			apiserver.CreatePod(m.store, pod)
		}
	}
}

// countOutcomes counts a pod as failed as soon as it is deleted, which is the default podReplacementPolicy.
func (j *job) countOutcomes(pods []*corev1.Pod, now time.Time) {
	byUID := lo.KeyBy(pods, func(pod *corev1.Pod) types.UID { return pod.UID })
	for _, uid := range sets.List(j.active) {
		switch pod := byUID[uid]; {
		case pod != nil && apiserver.IsActive(pod):
			continue
		case pod != nil && pod.Status.Phase == corev1.PodSucceeded:
			j.succeeded, j.backoff = j.succeeded+1, 0
		default:
			j.failed, j.backoff = j.failed+1, lo.Clamp(2*j.backoff, firstJobBackoff, longestJobBackoff)
		}
		j.backoffEnds = now.Add(j.backoff)
		j.active.Delete(uid)
	}
}

// finishJob stops the pods that still run, and removes the Job with all its pods once its time to live is over.
func (m *Manager) finishJob(object *batchv1.Job, j *job, now time.Time) {
	j.finished = lo.CoalesceOrEmpty(j.finished, now)
	expired := false
	if ttl := object.Spec.TTLSecondsAfterFinished; ttl != nil {
		expires := j.finished.Add(time.Duration(*ttl) * time.Second)
		if expired = !now.Before(expires); expired {
			m.store.Delete(object)
		} else {
			m.jobQueue.AddAt(object.Name, expires)
		}
	}
	for _, pod := range m.podsOf(object.UID) {
		if expired || apiserver.IsActive(pod) {
			apiserver.DeletePod(m.store, pod, nil)
		}
	}
}
