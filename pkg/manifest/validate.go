package manifest

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// validate checks the fields that a plan depends on. The API server would refuse each of these faults too.
func validate(object Object) field.ErrorList {
	metadata, spec := field.NewPath("metadata"), field.NewPath("spec")
	faults := append(validateLength(object.GetName(), metadata.Child("name")), validateLength(object.GetNamespace(), metadata.Child("namespace"))...)
	if object.GetName() == "" {
		faults = append(faults, field.Required(metadata.Child("name"), ""))
	}
	if set, ok := object.(*appsv1.StatefulSet); ok {
		for i, claim := range set.Spec.VolumeClaimTemplates {
			faults = append(faults, validateLength(claim.Name, spec.Child("volumeClaimTemplates").Index(i).Child("metadata", "name"))...)
		}
	}
	if w, ok := asWorkload(object); ok {
		if w.replicas != nil {
			faults = append(faults, apivalidation.ValidateNonnegativeField(int64(*w.replicas), w.replicasPath)...)
		}
		return append(faults, validateTemplate(w.template, w.selector, w.specPath)...)
	}
	switch object := object.(type) {
	case *corev1.Pod:
		// A pod that a cluster has accepted is a fact, and must not stop the plan for the others.
		if object.UID == "" {
			faults = append(faults, validatePod(&object.Spec, spec)...)
		}
	case *appsv1.DaemonSet:
		faults = append(faults, validateTemplate(&object.Spec.Template, object.Spec.Selector, spec)...)
	case *policyv1.PodDisruptionBudget:
		faults = append(faults, validateSelector(object.Spec.Selector, spec.Child("selector"))...)
	case *corev1.Node:
		faults = append(faults, validateAmounts(object.Status.Allocatable, field.NewPath("status", "allocatable"))...)
	}
	return faults
}

// validateLength checks a name that every replica repeats.
func validateLength(name string, path *field.Path) field.ErrorList {
	if len(name) > validation.DNS1123SubdomainMaxLength {
		return field.ErrorList{field.TooLong(path, name, validation.DNS1123SubdomainMaxLength)}
	}
	return nil
}

func validateSelector(selector *metav1.LabelSelector, path *field.Path) field.ErrorList {
	return metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, path)
}

func validateTemplate(template *corev1.PodTemplateSpec, selector *metav1.LabelSelector, spec *field.Path) field.ErrorList {
	faults, labelsPath := validateSelector(selector, spec.Child("selector")), spec.Child("template", "metadata", "labels")
	if selects, err := metav1.LabelSelectorAsSelector(selector); err == nil && selector != nil && !selects.Matches(labels.Set(template.Labels)) {
		faults = append(faults, field.Invalid(labelsPath, template.Labels, "`selector` does not match template `labels`"))
	}
	faults = append(faults, metavalidation.ValidateLabels(template.Labels, labelsPath)...)
	return append(faults, validatePod(&template.Spec, spec.Child("template", "spec"))...)
}

func validatePod(pod *corev1.PodSpec, path *field.Path) field.ErrorList {
	faults := metavalidation.ValidateLabels(pod.NodeSelector, path.Child("nodeSelector"))
	if len(pod.Containers) == 0 {
		faults = append(faults, field.Required(path.Child("containers"), ""))
	}
	for i := range pod.Containers {
		faults = append(faults, validateResources(pod.Containers[i].Resources, path.Child("containers").Index(i).Child("resources"))...)
	}
	for i := range pod.InitContainers {
		faults = append(faults, validateResources(pod.InitContainers[i].Resources, path.Child("initContainers").Index(i).Child("resources"))...)
	}
	if pod.Resources != nil {
		faults = append(faults, validateResources(*pod.Resources, path.Child("resources"))...)
	}
	faults = append(faults, validateAmounts(pod.Overhead, path.Child("overhead"))...)
	for i, toleration := range pod.Tolerations {
		at := path.Child("tolerations").Index(i)
		faults = append(faults, oneOf(toleration.Operator, at.Child("operator"), "", "Equal", "Exists", "Gt", "Lt")...)
		faults = append(faults, oneOf(toleration.Effect, at.Child("effect"), "", "NoSchedule", "PreferNoSchedule", "NoExecute")...)
	}
	for i, spread := range pod.TopologySpreadConstraints {
		at := path.Child("topologySpreadConstraints").Index(i)
		if spread.MaxSkew <= 0 {
			faults = append(faults, field.Invalid(at.Child("maxSkew"), spread.MaxSkew, "must be greater than zero"))
		}
		faults = append(faults, oneOf(spread.WhenUnsatisfiable, at.Child("whenUnsatisfiable"), corev1.DoNotSchedule, corev1.ScheduleAnyway)...)
		faults = append(faults, validateTerm(corev1.PodAffinityTerm{TopologyKey: spread.TopologyKey, LabelSelector: spread.LabelSelector}, at)...)
	}
	if pod.Affinity != nil {
		faults = append(faults, validateAffinity(pod.Affinity, path.Child("affinity"))...)
	}
	return faults
}

func oneOf[T ~string](value T, path *field.Path, allowed ...T) field.ErrorList {
	if slices.Contains(allowed, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(path, value, slices.DeleteFunc(allowed, func(v T) bool { return v == "" }))}
}

func validateResources(resources corev1.ResourceRequirements, path *field.Path) field.ErrorList {
	faults := append(validateAmounts(resources.Requests, path.Child("requests")), validateAmounts(resources.Limits, path.Child("limits"))...)
	for _, name := range slices.Sorted(maps.Keys(resources.Limits)) {
		if request, limit := resources.Requests[name], resources.Limits[name]; limit.Sign() >= 0 && request.Cmp(limit) > 0 {
			faults = append(faults, field.Invalid(path.Child("requests").Key(string(name)), request.String(), "must be less than or equal to the limit of "+limit.String()))
		}
	}
	return faults
}

func validateAmounts(amounts corev1.ResourceList, path *field.Path) field.ErrorList {
	standard := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods}
	var faults field.ErrorList
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		amount, key := amounts[name], string(name)
		switch {
		case amount.Sign() < 0:
			faults = append(faults, field.Invalid(path.Key(key), amount.String(), "must be greater than or equal to 0"))
		case !slices.Contains(standard, name) && !strings.Contains(key, "/") &&
			!strings.HasPrefix(key, corev1.ResourceHugePagesPrefix) && !strings.HasPrefix(key, corev1.ResourceAttachableVolumesPrefix):
			faults = append(faults, field.Invalid(path.Key(key), key, "must be a standard resource or have a domain, such as nvidia.com/gpu"))
		}
	}
	return faults
}

func validateAffinity(affinity *corev1.Affinity, path *field.Path) field.ErrorList {
	const required, preferred = "requiredDuringSchedulingIgnoredDuringExecution", "preferredDuringSchedulingIgnoredDuringExecution"
	var faults field.ErrorList
	if node := affinity.NodeAffinity; node != nil {
		if selector := node.RequiredDuringSchedulingIgnoredDuringExecution; selector != nil {
			_, err := nodeaffinity.NewNodeSelector(selector, field.WithPath(path.Child("nodeAffinity", required)))
			faults = append(faults, fieldErrors(err)...)
		}
		_, err := nodeaffinity.NewPreferredSchedulingTerms(node.PreferredDuringSchedulingIgnoredDuringExecution, field.WithPath(path.Child("nodeAffinity", preferred)))
		faults = append(faults, fieldErrors(err)...)
	}
	terms := func(rules *corev1.PodAffinity, path *field.Path) {
		if rules == nil {
			return
		}
		for i, term := range rules.RequiredDuringSchedulingIgnoredDuringExecution {
			faults = append(faults, validateTerm(term, path.Child(required).Index(i))...)
		}
		for i, term := range rules.PreferredDuringSchedulingIgnoredDuringExecution {
			faults = append(faults, validateTerm(term.PodAffinityTerm, path.Child(preferred).Index(i).Child("podAffinityTerm"))...)
		}
	}
	terms(affinity.PodAffinity, path.Child("podAffinity"))
	terms((*corev1.PodAffinity)(affinity.PodAntiAffinity), path.Child("podAntiAffinity"))
	return faults
}

func validateTerm(term corev1.PodAffinityTerm, path *field.Path) field.ErrorList {
	faults := append(validateSelector(term.LabelSelector, path.Child("labelSelector")), validateSelector(term.NamespaceSelector, path.Child("namespaceSelector"))...)
	if term.TopologyKey == "" {
		faults = append(faults, field.Required(path.Child("topologyKey"), ""))
	}
	return faults
}

// fieldErrors takes apart the aggregate that the node affinity parser returns.
func fieldErrors(err error) field.ErrorList {
	if err == nil {
		return nil
	}
	if all, ok := errors.AsType[utilerrors.Aggregate](err); ok {
		return lo.FlatMap(all.Errors(), func(err error, _ int) []*field.Error { return fieldErrors(err) })
	}
	if fault, ok := errors.AsType[*field.Error](err); ok {
		return field.ErrorList{fault}
	}
	return field.ErrorList{field.Invalid(field.NewPath("nodeAffinity"), field.OmitValueType{}, err.Error())}
}
