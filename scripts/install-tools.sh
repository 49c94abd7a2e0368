#!/bin/sh
# Installs the programs that the tests and the demo run, from conda-forge, into the folder given.
set -eu

folder="${1:?usage: install-tools.sh FOLDER}" conda="$(dirname "$0")/conda.sh"

# The oldest release that the chart's kubeVersion allows.
"$conda" "$folder-oldest" kubernetes-server=1.30.3

exec "$conda" "$folder" \
    kubernetes-server=1.34.3 \
    kubernetes-client=1.34.3 \
    etcd=3.4.16 \
    kubernetes-helm=4.2.0 \
    prometheus=2.34.0 \
    oras=1.2.3 \
    lua=5.1.5 \
    actionlint=1.7.12 \
    shellcheck=0.11.0
