apiVersion: v2
name: fleetwright
description: Launches the cheapest set of EC2 instances that runs a cluster's pods.
type: application
# "make release" stamps both.
version: 0.0.0-dev
appVersion: dev
# The CRDs' rules call isIP, which an API server accepts in a new CRD from 1.31 on. The tests run on 1.34.
kubeVersion: ">=1.31.0-0"
