package karpenter

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// legacySpec is the spec of a karpenter.sh/v1alpha5 Provisioner.
type legacySpec struct {
	Requirements         []v1alpha1.Requirement `json:"requirements"`
	Labels               map[string]string      `json:"labels"`
	Annotations          map[string]string      `json:"annotations"`
	Taints               []v1alpha1.Taint       `json:"taints"`
	StartupTaints        []v1alpha1.Taint       `json:"startupTaints"`
	KubeletConfiguration legacyKubelet          `json:"kubeletConfiguration"`
	Provider             *legacyProvider        `json:"provider"`
	ProviderRef          *classRef              `json:"providerRef"`
	Weight               int32                  `json:"weight"`
	Limits               struct {
		Resources corev1.ResourceList `json:"resources"`
	} `json:"limits"`
	Consolidation struct {
		Enabled bool `json:"enabled"`
	} `json:"consolidation"`
	TTLSecondsAfterEmpty   *int64 `json:"ttlSecondsAfterEmpty"`
	TTLSecondsUntilExpired *int64 `json:"ttlSecondsUntilExpired"`
}

type legacyKubelet struct {
	v1alpha1.Kubelet `json:",inline"`
	ContainerRuntime string `json:"containerRuntime"`
}

// legacyProvider is an inline provider, or the spec of an AWSNodeTemplate.
type legacyProvider struct {
	metav1.TypeMeta       `json:",inline"`
	v1alpha1.Provider     `json:",inline"`
	SubnetSelector        map[string]string `json:"subnetSelector"`
	SecurityGroupSelector map[string]string `json:"securityGroupSelector"`
	AMISelector           map[string]string `json:"amiSelector"`
}

func (c *converter) legacyProvisioner(pool inputObject) (v1alpha1.ProvisionerSpec, *class, error) {
	old, err := decodeSpec[legacySpec](pool, "v1alpha5")
	if err != nil {
		return v1alpha1.ProvisionerSpec{}, nil, err
	}
	spec := v1alpha1.ProvisionerSpec{
		Requirements: old.Requirements, Weight: old.Weight, Limits: old.Limits.Resources, Disruption: old.disruption(),
		NodeTemplate: v1alpha1.NodeTemplate{
			Labels:        old.Labels,
			Annotations:   old.Annotations,
			Taints:        old.Taints,
			StartupTaints: old.StartupTaints,
			Kubelet:       old.KubeletConfiguration.Kubelet,
		},
	}
	if runtime := old.KubeletConfiguration.ContainerRuntime; runtime != "" && runtime != "containerd" {
		pool.warn("spec.kubeletConfiguration.containerRuntime", "is not carried over: today's images have only containerd")
	}
	if err := carryConstraints(pool, &spec, "spec", "spec.labels"); err != nil {
		return spec, nil, err
	}
	class := &class{}
	switch {
	case old.ProviderRef != nil && old.Provider != nil:
		err = errors.New("spec: set provider or providerRef, not both")
	case old.ProviderRef != nil:
		class, err = c.class(pool, "spec.providerRef", *old.ProviderRef, kindNodeTemplate)
	case old.Provider != nil:
		class, err = old.Provider.convert(pool, "spec.provider")
	}
	if err != nil {
		return spec, nil, err
	}
	spec.Provider = class.provider

	// Karpenter's webhook added these, so a file in version control may lack them.
	addDefault(&spec, requireIn(v1alpha1.LabelCapacityType, string(v1alpha1.OnDemand)))
	addDefault(&spec, requireIn(corev1.LabelArchStable, "amd64"))
	if !constrains(&spec, typeKeys...) && !constrains(&spec, v1alpha1.LabelInstanceGeneration) {
		spec.Requirements = append(spec.Requirements, requireIn(v1alpha1.LabelInstanceCategory, "c", "m", "r"),
			v1alpha1.Requirement{Key: v1alpha1.LabelInstanceGeneration, Operator: v1alpha1.OpGt, Values: []string{"2"}})
	}
	allowEveryCategory(&spec)
	if !c.OmitPoolLabel {
		spec.Labels = labels.Merge(spec.Labels, labels.Set{labelProvisionerName: pool.GetName()})
		pool.note("metadata.name",
			"becomes the node label %s, and a Karpenter that serves v1alpha5 takes any node with it for its own: "+
				"stop that Karpenter first, or use --pool-label=false", labelProvisionerName)
	}
	return spec, class, nil
}

// disruption keeps v1alpha5's defaults, under which no node ever goes.
func (old legacySpec) disruption() v1alpha1.Disruption {
	out := v1alpha1.Disruption{Consolidation: v1alpha1.ConsolidateNever, ExpireAfter: v1alpha1.Never}
	if old.Consolidation.Enabled {
		out.Consolidation, out.ConsolidateAfter = v1alpha1.ConsolidateWhenCheaper, "0s"
	}
	if old.TTLSecondsAfterEmpty != nil {
		out.ConsolidateAfter = duration(fmt.Sprint(*old.TTLSecondsAfterEmpty, "s"))
		if !old.Consolidation.Enabled {
			out.Consolidation = v1alpha1.ConsolidateWhenEmpty
		}
	}
	if old.TTLSecondsUntilExpired != nil {
		out.ExpireAfter = duration(fmt.Sprint(*old.TTLSecondsUntilExpired, "s"))
	}
	return out
}

func nodeTemplate(object inputObject) (*class, error) {
	old, err := decodeSpec[legacyProvider](object, "v1alpha1")
	if err != nil {
		return nil, err
	}
	return old.convert(object, "spec")
}

func (old legacyProvider) convert(object inputObject, path string) (*class, error) {
	provider := old.Provider
	provider.AMIFamily = cmp.Or(provider.AMIFamily, al2)
	provider.SubnetSelectorTerms = append(provider.SubnetSelectorTerms, selectorTerms(old.SubnetSelector)...)
	provider.SecurityGroupSelectorTerms = append(provider.SecurityGroupSelectorTerms, selectorTerms(old.SecurityGroupSelector)...)
	for _, tags := range alternatives(old.AMISelector) {
		term := v1alpha1.AMISelectorTerm{ID: takeID(tags), Name: take(tags, "aws::name"), Owner: take(tags, "aws::owners"), Tags: tags}
		if term.ID != "" {
			term = v1alpha1.AMISelectorTerm{ID: term.ID}
		}
		provider.AMISelectorTerms = append(provider.AMISelectorTerms, term)
	}
	keepOldHopLimit(&provider)
	if provider.InstanceProfile == "" {
		object.note(path+".instanceProfile",
			"is unset: give the controller Karpenter's aws.defaultInstanceProfile as its default instance profile")
	}
	converted := &class{provider: provider}
	return converted, converted.carryProvider(object, path, "amiSelector")
}

func selectorTerms(selector map[string]string) []v1alpha1.SelectorTerm {
	return lo.Map(alternatives(selector), func(tags map[string]string, _ int) v1alpha1.SelectorTerm {
		if id := takeID(tags); id != "" {
			return v1alpha1.SelectorTerm{ID: id}
		}
		return v1alpha1.SelectorTerm{Tags: tags}
	})
}

// alternatives multiplies out a selector whose values are lists with commas. It stops growing once there are
// more than a Provisioner takes.
func alternatives(selector map[string]string) []map[string]string {
	const tooMany = 100
	if len(selector) == 0 {
		return nil
	}
	all := []map[string]string{{}}
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		var longer []map[string]string
		for _, shorter := range all {
			for value := range strings.SplitSeq(selector[key], ",") {
				if len(longer) < tooMany && len(shorter) < tooMany {
					longer = append(longer, lo.Assign(shorter, map[string]string{key: strings.TrimSpace(value)}))
				}
			}
		}
		if len(longer) > 0 {
			all = longer
		}
	}
	return all
}

func take(fields map[string]string, key string) string {
	value := fields[key]
	delete(fields, key)
	return value
}

func takeID(fields map[string]string) string {
	return cmp.Or(take(fields, "aws::ids"), take(fields, "aws-ids"))
}
