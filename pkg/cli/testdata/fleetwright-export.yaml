# A cluster that runs Fleetwright. One node is too large, and two are kept by a pod each.
apiVersion: v1
kind: List
items:
- apiVersion: fleetwright.sh/v1alpha1
  kind: Provisioner
  metadata: {name: default}
  spec:
    requirements:
      - {key: karpenter.k8s.aws/instance-family, operator: In, values: [c5]}
      - {key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a]}
    limits: {cpu: "100"}
    disruption: {expireAfter: Never, budgets: [{nodes: 100%}]}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: db, namespace: shop, uid: db, generation: 1}
  spec: {maxUnavailable: 0, selector: {matchLabels: {app: db}}}
  status: {observedGeneration: 1, disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1}
- apiVersion: fleetwright.sh/v1alpha1
  kind: Machine
  metadata: {name: default-x7k2p, creationTimestamp: "2026-01-02T03:04:05Z"}
  spec:
    provisioner: default
    capacityType: on-demand
    candidates: [{instanceType: c5.4xlarge, zones: [us-east-1a]}]
    shapes: [{id: a, count: 9, example: shop/web-abc-1}]
  status:
    instanceType: c5.4xlarge
    zone: us-east-1a
    pricePerHour: "0.68"
    providerID: aws:///us-east-1a/i-roomy
    conditions:
      - {type: Launched, status: "True", reason: Launched, message: "", lastTransitionTime: "2026-01-02T03:05:00Z"}
      - {type: Registered, status: "True", reason: Registered, message: "", lastTransitionTime: "2026-01-02T03:05:00Z"}
      - {type: Initialized, status: "True", reason: Initialized, message: "", lastTransitionTime: "2026-01-02T03:05:00Z"}
      - {type: Delivered, status: "True", reason: Delivered, message: "", lastTransitionTime: "2026-01-02T03:05:00Z"}
- apiVersion: v1
  kind: Node
  metadata:
    name: roomy
    uid: roomy
    labels: {node.kubernetes.io/instance-type: c5.4xlarge, topology.kubernetes.io/zone: us-east-1a, fleetwright.sh/provisioner: default}
  spec: {providerID: "aws:///us-east-1a/i-roomy"}
  status:
    allocatable: {cpu: 15890m, memory: 28Gi, pods: "58"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Node
  metadata:
    name: guarded
    uid: guarded
    labels: {node.kubernetes.io/instance-type: c5.large, topology.kubernetes.io/zone: us-east-1a, fleetwright.sh/provisioner: default}
  spec: {providerID: "aws:///us-east-1a/i-guarded"}
  status:
    allocatable: {cpu: 1930m, memory: 3Gi, pods: "58"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Node
  metadata:
    name: annotated
    uid: annotated
    labels: {node.kubernetes.io/instance-type: c5.xlarge, topology.kubernetes.io/zone: us-east-1a, fleetwright.sh/provisioner: default}
  spec: {providerID: "aws:///us-east-1a/i-annotated"}
  status:
    allocatable: {cpu: 3920m, memory: 6Gi, pods: "58"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-abc-1
    namespace: shop
    uid: web-abc-1
    labels: {app: web, pod-template-hash: abc}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-abc, uid: web-abc, controller: true}]
  spec: {nodeName: roomy, containers: [{name: main, resources: {requests: {cpu: "3", memory: 256Mi}}}]}
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
- apiVersion: v1
  kind: Pod
  metadata:
    name: db-0
    namespace: shop
    uid: db-0
    labels: {app: db, pod-template-hash: abc}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: db, controller: true}]
  spec: {nodeName: guarded, containers: [{name: main, resources: {requests: {cpu: 100m, memory: 256Mi}}}]}
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
- apiVersion: v1
  kind: Pod
  metadata:
    name: train-1
    namespace: ml
    uid: train-1
    annotations: {karpenter.sh/do-not-disrupt: "true"}
    labels: {app: train, pod-template-hash: abc}
    ownerReferences: [{apiVersion: apps/v1, kind: Job, name: train, uid: train, controller: true}]
  spec: {nodeName: annotated, containers: [{name: main, resources: {requests: {cpu: "3", memory: 256Mi}}}]}
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
- apiVersion: v1
  kind: Pod
  metadata:
    name: huge-1
    namespace: ml
    uid: huge-1
    labels: {app: huge, pod-template-hash: abc}
    ownerReferences: [{apiVersion: apps/v1, kind: Job, name: huge, uid: huge, controller: true}]
  spec: {containers: [{name: main, resources: {requests: {cpu: "200", memory: 256Mi}}}]}
  status: {phase: Pending, conditions: [{type: Ready, status: "False"}]}
