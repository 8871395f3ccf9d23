package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/internal/words"
)

// oldestKubernetes is the first whose API server takes our CRDs.
var oldestKubernetes = version.MajorMinor(1, 31)

func checkVersions(f *facts) []finding {
	findings := []finding{checkKubernetes(f), checkDefinitions(f)}
	if c := f.controller.value; c != nil && c.deployment != nil {
		findings = append(findings, checkControllerVersion(c, f.commandVersion))
	}
	return findings
}

func checkKubernetes(f *facts) finding {
	t := topic{"version", "Kubernetes"}
	switch running, err := version.ParseGeneric(f.kubernetesVersion); {
	case err != nil:
		return t.notChecked(err)
	case running.LessThan(oldestKubernetes):
		return t.is(statusFailed, "%s is older than %s", f.kubernetesVersion, oldestKubernetes).
			fix("Upgrade the cluster, one minor version at a time.", "aws", "eks", "update-cluster-version",
				"--name", cmp.Or(lo.FromPtr(f.controller.value).clusterName, "NAME"),
				"--kubernetes-version", fmt.Sprintf("%d.%d", running.Major(), running.Minor()+1))
	}
	return t.is(statusOK, "%s", f.kubernetesVersion)
}

// tag returns that of the controller's image.
func (c *controller) tag() string {
	image, _, _ := strings.Cut(c.container.Image, "@")
	_, tag, _ := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
	return tag
}

func checkControllerVersion(c *controller, command string) finding {
	t := topic{"version", "controller"}
	running, runningErr := version.ParseSemantic(c.tag())
	own, ownErr := version.ParseSemantic(command)
	switch {
	case c.tag() == command, runningErr == nil && ownErr == nil && running.EqualTo(own):
		return t.is(statusOK, "%s, like this command", c.tag())
	case runningErr != nil || ownErr != nil:
		return t.notChecked(fmt.Errorf("the image's tag %q and this command's version %q are not both releases", c.tag(), command))
	case running.LessThan(own):
		return t.is(statusWarning, "%s is older than this command's %s, by whose needs it is checked", c.tag(), command).
			fix("Upgrade it as CHANGELOG.md says, or use the command of its release.", c.helm("--set", "image.tag="+command)...)
	}
	return t.is(statusWarning, "%s is newer than this command's %s, which may not know all that it needs", c.tag(), command).
		fix("Use the command of the release " + c.tag() + ".")
}

func checkDefinitions(f *facts) finding {
	t := topic{"version", "CRDs"}
	if f.definitions.err != nil {
		return t.notChecked(f.definitions.err)
	}
	var missing []string
	for _, wanted := range f.wantedDefinitions {
		kind := wanted.Spec.Names.Kind
		if installed := schemaOf(f.definitions.value[wanted.Name]); installed == nil {
			missing = append(missing, kind)
		} else {
			missing = append(missing, missingFields(kind, schemaOf(wanted), installed)...)
		}
	}
	if len(missing) == 0 {
		return t.is(statusOK, "They have every kind and field that this command knows")
	}
	found, c := t.is(statusFailed, "They lack %s", words.Some(missing, 4)), f.controller.value
	if c != nil && c.deployment != nil && checkControllerVersion(c, f.commandVersion).Status == statusWarning {
		found.Status = statusWarning // They may well suit the controller.
	}
	return found.fix("Upgrade the chart, which holds them. If you install them yourself, apply this release's.",
		"kubectl", "apply", "--server-side", "--force-conflicts", "-f", "pkg/apis/crds")
}

func schemaOf(definition *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.JSONSchemaProps {
	served, _ := lo.Find(lo.FromPtr(definition).Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Served && v.Name == v1alpha1.GroupVersion.Version
	})
	return lo.FromPtr(served.Schema).OpenAPIV3Schema
}

// missingFields lists the fields that the API server would drop.
func missingFields(path string, wanted, installed *apiextensionsv1.JSONSchemaProps) (missing []string) {
	if items := lo.FromPtr(wanted.Items).Schema; items != nil {
		return missingFields(path, items, new(lo.FromPtr(lo.FromPtr(installed.Items).Schema)))
	}
	for _, name := range slices.Sorted(maps.Keys(wanted.Properties)) {
		if field, present := installed.Properties[name]; present {
			missing = append(missing, missingFields(path+"."+name, new(wanted.Properties[name]), &field)...)
		} else {
			missing = append(missing, path+"."+name)
		}
	}
	return missing
}
