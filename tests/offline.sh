#!/bin/sh
# SPDX-License-Identifier: LGPL-2.1-or-later
# The tests of fixed input, for `make check`. They need no root, no daemon and no clock.
if ! /usr/bin/python3 -c 'import pytest'; then
    echo "skipped: these tests need python3-pytest"
    exit 77
fi
exec /usr/bin/python3 -B -m pytest "$(dirname "$0")/offline" "$@"
