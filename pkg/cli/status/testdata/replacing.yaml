# Laid over the export: its large node is being replaced.
apiVersion: v1
kind: List
items:
- apiVersion: fleetwright.sh/v1alpha1
  kind: Machine
  metadata: {name: default-x7k2p, creationTimestamp: "2026-01-02T03:04:05Z"}
  spec:
    provisioner: default
    capacityType: on-demand
    candidates: [{instanceType: c5.4xlarge, zones: [us-east-1a]}]
    delivery: Bind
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
      - {type: Outdated, status: "True", reason: Drifted, message: spec.labels changed, lastTransitionTime: "2026-01-02T23:00:00Z"}
    disruption: {action: a1, reason: Underutilized, message: a smaller node will do, since: "2026-01-03T00:00:00Z", savingPerHour: "0.51"}
    verdict: {reason: Disrupting}
- apiVersion: fleetwright.sh/v1alpha1
  kind: Machine
  metadata: {name: default-m4q9z, creationTimestamp: "2026-01-02T03:04:05Z"}
  spec:
    provisioner: default
    capacityType: on-demand
    candidates: [{instanceType: c5.xlarge, zones: [us-east-1a]}]
    action: a1
    replaces: [default-x7k2p]
  status:
    instanceType: c5.xlarge
    zone: us-east-1a
    pricePerHour: "0.17"
    providerID: aws:///us-east-1a/i-new
    conditions: [{type: Ready, status: "False", reason: Booting, message: "", lastTransitionTime: "2026-01-03T00:00:01Z"}]
