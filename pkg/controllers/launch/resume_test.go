package launch

import (
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
)

// listOf reads instance ids. One that ends in ! has been terminated.
func listOf(ids string) []cloud.Instance {
	return lo.Map(strings.Fields(ids), func(word string, _ int) cloud.Instance {
		id, ended := strings.CutSuffix(word, "!")
		if ended {
			return cloud.Instance{ID: id, State: cloud.Terminated}
		}
		return cloud.Instance{ID: id, State: cloud.Running}
	})
}

func TestAssign(t *testing.T) {
	for name, test := range map[string]struct {
		open               []int32
		reply, owned, want string
	}{
		"by index":                          {[]int32{0, 1, 2}, "a b c", "", "a b c, surplus []"},
		"a short reply":                     {[]int32{0, 1, 2}, "a", "", "a - -, surplus []"},
		"some were recorded before":         {[]int32{0, 2}, "a b c", "b", "a c, surplus []"},
		"a gone member's is not passed on":  {[]int32{0, 2}, "a b", "", "a -, surplus [b]"},
		"the token was forgotten":           {[]int32{0, 2}, "a b x y z", "b", "a x, surplus [y z]"},
		"an owned instance is never shared": {[]int32{0, 1}, "a b", "a", "- b, surplus []"},
		"an ended instance is not adopted":  {[]int32{0, 1}, "a! b", "", "- b, surplus []"},
	} {
		t.Run(name, func(t *testing.T) {
			open := lo.Map(test.open, func(index int32, _ int) *v1alpha1.Machine {
				machine := &v1alpha1.Machine{Status: v1alpha1.MachineStatus{Batch: &v1alpha1.Batch{Index: index}}}
				machine.UID = types.UID(fmt.Sprint(index))
				return machine
			})
			owned := lo.Associate(strings.Fields(test.owned), func(id string) (string, bool) { return id, true })
			result := assign(open, listOf(test.reply), owned)
			ids := lo.Map(open, func(m *v1alpha1.Machine, _ int) string { return lo.CoalesceOrEmpty(result.instances[m.UID].ID, "-") })
			if got := fmt.Sprintf("%s, surplus %v", strings.Join(ids, " "), result.surplus); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
