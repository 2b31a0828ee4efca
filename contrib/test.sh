#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# On Debian or Ubuntu: installs the packages, builds, and runs all tests. They start profd and
# build guests, so they run as root.
set -euo pipefail
cd "$(dirname "$0")/.."

contrib/install-packages.sh test
if ((EUID == 0)); then
    exec tests/all.sh
fi
exec sudo tests/all.sh
