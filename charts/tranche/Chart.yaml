apiVersion: v2
name: tranche
description: Staged releases for unmodified Kubernetes workloads
type: application
# The first with ValidatingAdmissionPolicy v1, and with match conditions as a stable feature.
kubeVersion: ">=1.30.0-0"
version: 0.2.0
appVersion: 0.2.0
