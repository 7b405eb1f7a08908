#!/usr/bin/env bash
# The image's install steps, which also set up a node that has no container. Run each from the folder with pyproject.toml.
#
#   cluster/install.sh system|torch|package
set -euo pipefail
pip_install() { "${PYTHON:-python}" -m pip install --no-cache-dir --constraint constraints.txt "$@"; }

case ${1:-} in
system) # As root. Triton compiles with gcc, KubeRay's probes call wget, and the launcher reaches nodes with ssh and rsync.
  apt-get update
  apt-get install --yes --no-install-recommends build-essential openssh-client rsync wget
  ;;
torch) pip_install torch ;;
package) pip_install ".[train]" ;;
*) echo "usage: $0 system|torch|package" >&2 && exit 2 ;;
esac
