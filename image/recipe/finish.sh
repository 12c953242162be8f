#!/bin/sh
# Runs inside the default image, once its packages are installed.
set -eu

# Nothing of the host that built it.
rm -rf /etc/apt/sources.list /etc/apt/sources.list.d /etc/apt/apt.conf.d/99mmdebstrap \
	/etc/hostname /etc/resolv.conf /etc/shadow- /etc/gshadow- /var/cache/debconf/*-old /var/lib/dpkg/*-old

# A sandbox is thrown away, so pip may install into its home.
rm /usr/lib/python3*/EXTERNALLY-MANAGED
printf '[global]\ndisable-pip-version-check = true\nno-cache-dir = true\n' >/etc/pip.conf

# The second file holds the defaults that rcdefaults() and style.use() go back to.
for rc in /etc/matplotlibrc /usr/share/matplotlib/mpl-data/matplotlibrc; do
	sed -i --follow-symlinks 's/^#font\.family:.*/font.family: sans-serif, Noto Sans CJK JP/' "$rc"
	grep -q '^font\.family:' "$rc"
done

# matplotlib looks for its list of fonts only in a folder that it can write to,
# which every sandbox would have to fill afresh. Point it at one in the image.
fonts=/usr/lib/python3/dist-packages/matplotlib/font_manager.py
sed -i 's|mpl\.get_cachedir(), f"fontlist|"/usr/share/matplotlib", f"fontlist|' "$fonts"
# mmdebstrap would turn the file's new time back, and so make its .pyc stale.
touch -r "${fonts%/*}/__init__.py" "$fonts"
HOME=/tmp python3 -c 'import matplotlib.font_manager'
chmod 644 /usr/share/matplotlib/fontlist-*.json

# Whatever the packages left uncompiled. Some ship files that are broken on purpose.
python3 -m compileall -qq /usr/lib/python3 /usr/lib/python3.* || true
