apiVersion: karpenter.sh/v1alpha5
kind: Provisioner
metadata: {name: default}
spec:
  providerRef: {name: default}
  consolidation: {enabled: true}
  ttlSecondsUntilExpired: 2592000
  limits:
    resources: {cpu: 1k}
  kubeletConfiguration: {maxPods: 58, containerRuntime: containerd}
---
apiVersion: karpenter.k8s.aws/v1alpha1
kind: AWSNodeTemplate
metadata: {name: default}
spec:
  context: template-context
  amiFamily: Bottlerocket
  subnetSelector: {Name: "private-a, private-b", tier: app}
  securityGroupSelector: {aws-ids: "sg-0123456789abcdef0,sg-0123456789abcdef1"}
  amiSelector: {"aws::name": "bottlerocket-*", "aws::owners": amazon}
---
apiVersion: karpenter.sh/v1alpha5
kind: Provisioner
metadata: {name: inline}
spec:
  ttlSecondsAfterEmpty: 30
  labels: {team: ml}
  requirements:
    - {key: karpenter.k8s.aws/instance-family, operator: In, values: [g5]}
  provider:
    apiVersion: extensions.karpenter.sh/v1alpha1
    kind: AWS
    context: inline-context
    instanceProfile: ml-nodes
    launchTemplate: mine
    subnetSelector: {karpenter.sh/discovery: prod}
