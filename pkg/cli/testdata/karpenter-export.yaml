# A cluster that runs Karpenter, exported without its DaemonSets.
apiVersion: v1
kind: List
items:
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: general}
  spec:
    template:
      spec:
        nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
        requirements:
          - {key: karpenter.k8s.aws/instance-family, operator: In, values: [c5]}
          - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
- apiVersion: karpenter.k8s.aws/v1
  kind: EC2NodeClass
  metadata: {name: default}
  spec: {amiSelectorTerms: [{alias: al2023@latest}], role: nodes}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: shop, uid: web}
  spec:
    replicas: 2
    template:
      spec:
        nodeSelector: {karpenter.sh/nodepool: general}
        containers: [{name: main, resources: {requests: {cpu: 1500m, memory: 256Mi}}}]
- apiVersion: v1
  kind: Node
  metadata:
    name: big-1
    uid: big-1
    labels: {node.kubernetes.io/instance-type: c5.2xlarge, topology.kubernetes.io/zone: us-east-1a, karpenter.sh/nodepool: general}
  spec: {providerID: "aws:///us-east-1a/i-big-1"}
  status:
    allocatable: {cpu: 7910m, memory: 14Gi, pods: "58"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Node
  metadata:
    name: big-2
    uid: big-2
    labels: {node.kubernetes.io/instance-type: c5.2xlarge, topology.kubernetes.io/zone: us-east-1a, karpenter.sh/nodepool: general}
  spec: {providerID: "aws:///us-east-1a/i-big-2"}
  status:
    allocatable: {cpu: 7910m, memory: 14Gi, pods: "58"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Node
  metadata:
    name: system
    uid: system
    labels: {node.kubernetes.io/instance-type: c5.large, topology.kubernetes.io/zone: us-east-1a, eks.amazonaws.com/nodegroup: system}
  spec: {providerID: "aws:///us-east-1a/i-system"}
  status:
    allocatable: {cpu: 1930m, memory: 3Gi, pods: "58"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Node
  metadata:
    name: future
    uid: future
    labels: {node.kubernetes.io/instance-type: z99.large, topology.kubernetes.io/zone: us-east-1a, team: lab}
  spec: {providerID: "aws:///us-east-1a/i-future"}
  status:
    allocatable: {cpu: 1930m, memory: 3Gi, pods: "58"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-abc-1
    namespace: shop
    uid: web-abc-1
    labels: {app: web, pod-template-hash: abc}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-abc, uid: web-abc, controller: true}]
  spec: {nodeName: big-1, nodeSelector: {karpenter.sh/nodepool: general}, containers: [{name: main, resources: {requests: {cpu: 1500m, memory: 256Mi}}}]}
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-abc-2
    namespace: shop
    uid: web-abc-2
    labels: {app: web, pod-template-hash: abc}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-abc, uid: web-abc, controller: true}]
  spec: {nodeName: big-2, nodeSelector: {karpenter.sh/nodepool: general}, containers: [{name: main, resources: {requests: {cpu: 1500m, memory: 256Mi}}}]}
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
- apiVersion: v1
  kind: Pod
  metadata:
    name: logs-1
    namespace: kube-system
    uid: logs-1
    labels: {app: logs, pod-template-hash: abc}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, uid: logs, controller: true}]
  spec: {nodeName: big-1, containers: [{name: main, resources: {requests: {cpu: 100m, memory: 256Mi}}}]}
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
- apiVersion: v1
  kind: Pod
  metadata:
    name: karpenter-abc-1
    namespace: kube-system
    uid: karpenter-abc-1
    labels: {app: karpenter, pod-template-hash: abc}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: karpenter-abc, uid: karpenter-abc, controller: true}]
  spec: {nodeName: system, nodeSelector: {eks.amazonaws.com/nodegroup: system}, containers: [{name: main, resources: {requests: {cpu: "1", memory: 256Mi}}}]}
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
