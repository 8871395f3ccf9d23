package kubelet

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
)

// SlicesWipedAfter is how long a kubelet keeps the ResourceSlices of a driver that has stopped, so that it can be upgraded.
const SlicesWipedAfter = 30 * time.Second

// A deviceDriver is a driver for resource claims. Its DaemonSet is known by the last part of its image's repository.
type deviceDriver struct {
	name     string
	images   []string
	discover func(awssim.Instance, *catalog.InstanceType) []resourcev1.Device
}

var deviceDrivers = []deviceDriver{
	{"gpu.nvidia.com", []string{"dra-driver-nvidia-gpu", "k8s-dra-driver-gpu"}, discoverGPUs},
	{"neuron.aws.com", []string{"neuron-dra-driver"}, discoverNeuronDevices},
	{"dra.net", []string{"dranet"}, discoverEFAs},
}

func (d deviceDriver) runsIn(pod *corev1.Pod) bool {
	return podReady(pod) && lo.FromPtr(metav1.GetControllerOfNoCopy(pod)).Kind == "DaemonSet" &&
		slices.ContainsFunc(pod.Spec.Containers, func(container corev1.Container) bool {
			repository, _, _ := strings.Cut(container.Image[strings.LastIndex(container.Image, "/")+1:], "@")
			repository, _, _ = strings.Cut(repository, ":")
			return slices.Contains(d.images, repository)
		})
}

// ResourceSlices returns what the drivers among a Node's pods publish: one pool of one slice for each that finds a device.
func ResourceSlices(
	node *corev1.Node, pods []*corev1.Pod, instance awssim.Instance, hardware *catalog.InstanceType,
) []*resourcev1.ResourceSlice {
	return lo.FilterMap(deviceDrivers, func(driver deviceDriver, _ int) (*resourcev1.ResourceSlice, bool) {
		if !slices.ContainsFunc(pods, driver.runsIn) {
			return nil, false
		}
		found := driver.discover(instance, hardware)
		return &resourcev1.ResourceSlice{
			ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprintf("%s-%s-%.5s", node.Name, driver.name, serial(instance, driver.name)), OwnerReferences: OwnedBy(node),
			},
			Spec: resourcev1.ResourceSliceSpec{
				Driver: driver.name, NodeName: new(node.Name), Devices: found,
				Pool: resourcev1.ResourcePool{Name: node.Name, Generation: 1, ResourceSliceCount: 1},
			},
		}, len(found) > 0
	})
}

// serial returns hexadecimal digits that identify one part of one instance.
func serial(instance awssim.Instance, part string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(instance.ID+"/"+part)))
}
