apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: general
  labels: {owner: platform, app.kubernetes.io/managed-by: Helm}
  annotations: {karpenter.sh/nodepool-hash: "123"}
spec:
  weight: 10
  limits: {cpu: 1000, memory: 4000Gi}
  template:
    metadata:
      labels: {team: web, kubernetes.io/arch: arm64}
      annotations: {example.com/owner: web}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r], minValues: 2}
        - {key: karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz, operator: Gt, values: ["3000"]}
      taints: [{key: team, value: web, effect: NoSchedule}]
      startupTaints:
        - {key: node.cilium.io/agent-not-ready, value: "true", effect: NoExecute}
        - {key: karpenter.sh/unregistered, effect: NoExecute}
      expireAfter: 168h0m0s
      terminationGracePeriod: 90m
  disruption:
    consolidationPolicy: WhenEmptyOrUnderutilized
    consolidateAfter: 1m
    budgets:
      - {nodes: 20%, reasons: [Empty, Drifted]}
      - {nodes: "0", schedule: 0 9 * * mon-fri, duration: 8h}
status:
  resources: {cpu: "8"}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: bare}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: missing}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  context: my-context
  role: KarpenterNodeRole
  amiSelectorTerms: [{alias: bottlerocket@latest}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: prod}}]
  securityGroupSelectorTerms: [{id: sg-0123456789abcdef0}]
  capacityReservationSelectorTerms: [{tags: {team: web}, ownerID: "111122223333"}]
  placementGroupSelector: {name: spread}
  ipPrefixCount: 1
  tags: {cost-center: "42"}
  kubelet: {maxPods: 110, kubeReserved: {cpu: 200m}, evictionHard: {memory.available: 5%}, registryPullQPS: 10}
  blockDeviceMappings:
    - deviceName: /dev/xvdb
      ebs: {volumeSize: 100Gi, volumeType: gp3, volumeInitializationRate: 100}
  userData: |
    [settings.kernel]
    lockdown = "integrity"
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: windows}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: windows}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: windows}
spec:
  amiSelectorTerms: [{alias: windows2022@latest}]
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: discount}
spec: {priceAdjustment: -10%}
