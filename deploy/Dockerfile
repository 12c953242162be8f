# Installs the package that `make dist` wrote, whose folder is the build's context:
#
#   docker build -f deploy/Dockerfile -t rung dist
#
# Programs named firecracker and jailer in that folder are installed too. Without them, microVMs run on QEMU.
ARG BASE=debian:13-slim
FROM $BASE

# Besides the package: an init, which reaps what sandboxes leave; what the Linux rungs build their image with;
# and pip, which names the public index for runs that ask for packages.
RUN --mount=type=bind,target=/dist set -eu; \
    arch=$(dpkg --print-architecture); \
    set -- /dist/rung_*_"$arch".deb; \
    if [ $# != 1 ] || [ ! -f "$1" ]; then echo "The context must hold exactly one rung_VERSION_$arch.deb; run 'make dist', and delete older ones." >&2; exit 1; fi; \
    if [ "$arch" = amd64 ]; then set -- "$1" qemu-system-x86; fi; \
    apt-get update; \
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        -o 'Dpkg::Options::=--path-include=/usr/share/doc/rung*' \
        "$@" tini ca-certificates mmdebstrap erofs-utils debian-archive-keyring python3-pip; \
    rm -rf /var/lib/apt/lists/*; \
    if [ -e /dist/firecracker ] || [ -e /dist/jailer ]; then install /dist/firecracker /dist/jailer /usr/local/bin/; fi; \
    install -d -o 65532 -g 65532 /var/lib/rung

# One volume holds both folders, since Firecracker's jails are hard links into the cache.
ENV RUNG_DATA_DIR=/var/lib/rung/data RUNG_CACHE_DIR=/var/lib/rung/cache RUNG_LISTEN=:8080
VOLUME /var/lib/rung
# This user can run Wasm. The Linux rungs need root, in a privileged container.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["tini", "--", "rung"]
CMD ["serve"]
