package state

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// customNetworking is the setting under which the VPC CNI gives pods the addresses of other subnets than their node's.
var customNetworking = corev1.EnvVar{Name: "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG", Value: "true"}

func hasCustomNetworking(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(spec.Containers, func(container corev1.Container) bool {
		return slices.ContainsFunc(container.Env, func(variable corev1.EnvVar) bool {
			return variable.Name == customNetworking.Name && strings.EqualFold(variable.Value, customNetworking.Value)
		})
	})
}
