#!/bin/sh
# A pipeline's `helm upgrade`, with Tranche waiting in Helm's place.
#
# Helm 4's --wait counts a pause against its timeout, and --rollback-on-failure then undoes a healthy
# release. Helm 3's --wait returns before any pod is replaced. So pass neither, nor --atomic.
#
# The exit code is that of `kubectl tranche wait`. A timeout leaves the release where it is.
set -eu

usage="usage: [TIMEOUT=24h] upgrade.sh NAMESPACE ROLLOUT RELEASE CHART [HELM FLAGS]"
namespace="${1:?$usage}"
rollout="${2:?$usage}"
release="${3:?$usage}"
shift 2

helm upgrade --install --namespace "$namespace" "$@"
# With the manifest, going back to the stable values after a rollback is a success.
helm get manifest --namespace "$namespace" "$release" |
    kubectl tranche wait "$rollout" --namespace "$namespace" --timeout "${TIMEOUT:-24h}" --filename -
