apiVersion: v1
kind: List
items:
  - apiVersion: karpenter.sh/v1beta1
    kind: NodePool
    metadata: {name: batch}
    spec:
      template:
        metadata: {}
        spec:
          nodeClassRef: {apiVersion: karpenter.k8s.aws/v1beta1, kind: EC2NodeClass, name: batch}
          requirements:
            - {key: karpenter.sh/capacity-type, operator: In, values: [spot]}
            - {key: beta.kubernetes.io/instance-type, operator: In, values: [m5.large, m5.xlarge]}
          kubelet: {podsPerCore: 4}
          resources: {}
      disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 30s, expireAfter: Never}
  - apiVersion: karpenter.k8s.aws/v1beta1
    kind: EC2NodeClass
    metadata: {name: batch}
    spec:
      amiFamily: AL2
      amiSelectorTerms: [{id: ami-0123456789abcdef0}]
      instanceProfile: batch-nodes
      context: batch-context
      subnetSelectorTerms: [{id: subnet-0123456789abcdef0}]
      securityGroupSelectorTerms: [{name: batch}]
      userData: "#!/bin/bash\nyum install -y htop\n"
