# An Auto Scaling group of two nodes, the first on-demand and the rest spot.
# It needs the feature gates MachinePools and, for rolls, MachinePoolMachines.
apiVersion: fleetwright.sh/v1alpha1
kind: MachinePool
metadata:
  name: workers
spec:
  minSize: 1
  maxSize: 5
  replicas: 2 # or, to follow demand, autoscaling: {}
  instanceTypes: [m6a.large, m6i.large, m5.large]
  spot:
    onDemandBase: 1
  labels:
    example.com/pool: workers
  provider:
    tags:
      team: platform
