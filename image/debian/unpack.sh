#!/bin/sh
# Unpacks $RUNG_PACKAGE into $RUNG_DIR, with the package lists that mmdebstrap
# has just checked. Leaves its name and version in $RUNG_SCRATCH/unpacked.
set -eu
export APT_CONFIG="$MMDEBSTRAP_APT_CONFIG"
cd "$RUNG_SCRATCH"

name=$RUNG_PACKAGE
for _ in 1 2 3 4; do
	about=$(apt-cache -o APT::Cmd::Pattern-Only=true show --no-all-versions "$name")
	printf '%s\n' "$about" | grep -Eqi '^Section: metapackages|^Description.*(meta-?package|dependency package)' || break
	name=$(printf '%s\n' "$about" | sed -n 's/^Depends: \([a-z0-9][a-z0-9.+-]*\).*/\1/p')
done

apt-get -qq -o APT::Cmd::Pattern-Only=true -o APT::Sandbox::User=root download "$name"
dpkg-deb --fsys-tarfile ./*.deb >files.tar
tar -x --no-same-owner --no-same-permissions --no-overwrite-dir -f files.tar -C "$RUNG_DIR"
dpkg-deb --show ./*.deb >unpacked
