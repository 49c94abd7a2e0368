#!/bin/sh
# The first process of new network, mount, pid, uts and ipc namespaces. It makes the machine
# read-only, and then runs its arguments. If a step fails, nothing is run.
set -eu
[ $$ = 1 ] || { echo "not in a pid namespace of its own" >&2; exit 1; }

# Without "bind", the machine's own filesystem would turn read-only.
read_only() {
    mount -n -o remount,bind,ro "$1"
}

# Lays a file with this text over one of the machine's.
cover() {
    copy="$(mktemp -p /dev/shm)"
    echo "$2" >"$copy"
    chmod 644 "$copy"
    mount -n --bind "$copy" "$1"
}

# crun takes version 1 or 2 of cgroups, and refuses both at once.
if mountpoint -q /sys/fs/cgroup/unified; then
    umount -n /sys/fs/cgroup/unified
fi
# That includes the cgroups, to which containerd's shim writes even when it is told not to.
mounts="$(cut -d' ' -f2 /proc/mounts | grep -Ev '^/(proc|dev|run)(/|$)')"
for target in $mounts; do
    read_only "$(printf %b "$target")"
done
# Only /proc/sys/net belongs to these namespaces.
mount -n --bind /proc/sys /proc/sys
mount -n --bind /proc/sys/net /proc/sys/net
read_only /proc/sys

# All that the cluster writes goes here, and so is gone with its last process.
mount -n -t tmpfs tmpfs /dev/shm
mount -n --bind /dev/null /dev/kmsg
cover /etc/resolv.conf "nameserver 127.0.0.1"
cover /etc/hosts "127.0.0.1 localhost
$HOSTS"
mount -n -t tmpfs tmpfs /run

hostname cluster
ip link set lo up
ip link add bridge0 type bridge
ip address add "$GATEWAY/24" dev bridge0
ip address add "$API_SERVER/32" dev bridge0
ip link set bridge0 up

# Not exec, as this shell collects the orphans.
"$@"
exit
