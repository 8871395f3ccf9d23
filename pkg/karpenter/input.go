package karpenter

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleetwright/fleetwright/pkg/manifest"
)

// inputObject is one of Karpenter's objects, with its file and a place for warnings and notes about it.
type inputObject struct {
	*unstructured.Unstructured
	file   string
	result *Result
	// variables are set by editable.
	variables variables
}

// editable returns a copy that may be changed, with the variables that could not be decoded set aside.
func (o inputObject) editable() inputObject {
	o.Unstructured = o.DeepCopy()
	o.variables = takeVariables(o.Unstructured)
	return o
}

func (o inputObject) String() string {
	return fmt.Sprintf("%s: %s %q", o.file, o.GetKind(), o.GetName())
}

func (o inputObject) version() string { return o.GroupVersionKind().Version }

// warn reports a loss.
func (o inputObject) warn(path, format string, args ...any) {
	o.result.Warnings = append(o.result.Warnings, fmt.Sprintf("%s: %s: %s", o, path, fmt.Sprintf(format, args...)))
}

// note reports what loses nothing.
func (o inputObject) note(path, format string, args ...any) {
	o.result.Notes = append(o.result.Notes, fmt.Sprintf("%s: %s: %s", o, path, fmt.Sprintf(format, args...)))
}

// decodeSpec warns of every field that T has no place for, so a field that is new to us is never dropped silently.
func decodeSpec[T any](o inputObject, versions ...string) (spec T, err error) {
	if !slices.Contains(versions, o.version()) {
		return spec, fmt.Errorf("apiVersion: Unsupported value: %q: supported versions: %q", o.GetAPIVersion(), versions)
	}
	text, err := o.MarshalJSON()
	if err != nil {
		return spec, err
	}
	var object struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta `json:"metadata"`
		Spec            T                 `json:"spec"`
		Status          json.RawMessage   `json:"status"`
	}
	unknown, err := manifest.Unmarshal(text, &object)
	for _, path := range unknown {
		switch {
		case strings.HasSuffix(path, ".requirements"):
			return spec, unsupportedError{fmt.Errorf("%s: is in the wrong place, and more nodes would match without it", path)}
		case ignoredByKarpenter.MatchString(path):
			o.note(path, "is left out, since it means nothing to Karpenter either")
		default:
			o.warn(path, "is not carried over: %s", cmp.Or(hints[path], "a Provisioner has no such setting"))
		}
	}
	return object.Spec, err
}

// ignoredByKarpenter matches the fields that files often have, and that no version of Karpenter acts on in their kind. The last
// are v1alpha5's, left over in a NodePool.
var ignoredByKarpenter = regexp.MustCompile(
	`^metadata\.|^spec\.template\.metadata\.(name|namespace|creationTimestamp)$|[tT]aints\[\d+]\.(operator|timeAdded)$|` +
		`^spec\.(template\.spec\.|disruption\.)?(ttlSeconds(AfterEmpty|UntilExpired)|providerRef)$`)

var hints = map[string]string{
	"spec.launchTemplate":          launchTemplateHint,
	"spec.provider.launchTemplate": launchTemplateHint,
}

const launchTemplateHint = "Fleetwright makes its own launch templates, so move this one's settings to spec.provider"
