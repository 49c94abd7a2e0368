#!/bin/sh
# The first process of a node's namespaces, inside the cluster's. It keeps its files in the folder $2.
set -eu
[ $$ = 1 ] || { echo "not in a pid namespace of its own" >&2; exit 1; }
name="$1" folder="$2"

# This /proc is new, and so writable again.
mount -n --bind /proc/sys /proc/sys
mount -n --bind /proc/sys/net /proc/sys/net
mount -n -o remount,bind,ro /proc/sys

mkdir -p "$folder/lib" "$folder/log" "$folder/covers"
mount -n -t tmpfs tmpfs /run
mount -n --bind "$folder/lib" /var/lib
mount -n --bind "$folder/log" /var/log

cover() {
    echo "$2" >"$folder/covers/${1##*/}"
    mount -n --bind "$folder/covers/${1##*/}" "$1"
}
# The values that the kubelet wants, so that it has none to write.
cover /proc/sys/vm/overcommit_memory 1
cover /proc/sys/vm/panic_on_oom 0
cover /proc/sys/kernel/panic 10
cover /proc/sys/kernel/panic_on_oops 1
cover /proc/sys/kernel/keys/root_maxkeys 1000000
cover /proc/sys/kernel/keys/root_maxbytes 25000000

hostname "$name"
ip link set lo up
# These namespaces began private, so nothing is shared with the machine.
mount -n --make-rshared /
touch "$folder/ready"

# Waiting collects the orphans.
while :; do sleep 3600; done
