package campaign

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// sabotage breaks one of the controller's safeguards from outside, to show that the campaign would notice.
type sabotage int

const intact sabotage = 0

// Several may be combined.
const (
	// freshTokens gives each CreateFleet call a client token of its own.
	freshTokens sabotage = 1 << iota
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
	// hidesDaemons makes DaemonSets seem not to match a node once it is tainted for disruption. The replacement of a node
	// that has no room for one then loses its reason as soon as it begins, and is undone.
	hidesDaemons
	// hidesBackoff hides the record of what was fruitless.
	hidesBackoff
)

func TestTheCampaignNoticesABrokenSafeguard(t *testing.T) {
	for _, c := range []struct {
		sabotage sabotage
		want     promise
		// from is where the search starts. A seed that has been seen to break the promise keeps it short.
		from uint64
	}{
		{freshTokens, oneMachineEach, 4},
		{noBudgets, nodeBudgets, 1},
		{noLimits, limitsHold, 20},
		{allReady, staysUp, 4},
		{allReady, aQuarterAtMost, 5},
		{noJobs, jobsFinish, 2},
		{noSpread, staysSpread, 10},
		{forgetsReleases, noneLeftReleased, 9},
	} {
		t.Run(string(c.want), func(t *testing.T) {
			var broken *breach
			for seed := c.from; seed < c.from+60 && broken == nil; seed++ {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					w := newWorld(t, seed, c.sabotage)
					w.audit.only = c.want
					w.playFaults()
					broken = w.audit.broken
				})
			}
			if broken == nil {
				t.Fatal("no seed broke the promise")
			}
			t.Log(broken.detail)
		})
	}
}

// visitAlone is a neighbour's visit with no faults before it.
func visitAlone(t *testing.T, n *neighbour, broken sabotage) (*visit, *breach) {
	w := newWorld(t, 2, broken)
	w.calm()
	v := w.receive(n)
	return v, w.audit.broken
}

func TestTheBackoffAloneBoundsALaunchLoop(t *testing.T) {
	v, broken := visitAlone(t, crowdingDaemon, hidesDaemons)
	if broken != nil {
		t.Fatalf("it should hold that %s, but %s", broken.promise, broken.detail)
	}
	if fruitless := lo.CountBy(v.launches, func(l *launch) bool { return !l.fruitful }); fruitless < 3 {
		t.Errorf("there were %d fruitless launches, so the controller was not misled", fruitless)
	}
}

func TestTheCampaignNoticesALaunchLoop(t *testing.T) {
	for n, how := range map[*neighbour]sabotage{crowdingDaemon: hidesDaemons | hidesBackoff, nodesNeverReady: hidesBackoff} {
		t.Run(string(n.name), func(t *testing.T) {
			_, broken := visitAlone(t, n, how)
			if broken == nil || broken.promise != launchesBounded {
				t.Fatalf("the breach is %v", broken)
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
		w.falsifyBackoff(&object.Status.Fruitless)
	case v1alpha1.Pool:
		w.falsifyBackoff(&object.PoolStatus().Fruitless)
	case *appsv1.DaemonSet:
		if len(w.hiddenFrom) > 0 {
			object.Spec.Template.Spec.Affinity = nodeAffinity(corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpNotIn, Values: w.hiddenFrom},
			}})
		}
	case *corev1.Pod:
		w.falsifyPod(object)
	}
}

// hideDaemonSets sends the controller each DaemonSet again when a node has got or lost the disruption taint.
func (w *world) hideDaemonSets() {
	if w.sabotage&hidesDaemons == 0 {
		return
	}
	tainted := lo.FilterMap(all[*corev1.Node](w.store), func(node *corev1.Node, _ int) (string, bool) {
		return node.Name, hasTaint(node, v1alpha1.TaintDisrupted)
	})
	if slices.Equal(tainted, w.hiddenFrom) {
		return
	}
	w.hiddenFrom = tainted
	for _, set := range all[*appsv1.DaemonSet](w.store) {
		edit(w.store, set, func(*appsv1.DaemonSet) {})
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

func (w *world) falsifyBackoff(records *[]v1alpha1.Fruitless) {
	if w.sabotage&hidesBackoff != 0 {
		*records = nil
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
