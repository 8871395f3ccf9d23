// Package headroom turns a Provisioner's headroom into pieces of spare room that its pods fit.
//
// At reads how much room is wanted now (amount.go). A Keeper divides that among the groups of pods that can use the same
// room (groups.go), gives each group's pieces a size (size.go) and zones (zones.go), and holds them steady (keeper.go).
package headroom

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/internal/schedule"
)

// warmUp is how long before a window opens its room is launched. It allows for a slow boot, or a second attempt.
const warmUp = 10 * time.Minute

const maxResources = 8

// hack/headroom-schema.sh gives the CRD the same patterns.
var (
	percentage = regexp.MustCompile(`^(100|[0-9]{1,2}([.][0-9]{1,2})?)%$`)
	quantity   = regexp.MustCompile(`^[0-9]{1,15}([.][0-9]{1,3})?(m|k|[MGT]|[KMGT]i)?$`)
)

// Amount is how much room is wanted. Where both fields are set, the larger applies to each resource.
type Amount struct {
	// Share is of what the Provisioner's pods request, from 0 to 1.
	Share     float64
	Resources catalog.Resources
}

func (a Amount) equal(other Amount) bool {
	return a.Share == other.Share && a.Resources.Equal(other.Resources)
}

func parse(headroom v1alpha1.Headroom) (Amount, error) {
	if headroom.Text == "" {
		return Amount{}, nil
	}
	if percentage.MatchString(headroom.Text) {
		percent, err := strconv.ParseFloat(strings.TrimSuffix(headroom.Text, "%"), 64)
		return Amount{Share: percent / 100}, err
	}
	var fields map[corev1.ResourceName]json.RawMessage
	if json.Unmarshal([]byte(headroom.Text), &fields) != nil || len(fields) > maxResources {
		return Amount{}, fmt.Errorf("headroom: %q is neither a percentage up to 100%%, such as 20%%, nor amounts of up to %d resources, "+
			"such as {cpu: 16, memory: 64Gi}", lo.Ellipsis(headroom.Text, 40), maxResources)
	}
	list := corev1.ResourceList{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		text := strings.Trim(string(fields[name]), `"`)
		switch extended := strings.Contains(string(name), "/") && len(validation.IsQualifiedName(string(name))) == 0; {
		case !extended && !slices.Contains(standard, name):
			return Amount{}, fmt.Errorf("headroom: %q is not cpu, memory, ephemeral-storage or an extended resource such as nvidia.com/gpu",
				lo.Ellipsis(string(name), 40))
		case !quantity.MatchString(text):
			return Amount{}, fmt.Errorf("headroom.%s: %q is not an amount such as 16, 500m or 64Gi", name, lo.Ellipsis(text, 40))
		}
		list[name] = resource.MustParse(text)
	}
	return Amount{Resources: catalog.ResourcesOf(list)}, nil
}

// At returns the room that a Provisioner wants at a time, and when its windows may next change that. An invalid value or
// window adds nothing, and the error names its field.
func At(spec *v1alpha1.ProvisionerSpec, now time.Time) (amount Amount, until time.Time, problems error) {
	if spec.Replicas != nil && spec.HasHeadroom() {
		return Amount{}, time.Time{}, errors.New("spec.headroom and spec.headroomWindows: have no meaning with spec.replicas")
	}
	amount, err := parse(spec.Headroom)
	if err != nil {
		problems = fmt.Errorf("spec.%w", err)
	}
	for i, entry := range spec.HeadroomWindows {
		window, windowErr := schedule.Parse(entry.Window)
		more, amountErr := parse(entry.Headroom)
		if err := lo.CoalesceOrEmpty(windowErr, amountErr); err != nil {
			problems = errors.Join(problems, fmt.Errorf("spec.headroomWindows[%d].%w", i, err))
			continue
		}
		open, changes := window.Early(now, warmUp)
		until = schedule.Sooner(until, changes)
		if open {
			amount = Amount{Share: max(amount.Share, more.Share), Resources: amount.Resources.Max(more.Resources)}
		}
	}
	return amount, until, problems
}

// Validate finds the mistakes in a Provisioner's headroom that the API server's schema cannot.
func Validate(spec *v1alpha1.ProvisionerSpec) error {
	_, _, err := At(spec, time.Unix(0, 0))
	return err
}
