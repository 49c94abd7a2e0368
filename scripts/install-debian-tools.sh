#!/bin/sh
# Puts the test programs that conda-forge lacks in FOLDER/bin. Those not on PATH are unpacked from
# Debian's packages, which needs no root and starts no service.
set -eu

mkdir -p "${1:?usage: install-debian-tools.sh FOLDER}/bin"
prefix="$(cd "$1" && pwd)"

# Links PROGRAM if it is on PATH. Otherwise fails, and leaves it to the caller.
link() {
    found="$(command -v "$1")" && ln -sf "$found" "$prefix/bin/$1"
}

unpack() {
    "$(dirname "$0")/unpack-debian.sh" "$prefix" "$@" && return
    echo "Or put promtool, docker-registry and luacheck on PATH, and run this again." >&2
    exit 1
}

if ! link promtool; then
    unpack prometheus
    # Later releases of Debian have it in a package of its own.
    [ -x "$prefix/usr/bin/promtool" ] || unpack promtool
    ln -sf ../usr/bin/promtool "$prefix/bin/"
fi

if ! link docker-registry; then
    unpack docker-registry
    ln -sf ../usr/bin/docker-registry "$prefix/bin/"
fi

if ! link luacheck; then
    unpack lua-check lua-argparse lua-filesystem
    rm -f "$prefix/bin/luacheck"
    cat >"$prefix/bin/luacheck" <<'WRAPPER'
#!/bin/sh
root="$(dirname "$0")/.."
LUA_PATH="$root/usr/share/lua/5.1/?.lua;$root/usr/share/lua/5.1/?/init.lua" \
LUA_CPATH="$(echo "$root"/usr/lib/*/lua/5.1)/?.so" \
    exec "$root/../env/bin/lua" "$root/usr/bin/luacheck" "$@"
WRAPPER
    chmod +x "$prefix/bin/luacheck"
fi
