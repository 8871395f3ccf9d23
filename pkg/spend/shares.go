package spend

import (
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/words"
)

const (
	// At these dollars an hour, memory and vCPUs add up to the list price of a general-purpose type.
	gibPrice  = 0.0037
	vCPUPrice = cluster.GiBPerVCPU * gibPrice
	// leastAcceleratorShare is for the types that cost little more than their CPU and memory.
	leastAcceleratorShare = 0.25
	// slicesPerGPU is how many compute slices a GPU has under MIG.
	slicesPerGPU = 7
)

// shares holds the share of one node's price that each unit of a request takes. Shares are of the allocatable amounts, so what
// the system reserves is paid for by pods and idle room alike.
type shares struct {
	milliCPU, memoryByte, device float64
	// neuronCore is the part of a device that one core is.
	neuronCore float64
	// claimed holds the accelerators that pods have through resource claims.
	claimed map[*cluster.Pod]float64
}

func sharesOf(snapshot *cluster.Snapshot, node *cluster.Node) shares {
	s := shares{claimed: snapshot.ResourceClaims.ClaimedAccelerators(node)}
	allocatable, requested := &node.Allocatable, &node.Requested
	accelerators := acceleratorShare(node.Type)
	if accelerators > 0 {
		// Neuron devices are offered twice, whole and by the core.
		cores := allocatable.Get(catalog.ResourceNeuronCore)
		s.neuronCore = words.Share(float64(node.Type.NeuronCount), float64(cores))
		room := s.devices(allocatable) - s.neuronCore*float64(cores)
		used := s.devices(requested)
		if len(s.claimed) > 0 {
			room = max(room, float64(node.Type.GPUs()))
			used += lo.SumBy(node.Pods, func(pod *cluster.Pod) float64 { return s.claimed[pod] })
		}
		s.device = words.Share(accelerators, max(room, float64(node.Type.NeuronCount), used))
	}
	cpu, memory := float64(allocatable.MilliCPU)/1000*vCPUPrice, float64(allocatable.Memory)/(1<<30)*gibPrice
	rest := words.Share(1-accelerators, cpu+memory)
	// Pods that request more than the node has share all of it, and no more.
	s.milliCPU = words.Share(rest*cpu, float64(max(allocatable.MilliCPU, requested.MilliCPU)))
	s.memoryByte = words.Share(rest*memory, float64(max(allocatable.Memory, requested.Memory)))
	return s
}

// acceleratorShare returns the share of a type's list price that its CPU and memory do not explain.
func acceleratorShare(t *catalog.InstanceType) float64 {
	if t == nil || t.Windows || t.GPUManufacturer == "" && t.NeuronCount == 0 {
		return 0
	}
	plain := float64(t.VCPU)*vCPUPrice + float64(t.MemoryMiB)/1024*gibPrice
	return max(words.Share(t.OnDemand-plain, t.OnDemand), leastAcceleratorShare)
}

// of returns the share of one of the node's pods.
func (s *shares) of(pod *cluster.Pod) float64 {
	requests := &pod.Shape.Requests
	share := s.milliCPU*float64(requests.MilliCPU) + s.memoryByte*float64(requests.Memory)
	if s.device > 0 {
		share += s.device * (s.devices(requests) + s.claimed[pod])
	}
	return share
}

// devices counts the accelerators in some resources, with parts of one as fractions.
func (s *shares) devices(resources *catalog.Resources) (count float64) {
	for _, amount := range resources.Extended {
		count += float64(amount.Value) * s.devicesPerUnit(amount.Name)
	}
	return count
}

func (s *shares) devicesPerUnit(name corev1.ResourceName) float64 {
	switch name {
	case catalog.ResourceNVIDIAGPU, catalog.ResourceNVIDIAGPU + ".shared",
		catalog.ResourceAMDGPU, catalog.ResourceGaudi, catalog.ResourceNeuron:
		return 1
	case catalog.ResourceNeuronCore:
		return s.neuronCore
	}
	// A MIG profile is named for its slices and its memory, as in 3g.20gb.
	if profile, isMIG := strings.CutPrefix(string(name), "nvidia.com/mig-"); isMIG {
		digits, _, _ := strings.Cut(profile, "g")
		if count, err := strconv.ParseUint(digits, 10, 8); err == nil {
			return float64(count) / slicesPerGPU
		}
	}
	return 0
}
