#!/usr/bin/env bash
# Gradescope runs this once, as root, to build the image. It installs Java, Python and labkit.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022 # The student's code runs as another user, who must be able to run Python too.

apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
    openjdk-17-jre-headless python3-venv
useradd --no-create-home --shell /usr/sbin/nologin labkit-student

# The image's own Python may be too old. uv fetches the version that the instructor has.
python3 -m venv installer
installer/bin/pip install --quiet uv
export UV_PYTHON_INSTALL_DIR=$PWD/python UV_NO_CACHE=1
installer/bin/uv venv --no-project --python "$(cat source/python-version)" environment
installer/bin/uv pip install --compile-bytecode --python environment ./source/package
rm -r installer

environment/bin/python -I -m labkit.grading.gradescope "$PWD" --rehearse
