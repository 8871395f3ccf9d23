package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// vpcCNI is the name of the VPC CNI's DaemonSet.
const vpcCNI = "aws-node"

// otherCNIs are the DaemonSets of the network plugins that are run in its place.
var otherCNIs = []string{"antrea-agent", "calico-node", "canal", "cilium", "kube-flannel-ds", "weave-net"}

// customNetworking is the setting under which the VPC CNI gives pods the addresses of other subnets than their node's.
var customNetworking = corev1.EnvVar{Name: "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG", Value: "true"}

func hasCustomNetworking(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(spec.Containers, func(container corev1.Container) bool {
		return slices.ContainsFunc(container.Env, func(variable corev1.EnvVar) bool {
			return variable.Name == customNetworking.Name && strings.EqualFold(variable.Value, customNetworking.Value)
		})
	})
}

// podsUseNodeSubnets reports whether pods get their addresses from their node's subnet. In a cluster without the VPC CNI,
// a pod limit of the user's own is a sign of another CNI.
func (s *Snapshot) podsUseNodeSubnets(ownPodLimit bool) bool {
	otherCNI := ownPodLimit
	for _, daemon := range s.Daemons {
		if daemon.Name == vpcCNI {
			return !daemon.CustomNetworking
		}
		otherCNI = otherCNI || slices.Contains(otherCNIs, daemon.Name)
	}
	return !otherCNI
}
