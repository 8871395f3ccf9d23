# GPU nodes for pods that ask for their devices with resource claims. It needs Kubernetes 1.34 or later.
apiVersion: fleetwright.sh/v1alpha1
kind: Provisioner
metadata:
  name: resource-claims
spec:
  requirements:
    - {key: karpenter.k8s.aws/instance-family, operator: In, values: [g4dn, g5, g6]}
  labels:
    # The driver's DaemonSet selects this label, which AWS's images set only from Kubernetes 1.35.
    nvidia.com/gpu.present: "true"
  taints:
    - {key: nvidia.com/gpu, effect: NoSchedule}
  limits:
    nodes: "4"
---
# In a real cluster, NVIDIA's chart installs this class and the DaemonSet below, so leave both out.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: gpu.nvidia.com
spec:
  selectors:
    - cel:
        expression: device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'gpu'
---
# The sandbox knows the driver by its image, and publishes a node's GPUs once this pod is Ready there.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: dra-driver-nvidia-gpu-kubelet-plugin
spec:
  selector:
    matchLabels: {app: dra-driver-nvidia-gpu}
  template:
    metadata:
      labels: {app: dra-driver-nvidia-gpu}
    spec:
      nodeSelector:
        nvidia.com/gpu.present: "true"
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: gpus
          image: nvcr.io/nvidia/dra-driver-nvidia-gpu:v0.5.0
          resources:
            requests: {cpu: 50m, memory: 64Mi}
---
# One GPU with at least 20 GiB, which rules out the cheaper g4dn.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: large-gpu
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: gpu.nvidia.com
            selectors:
              - cel:
                  expression: device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('20Gi')) >= 0
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: inference
spec:
  selector:
    matchLabels: {app: inference}
  template:
    metadata:
      labels: {app: inference}
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      resourceClaims:
        - {name: gpu, resourceClaimTemplateName: large-gpu}
      containers:
        - name: inference
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: "2", memory: 8Gi}
            claims:
              - name: gpu
