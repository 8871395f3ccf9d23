package campaign

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// sabotage breaks one of the controller's safeguards from outside, to show that the campaign would notice.
type sabotage int

const (
	intact sabotage = iota
	// freshTokens gives each CreateFleet call a client token of its own.
	freshTokens
	// noBudgets hides the Provisioners' budgets.
	noBudgets
	// noLimits hides their limits.
	noLimits
	// allReady shows every pod as Ready from the moment that it has a node.
	allReady
	// noJobs shows a Job's pods as those of a ReplicaSet that may lose them.
	noJobs
	// noSpread shows Provisioners that ask for the cheapest plan.
	noSpread
	// forgetsReleases hides the mark of a released pod from a controller that has restarted.
	forgetsReleases
)

func TestTheCampaignNoticesABrokenSafeguard(t *testing.T) {
	for _, c := range []struct {
		sabotage sabotage
		want     promise
	}{
		{freshTokens, oneMachineEach},
		{noBudgets, nodeBudgets},
		{noLimits, limitsHold},
		{allReady, staysUp},
		{allReady, aQuarterAtMost},
		{noJobs, jobsFinish},
		{noSpread, staysSpread},
		{forgetsReleases, noneLeftReleased},
	} {
		t.Run(string(c.want), func(t *testing.T) {
			var broken *breach
			for seed := uint64(1); seed <= 60 && broken == nil; seed++ {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					w := newWorld(t, seed, c.sabotage)
					w.audit.only = c.want
					broken = w.play()
				})
			}
			if broken == nil {
				t.Fatal("no seed broke the promise")
			}
			t.Log(broken.detail)
		})
	}
}

// falsify changes the controller's copy of an object.
func (w *world) falsify(object client.Object) {
	switch object := object.(type) {
	case *v1alpha1.Provisioner:
		w.falsifyProvisioner(&object.Spec)
	case *corev1.Pod:
		w.falsifyPod(object)
	}
}

func (w *world) falsifyProvisioner(spec *v1alpha1.ProvisionerSpec) {
	switch w.sabotage {
	case noBudgets:
		spec.Disruption.Budgets = []v1alpha1.Budget{{Nodes: "100%"}}
	case noLimits:
		spec.Limits = nil
	case noSpread:
		spec.Placement = v1alpha1.PlacementCheapest
	}
}

func (w *world) falsifyPod(pod *corev1.Pod) {
	switch {
	case w.sabotage == allReady && pod.Spec.NodeName != "":
		pod.Status.Phase = corev1.PodRunning
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	case w.sabotage == noJobs && isJob(pod):
		pod.OwnerReferences = controlledBy(replicaSet, app(pod))
		pod.Annotations[v1alpha1.AnnotationSafeToEvict] = "true"
	case w.sabotage == forgetsReleases && !w.audit.releasedBy[pod.Name].Equal(w.controller.started):
		delete(pod.Annotations, v1alpha1.AnnotationReleased)
	}
}

func (s sabotage) transport(next http.RoundTripper) http.RoundTripper {
	return lo.Ternary[http.RoundTripper](s == freshTokens, tokenChanger{next}, next)
}

type tokenChanger struct{ next http.RoundTripper }

func (c tokenChanger) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		body := string(lo.Must(io.ReadAll(request.Body)))
		if form, _ := url.ParseQuery(body); form.Get("Action") == "CreateFleet" {
			form.Set("ClientToken", rand.Text())
			body = form.Encode()
		}
		request = request.Clone(request.Context())
		request.Body = io.NopCloser(strings.NewReader(body))
	}
	return c.next.RoundTrip(request)
}
