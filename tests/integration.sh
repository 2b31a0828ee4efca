#!/bin/sh
# SPDX-License-Identifier: LGPL-2.1-or-later
# The integration tests, for `make check`.
if [ "$(id -u)" != 0 ] || ! /usr/bin/python3 -c 'import pytest'; then
    echo "skipped: these tests need root and python3-pytest"
    exit 77
fi
exec /usr/bin/python3 -B -m pytest -m 'not slow' "$(dirname "$0")/integration"
