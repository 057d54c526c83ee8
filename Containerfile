# SPDX-License-Identifier: GPL-2.0-or-later
#
# The lab, built, for hosts that are not Debian or Ubuntu. It needs no privilege
# and no KVM, and works in the folder mounted at /work. See docs/installing.md.
ARG BASE=docker.io/library/debian:13
FROM ${BASE}

ENV LANG=C.UTF-8 NQLAB_CACHE=/var/cache/nqlab PATH=/opt/nqlab/.venv/bin:$PATH

# First and alone, so that an edit to anything else installs nothing again.
COPY nqlab/build/host-packages.sh /opt/nqlab/nqlab/build/
RUN /opt/nqlab/nqlab/build/host-packages.sh && apt-get clean

ARG NQLAB_MIRROR NQLAB_SECURITY_MIRROR NQLAB_SNAPSHOT
COPY . /opt/nqlab

# Only the finished builds stay. A run writes to the cache too, and the container
# may be started under any user's id.
RUN chmod -R a+rX /opt/nqlab \
	&& PIP_NO_CACHE_DIR=1 make -C /opt/nqlab build \
	&& rm -rf "$NQLAB_CACHE/apt" "$NQLAB_CACHE/downloads" "$NQLAB_CACHE/work" \
	&& mkdir /work \
	&& chmod -R a+rwX "$NQLAB_CACHE" /work \
	&& useradd --uid 1000 --create-home nqlab

USER nqlab
WORKDIR /work
ENTRYPOINT ["nqlab"]
CMD ["demo"]
