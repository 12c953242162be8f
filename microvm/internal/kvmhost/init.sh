#!/busybox sh
# shellcheck shell=sh
# Init of the emulated host. Its root is the default image, on the first disk.
# The second is a tar of the cache and of the programs, and the second serial
# port takes the tests' exit status.
set -eu
/busybox mkdir -p /bin /dev /proc /image
/busybox mount -t proc proc /proc
/busybox --install -s /bin
mount -t devtmpfs devtmpfs /dev
for module in /modules/*.ko; do insmod "$module"; done
until [ -e /dev/vdb ]; do sleep 1; done

mount -t erofs -o ro /dev/vda /image
mount -t proc proc /image/proc
mount -t sysfs sysfs /image/sys
mount -t cgroup2 cgroup2 /image/sys/fs/cgroup
mount -t devtmpfs devtmpfs /image/dev
mount -t tmpfs -o size=90% tmpfs /image/tmp
tar -xf /dev/vdb -C /image/tmp

ip link set lo up

export PATH=/usr/sbin:/usr/bin RUNG_CACHE_DIR=/tmp RUNG_FIRECRACKER=/tmp/firecracker RUNG_JAILER=/tmp/jailer
# Checksums of the cache are far quicker from a table than from an emulated instruction.
export GODEBUG=cpu.sse42=off
# shellcheck disable=SC2016 # for the inner shell
exec switch_root /image /bin/sh -c 'xargs -0 -a /tmp/args sh /tmp/tests.sh; echo $? >/dev/ttyS1; echo o >/proc/sysrq-trigger; while :; do :; done'
