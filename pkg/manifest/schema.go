package manifest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/fleetwright/fleetwright/pkg/apis/crds"
)

// kindSchema is one CRD's schema, ready for use.
type kindSchema struct {
	structure *structural.Structural
	openAPI   validation.SchemaValidator
	// rules compiles on first use, since that takes a while and most input has only one of our kinds.
	rules func() *cel.Validator
}

// ownSchemas holds the schemas of the embedded CRDs. They are part of the program, so a broken one is a bug.
var ownSchemas = sync.OnceValue(func() map[schema.GroupVersionKind]*kindSchema {
	schemas := map[schema.GroupVersionKind]*kindSchema{}
	for _, definition := range lo.Must(crds.All()) {
		for _, version := range definition.Spec.Versions {
			kind := schema.GroupVersionKind{Group: definition.Spec.Group, Version: version.Name, Kind: definition.Spec.Names.Kind}
			schemas[kind] = newKindSchema(version.Schema.OpenAPIV3Schema)
		}
	}
	return schemas
})

func newKindSchema(versioned *apiextensionsv1.JSONSchemaProps) *kindSchema {
	var props apiextensions.JSONSchemaProps
	lo.Must0(apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(versioned, &props, nil))
	structure := lo.Must(structural.NewStructural(&props))
	openAPI, _ := lo.Must2(validation.NewSchemaValidator(&props))
	rules := sync.OnceValue(func() *cel.Validator { return cel.NewValidator(structure, true, celconfig.PerCallLimit) })
	return &kindSchema{structure, openAPI, rules}
}

// Admit defaults and checks an object of one of our kinds in place, by its CRD's own schema and rules. Its
// error is the API server's: a *apierrors.StatusError when the object is well formed but invalid.
func Admit(object *unstructured.Unstructured) error {
	kind := object.GroupVersionKind()
	s := ownSchemas()[kind]
	if s == nil {
		return fmt.Errorf("no matches for kind %q in version %q", kind.Kind, kind.GroupVersion())
	}
	metadata, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object.Object,
		objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return fmt.Errorf("metadata: %w", err)
	}
	track := structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}
	unknown = append(unknown, pruning.PruneWithOptions(object.Object, s.structure, true, track)...)
	// A later release may record more, and its exports must still open.
	unknown = slices.DeleteFunc(unknown, func(path string) bool { return strings.HasPrefix(path, "status.") })
	if len(unknown) > 0 {
		messages := lo.Map(lo.Take(unknown, maxErrors), func(path string, _ int) string { return fmt.Sprintf("unknown field %q", path) })
		return errors.New("strict decoding error: " + strings.Join(messages, ", "))
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, s.structure)
	defaulting.Default(object.Object, s.structure)

	metadata = cmp.Or(metadata, &metav1.ObjectMeta{})
	metadata.Namespace = "" // The API server too ignores one on a cluster-scoped object.
	object.SetNamespace("")
	if errs := s.validate(metadata, object.Object); len(errs) > 0 {
		return apierrors.NewInvalid(kind.GroupKind(), metadata.Name, firstFew(errs))
	}
	return nil
}

func (s *kindSchema) validate(metadata *metav1.ObjectMeta, object map[string]any) field.ErrorList {
	if errs := oversized(object, s.structure, nil); len(errs) > 0 {
		return errs
	}
	errs := apivalidation.ValidateObjectMeta(metadata, false, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	errs = append(errs, validation.ValidateCustomResource(nil, object, s.openAPI)...)
	errs = append(errs, listtype.ValidateListSetsAndMaps(nil, s.structure, object)...)
	if slices.ContainsFunc(errs, blocksRules) {
		return errs
	}
	broken, _ := s.rules().Validate(context.Background(), nil, s.structure, object, nil, celconfig.RuntimeCELCostBudget)
	return append(errs, broken...)
}

// oversized finds the lists, maps and quantities that the validators would take minutes over. They compare each error in a
// list with every other, however long the list is, and compute every digit of a quantity.
func oversized(value any, s *structural.Structural, path *field.Path) (errs field.ErrorList) {
	if s == nil {
		return nil
	}
	bounds := lo.FromPtr(s.ValueValidation)
	switch value := value.(type) {
	case string:
		if s.XIntOrString && isHugeQuantity([]byte(value)) {
			return field.ErrorList{field.Invalid(path, value, outOfRange)}
		}
	case []any:
		if most := bounds.MaxItems; most != nil && len(value) > int(*most) {
			return field.ErrorList{field.TooMany(path, len(value), int(*most))}
		}
		for i, item := range value {
			errs = append(errs, oversized(item, s.Items, path.Index(i))...)
		}
	case map[string]any:
		if most := bounds.MaxProperties; most != nil && len(value) > int(*most) {
			return field.ErrorList{field.TooMany(path, len(value), int(*most))}
		}
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			errs = append(errs, oversized(value[name], new(s.Properties[name]), path.Child(name))...)
		}
	}
	return errs
}

// blocksRules reports whether an error breaks what CEL rules take for granted: types, sizes and required fields.
func blocksRules(fault *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid,
	}, fault.Type)
}
