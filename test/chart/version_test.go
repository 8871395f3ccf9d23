package chart

import (
	"os"
	"regexp"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/fleetwright/fleetwright/pkg/apis/crds"
)

func rulesOf(schema apiextensionsv1.JSONSchemaProps) []string {
	rules := lo.Map(schema.XValidations, func(v apiextensionsv1.ValidationRule, _ int) string { return v.Rule })
	for _, property := range schema.Properties {
		rules = append(rules, rulesOf(property)...)
	}
	for _, child := range lo.Compact([]*apiextensionsv1.JSONSchemaProps{
		lo.FromPtr(schema.Items).Schema, lo.FromPtr(schema.AdditionalProperties).Schema,
	}) {
		rules = append(rules, rulesOf(*child)...)
	}
	return rules
}

// An API server compiles a new CRD's rules with the functions of the minor version before its own.
func TestTheOldestKubernetesThatTheChartAllowsCompilesTheCRDs(t *testing.T) {
	allowed := regexp.MustCompile(`kubeVersion: ">=(\d+\.\d+)`).FindSubmatch(lo.Must(os.ReadFile(folder + "/Chart.yaml")))
	oldest := version.MustParseGeneric(string(allowed[1]))
	base := environment.MustBaseEnvSet(oldest.SubtractMinor(1)).NewExpressionsEnv()
	env := lo.Must(base.Extend(cel.Variable("self", cel.DynType), cel.Variable("oldSelf", cel.DynType)))
	rules := lo.FlatMap(lo.Must(crds.All()), func(crd *apiextensionsv1.CustomResourceDefinition, _ int) []string {
		return rulesOf(*crd.Spec.Versions[0].Schema.OpenAPIV3Schema)
	})
	for _, rule := range lo.Uniq(rules) {
		if _, issues := env.Compile(rule); issues.Err() != nil {
			t.Errorf("Kubernetes %s refuses a rule: %v", oldest, issues.Err())
		}
	}
}
