#!/bin/sh
# Unpacks each of $RUNG_SOURCES under /build/src in the system at $1, and runs make there.
# It is run outside, where apt has the settings and the keys that mmdebstrap gave it.
set -eu
exec >&2
export APT_CONFIG="$MMDEBSTRAP_APT_CONFIG"
root=$1
cd / # A subordinate id may not be let into the folder that Rung was started in.

echo "stage: fetching the sources"
lists=$(find "$root/etc/apt" -name '*.list' -exec sed -n 's/^deb /deb-src /p' {} +)
printf '%s\n' "$lists" >"$root/etc/apt/sources.list.d/sources-of-packages.list"
apt-get -qq -o APT::Sandbox::User=root --error-on=any update

inside() { chroot "$root" env -i -C /build PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 "$@"; }
mkdir "$root/build/src"
for name in $RUNG_SOURCES; do
	mkdir -p "$root/build/packed/$name"
	(cd "$root/build/packed/$name" && apt-get -qq -o APT::Sandbox::User=root source --only-source --download-only "$name")
	# apt has checked these files against the archive's signature. dpkg-source would want the uploader's key too.
	inside dpkg-source -q --no-check -x "packed/$name/$(basename "$root/build/packed/$name/"*.dsc)" "src/$name"
done

inside nice make --silent --no-print-directory -j"$RUNG_JOBS"
