package fault

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

// NodeSetup is what software on a node makes of it, which no catalog can tell.
type NodeSetup struct {
	// Labels come LabelsAfter the node has registered.
	Labels      map[string]string   `json:"labels,omitempty"`
	LabelsAfter time.Duration       `json:"labelsAfter,omitempty"`
	Capacity    corev1.ResourceList `json:"capacity,omitempty"`
	// VolumeLimit is 0 where the driver works it out.
	VolumeLimit int32 `json:"volumeLimit,omitempty"`
}

// Add takes in a valid fault of the kind LateLabel, ExtraResource or VolumeLimit.
func (s *NodeSetup) Add(f Fault) {
	switch f.Kind {
	case LateLabel:
		key, value, _ := strings.Cut(f.Label, "=")
		s.Labels, s.LabelsAfter = map[string]string{key: value}, cmp.Or(f.Delay, 30*time.Second)
	case ExtraResource:
		name, amount, _ := strings.Cut(f.Capacity, "=")
		s.Capacity = corev1.ResourceList{corev1.ResourceName(name): resource.MustParse(amount)}
	case VolumeLimit:
		s.VolumeLimit = f.Volumes
	}
}

func (f Fault) checkNodeSetup() error {
	switch f.Kind {
	case LateLabel:
		key, value, _ := strings.Cut(f.Label, "=")
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
			return fmt.Errorf("label is %q, and must be a label such as example.com/ready=true", f.Label)
		}
	case ExtraResource:
		name, amount, _ := strings.Cut(f.Capacity, "=")
		quantity, err := resource.ParseQuantity(amount)
		isExtra := strings.Contains(name, "/") || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix)
		if err != nil || quantity.Sign() <= 0 || !isExtra || len(validation.IsQualifiedName(name)) > 0 {
			return fmt.Errorf("capacity is %q, and must be such as example.com/fuse=20 or hugepages-2Mi=1Gi", f.Capacity)
		}
	case VolumeLimit:
		if f.Volumes < 1 {
			return fmt.Errorf("volumes is %d, and must be at least 1", f.Volumes)
		}
	}
	return nil
}
