package loop

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/randfill"

	"github.com/fleetwright/fleetwright/pkg/apis/autoscaling"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

func TestTheDifferenceIsThePatchBetweenTheWholeObjects(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	filler := randfill.NewWithSeed(1).NilChance(0.5).NumElements(1, 2).Funcs(func(*metav1.FieldsV1, randfill.Continue) {})
	// change fills or clears about one in so many of the fields of each part.
	change := func(object client.Object, oneIn int) {
		for _, part := range reflect.ValueOf(object).Elem().Fields() {
			for _, field := range part.Fields() {
				switch random.IntN(2 * oneIn) {
				case 0:
					filler.Fill(field.Addr().Interface())
				case 1:
					field.SetZero()
				}
			}
		}
		object.SetResourceVersion("7")
	}
	for _, kind := range []client.Object{
		&v1alpha1.Machine{}, &v1alpha1.Provisioner{}, &v1alpha1.MachinePool{}, &v1alpha1.ManagedMachinePool{}, &v1alpha1.FargateProfile{},
		&v1alpha1.Commitment{}, &autoscaling.CapacityBuffer{}, &autoscaling.ProvisioningRequest{}, &corev1.Node{}, &corev1.Pod{},
	} {
		for range 200 {
			before := kind.DeepCopyObject().(client.Object)
			change(before, 2)
			after := before.DeepCopyObject().(client.Object)
			change(after, 12)
			var got, want []byte
			if !equality.Semantic.DeepEqual(before, after) {
				want = lo.Must(client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}).Data(after))
			}
			if patch := lo.Must(difference(before, after)); patch != nil {
				got = lo.Must(patch.Data(after))
			}
			stored := decoded(lo.Must(json.Marshal(before)))
			if !reflect.DeepEqual(canonical(decoded(got), stored), canonical(decoded(want), stored)) {
				t.Fatalf("the patch of a %T is\n%s, want\n%s", kind, got, want)
			}
		}
	}
}

// decoded lets patches be compared whatever the order of their keys.
func decoded(patch []byte) (content map[string]any) {
	if patch != nil {
		lo.Must0(json.Unmarshal(patch, &content))
	}
	return content
}

// canonical writes the removal of all of an object's keys as the removal of the object.
func canonical(patch, stored map[string]any) map[string]any {
	for key, edit := range patch {
		part, isObject := edit.(map[string]any)
		old, _ := stored[key].(map[string]any)
		if isObject && len(old) > 0 && reflect.DeepEqual(canonical(part, old), lo.MapValues(old, func(any, string) any { return nil })) {
			patch[key] = nil
		}
	}
	return patch
}

func TestRemovingTheLastCachedAnnotationKeepsThoseThatWereTrimmed(t *testing.T) {
	cached := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "7", Annotations: map[string]string{"ours": "1"}}}
	stored, after := cached.DeepCopy(), cached.DeepCopy()
	stored.Annotations["theirs"] = "2"
	delete(after.Annotations, "ours")
	patch := lo.Must(lo.Must(difference(cached, after)).Data(after))
	var patched corev1.Pod
	lo.Must0(json.Unmarshal(lo.Must(jsonpatch.MergePatch(lo.Must(json.Marshal(stored)), patch)), &patched))
	if want := map[string]string{"theirs": "2"}; !reflect.DeepEqual(patched.Annotations, want) {
		t.Errorf("%s leaves the annotations %v, want %v", patch, patched.Annotations, want)
	}
}

func TestValuesThatMeanTheSameAreNoDifference(t *testing.T) {
	before := &corev1.Node{Status: corev1.NodeStatus{Capacity: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}}}
	after := before.DeepCopy()
	after.Labels, after.Spec.Taints = map[string]string{}, []corev1.Taint{}
	after.Status.Capacity[corev1.ResourceCPU] = resource.MustParse("1000m")
	if patch, err := difference(before, after); patch != nil || err != nil {
		t.Errorf("got the patch %s and the error %v, want neither", patch, err)
	}
}
