#!/bin/sh
# crun with no cgroups. A container's /sys/fs/cgroup is an empty tmpfs.
previous=
for argument; do
    if [ "$previous" = --bundle ]; then
        sed -i 's/"type":"cgroup","source":"cgroup"/"type":"tmpfs","source":"tmpfs"/' "$argument/config.json"
    fi
    previous="$argument"
done
exec crun --cgroup-manager=disabled "$@"
