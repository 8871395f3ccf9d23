# Fingerprints as Machines store them. Add to this file, and never change an entry.
- name: nothing set
  spec: {}
  fingerprint: v1
- name: defaults spelt out
  spec:
    kubelet: {cpuCFSQuota: true, podsPerCore: 0}
    provider:
      amiFamily: AL2023
      metadataOptions: {httpEndpoint: enabled, httpPutResponseHopLimit: 1, httpTokens: required}
  fingerprint: v1
- name: only settings that do not change a node
  spec:
    weight: 50
    limits: {cpu: "100"}
    delivery: Scheduler
    disruption: {consolidation: WhenEmpty, expireAfter: 24h, budgets: [{nodes: "1"}]}
    pricing: {nodeFee: "0.02"}
    requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}]
    provider:
      amiMinimumAge: 72h
      amiSelectorTerms: [{alias: al2023@latest}]
      subnetSelectorTerms: [{tags: {tier: private}}]
  fingerprint: v1
- name: sets in one order
  spec:
    taints: [{key: a, effect: NoSchedule}, {key: b, value: c, effect: NoExecute}]
    kubelet: {systemReserved: {cpu: "1", memory: 1Gi}}
    provider:
      blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 50Gi}}]
  fingerprint: &sets v1 taints=8374a388ee kubelet.systemReserved=c5ab8dda32 provider.blockDeviceMappings=e171c95543
- name: the same in another order and other units, with defaults spelt out
  spec:
    taints: [{key: b, value: c, effect: NoExecute}, {key: a, effect: NoSchedule}]
    kubelet: {systemReserved: {memory: "1073741824", cpu: 1000m}}
    provider:
      blockDeviceMappings:
        - deviceName: /dev/xvda
          ebs: {volumeSize: 51200Mi, volumeType: gp3, encrypted: true, deleteOnTermination: true}
  fingerprint: *sets
- name: everything set
  spec:
    labels: {team: web, tier: "1"}
    annotations: {example.com/owner: web}
    taints: [{key: team, value: web, effect: NoSchedule}]
    startupTaints: [{key: node.cilium.io/agent-not-ready, effect: NoExecute}]
    kubelet:
      maxPods: 110
      podsPerCore: 10
      kubeReserved: {cpu: 200m}
      systemReserved: {memory: 100Mi}
      evictionHard: {memory.available: 5%}
      evictionSoft: {memory.available: 10%}
      evictionSoftGracePeriod: {memory.available: 1m}
      evictionMaxPodGracePeriod: 60
      imageGCHighThresholdPercent: 80
      imageGCLowThresholdPercent: 0
      cpuCFSQuota: false
      clusterDNS: [10.0.0.10, 10.0.0.11]
    provider:
      context: my-context
      amiFamily: Bottlerocket
      role: nodes
      instanceProfile: nodes
      userData: "[settings]\nmotd = \"<hello & welcome>\"\n"
      tags: {cost-centre: "42"}
      blockDeviceMappings:
        - deviceName: /dev/xvdb
          rootVolume: true
          ebs: {volumeSize: 100Gi, volumeType: io2, iops: 4000, throughput: 250, encrypted: false, kmsKeyID: key, snapshotID: snap-1, deleteOnTermination: false}
      instanceStorePolicy: RAID0
      metadataOptions: {httpEndpoint: disabled, httpProtocolIPv6: enabled, httpPutResponseHopLimit: 2, httpTokens: optional}
      detailedMonitoring: true
      placementGroup: close
      associatePublicIPAddress: false
      network: {prefixDelegation: true, reservedENIs: 1, podENIs: true}
  fingerprint: v1 labels=3ffa4fa726 annotations=64d7dc53a3 taints=596fc1c152 startupTaints=c9b6257c2d kubelet.maxPods=9bdb2af679 kubelet.podsPerCore=4a44dc1536 kubelet.kubeReserved=869ca2901e kubelet.systemReserved=4becf5a9ce kubelet.evictionHard=3d81808e3e kubelet.evictionSoft=b7493ac446 kubelet.evictionSoftGracePeriod=2d4bfa4ae9 kubelet.evictionMaxPodGracePeriod=39fa9ec190 kubelet.imageGCHighThresholdPercent=48449a14a4 kubelet.imageGCLowThresholdPercent=5feceb66ff kubelet.cpuCFSQuota=fcbcf16590 kubelet.clusterDNS=60c21eb003 provider.context=79bb1657a9 provider.amiFamily=2fb8befdab provider.role=bbef1c1993 provider.instanceProfile=bbef1c1993 provider.userData=5de67c1bd8 provider.tags=717211c017 provider.blockDeviceMappings=fc8186d5d4 provider.instanceStorePolicy=49ba8d156a provider.metadataOptions.httpEndpoint=f693b9deb8 provider.metadataOptions.httpProtocolIPv6=6e30bc5c15 provider.metadataOptions.httpPutResponseHopLimit=d4735e3a26 provider.metadataOptions.httpTokens=47d1d0b333 provider.detailedMonitoring=b5bea41b6c provider.placementGroup=9795924736 provider.associatePublicIPAddress=fcbcf16590 provider.network.prefixDelegation=b5bea41b6c provider.network.reservedENIs=6b86b273ff provider.network.podENIs=b5bea41b6c
