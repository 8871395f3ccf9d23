package v1alpha1_test

import (
	"strings"
	"testing"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/fleetwright/fleetwright/pkg/manifest"
)

func TestProviderValidation(t *testing.T) {
	const provisionerHead = "apiVersion: fleetwright.sh/v1alpha1\nkind: Provisioner\nmetadata: {name: web}\nspec:\n provider:\n  "
	disk := func(ebs string) string { return "blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {" + ebs + "}}]" }

	for provider, want := range map[string]string{
		`{}`: "",
		`amiSelectorTerms: [{alias: al2023@v20251103}]`:                                "",
		`{amiFamily: Bottlerocket, amiSelectorTerms: [{alias: bottlerocket@v1.50.0}]}`: "",
		`{amiFamily: Custom, amiSelectorTerms: [{alias: bottlerocket@latest}]}`:        "",
		`amiSelectorTerms: [{id: ami-1}, {name: "a*", owner: self, tags: {a: b}}]`:     "",
		`tags: {Name: web, karpenter.sh/discovery: x}`:                                 "",
		disk("volumeSize: 100Gi, iops: 4000, throughput: 250, kmsKeyID: alias/k"):      "",
		disk("volumeSize: 21474836480"):                                                "",

		`amiFamily: Custom`: "needs at least one term",
		`amiSelectorTerms: [{alias: bottlerocket@latest}]`:        "another family",
		`amiSelectorTerms: [{alias: al2023}]`:                     "must be al2023@latest",
		`amiSelectorTerms: [{alias: al2023@latest}, {id: ami-1}]`: "only term",
		`amiSelectorTerms: [{id: ami-1, name: a}]`:                "stands alone",
		`amiSelectorTerms: [{owner: self}]`:                       "set alias",
		`amiSelectorTerms: [{name: ""}]`:                          "at least 1 chars",
		`amiMinimumAge: Never`:                                    "length of time",
		`subnetSelectorTerms: [{id: subnet-1, tags: {a: b}}]`:     "stands alone",
		`subnetSelectorTerms: [{tags: {}}]`:                       "set id, name or tags",
		`{role: a, instanceProfile: b}`:                           "not both",
		`role: "arn:aws:iam::1:role/a"`:                           "without its path or ARN",
		`tags: {fleetwright.sh/batch: x}`:                         "reserved",
		`tags: {karpenter.sh/nodepool: x}`:                        "Karpenter would",
		"tags: {a: " + strings.Repeat("x", 257) + "}":             "at most 256",
		disk("volumeSize: 100"):                                   "from 1Gi to 64Ti",
		disk("volumeType: gp2, iops: 3000"):                       "suits only",
		disk("volumeType: io2"):                                   "is required",
		disk("volumeType: io2, iops: 3000, throughput: 200"):      "only the volume type gp3",
		disk("encrypted: false, kmsKeyID: k"):                     "encrypted volume",
		`blockDeviceMappings: [&a {deviceName: a, ebs: {}}, *a]`:  "may appear once",
	} {
		var object unstructured.Unstructured
		lo.Must0(yaml.Unmarshal([]byte(provisionerHead+provider), &object))
		err := manifest.Admit(&object)
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", provider, err, want)
		}
	}
}
