# A node as kubectl exports one. BenchmarkLargeInput fills in the variables.
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: '2026-01-01T00:00:00Z'
  labels: {kubernetes.io/arch: amd64, kubernetes.io/hostname: node-$NODE, kubernetes.io/os: linux, node.kubernetes.io/instance-type: m5.4xlarge,
    topology.kubernetes.io/zone: us-east-1$ZONE}
  name: node-$NODE
  uid: node-$NODE
spec: {providerID: 'aws:///us-east-1$ZONE/i-$NODE'}
status:
  allocatable: {cpu: 15890m, memory: 58Gi, pods: '234'}
  conditions:
  - {status: 'True', type: Ready}
  images:
  - names: ['example.com/a0@sha256:abababababababababababababababababababababababababababababababab', 'example.com/a0:1']
    sizeBytes: 12345678
