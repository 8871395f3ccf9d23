package state

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// The DaemonSet of NVIDIA's driver selects one of these labels, so it runs only where something sets that.
const (
	labelGPUPresent = "nvidia.com/gpu.present"
	// operandPrefix starts the labels by which NVIDIA's GPU Operator places its DaemonSets.
	operandPrefix = "nvidia.com/gpu.deploy."
)

var (
	imageGPULabels    = labels.Set{labelGPUPresent: "true"}
	operatorGPULabels = labels.Set{labelGPUPresent: "true", operandPrefix + "dra-driver": "true"}
	// discoveredGPULabels are Node Feature Discovery's. Its settings decide which of them it sets.
	discoveredGPULabels = labels.Set{
		"feature.node.kubernetes.io/pci-10de.present":      "true",
		"feature.node.kubernetes.io/pci-0300_10de.present": "true",
		"feature.node.kubernetes.io/pci-0302_10de.present": "true",
	}
)

// withGPULabels returns the labels of a node with NVIDIA GPUs, and those that its image and DaemonSets are about to add.
// Any that its source's other nodes have shown are among its own already.
func (s *Cache) withGPULabels(node *cluster.Node) labels.Set {
	var added labels.Set
	if s.imageLabelsGPUs(node) {
		added = imageGPULabels
	}
	if slices.ContainsFunc(s.daemons.entries, func(d daemonEntry) bool { return DiscoversFeatures(d.Name) && d.matches(node) }) {
		added = labels.Merge(added, discoveredGPULabels)
		if slices.ContainsFunc(s.daemons.entries, daemonEntry.isOfGPUOperator) {
			added = labels.Merge(added, operatorGPULabels)
		}
	}
	return labels.Merge(added, node.Labels)
}

func (s *Cache) imageLabelsGPUs(node *cluster.Node) bool {
	provisioner := s.sourceOf(node.Source).provisioner
	image, _ := catalog.ImageFor(node.Type, provisioner.Status.AMIs)
	if image.Name == "" && s.options.Offline { // Files that name no image stand for the family's newest.
		return catalog.FamilyOf(provisioner.Spec.Provider.AMIFamily).GPULabelSince != ""
	}
	return catalog.LabelsGPUNodes(image)
}

// DiscoversFeatures reports whether a DaemonSet with this name is the worker of Node Feature Discovery.
func DiscoversFeatures(name string) bool {
	return strings.Contains(name, "node-feature-discovery") || strings.Contains(name, "nfd-worker")
}

func (d daemonEntry) isOfGPUOperator() bool {
	placesOperand := func(key string) bool { return strings.HasPrefix(key, operandPrefix) }
	return strings.Contains(d.Name, "gpu-operator") || slices.ContainsFunc(lo.Keys(d.Shape.NodeSelector), placesOperand)
}
