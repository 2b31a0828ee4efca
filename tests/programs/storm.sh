#!/bin/sh
# SPDX-License-Identifier: LGPL-2.1-or-later
# storm.sh [ROUNDS]: like a configure script, runs five brief programs in each round.
i=0
while [ "$i" -lt "${1:-700}" ]; do
    echo "#define HAVE_$i 1" > conftest.h
    sed s/HAVE/GOT/ conftest.h | grep -c GOT > /dev/null
    cat conftest.h > /dev/null
    rm -f conftest.h
    # shellcheck disable=SC2003 # one more process is the point
    i=$(expr "$i" + 1)
done
