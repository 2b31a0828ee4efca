#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# lint.sh LINTER [BUILD]: runs one linter over the tree. clang-tidy and layers need a built BUILD
# directory.
set -euo pipefail
cd "$(dirname "$0")/.."

sources() {
    find client common contrib daemon docs tests -name "$1" | sort
}

case $1 in
clang-format)
    { sources '*.[ch]' && sources '*.cpp' && sources '*.js'; } |
        xargs clang-format --dry-run --Werror
    ;;
clang-tidy)
    read -ra libraries < <(pkg-config --cflags json-c libdw capstone)
    tidy=(xargs -P "$(nproc)" -I{} clang-tidy --quiet {} -- -std=gnu11)
    # The analyzer's own limit on the states of a function takes five times as long.
    [ -n "${PROFD_TEST_LONG:-}" ] || tidy+=(-Xclang -analyzer-config -Xclang max-nodes=10000)
    sources '*.c' | grep ^tests/programs/ | "${tidy[@]}" -Wno-unknown-attributes
    sources '*.bpf.c' | "${tidy[@]}" -target bpf -I. "-DBPF_FOR_$(uname -m)" \
        -idirafter "/usr/include/$(uname -m)-linux-gnu"
    sources '*.c' | grep -v '^tests/programs/\|\.bpf\.c$' | "${tidy[@]}" -Wno-unknown-attributes -I. -I"$2" \
        -include config.h -DHELPER_DIR='""' -DSTATE_DIR='""' -DCONFIG_FILE='""' "${libraries[@]}"
    ;;
shellcheck)
    { sources '*.sh' && find . -path ./.ci/run -o -path ./contrib/completion/bash/profctl; } |
        xargs shellcheck -x
    ;;
layers)
    tests/layers.py "$2"
    ;;
licence)
    ! { sources '*.[ch]' && sources '*.py' && sources '*.sh' && sources '*.js'; } |
        grep -v ^docs/example/ | xargs grep -L 'SPDX-License-Identifier: ' | grep .
    ;;
flake8)
    /usr/bin/python3 -m flake8 contrib tests
    ;;
mypy)
    /usr/bin/python3 -m mypy --strict --cache-dir=/dev/null contrib/examples contrib/*.py
    ;;
tsc)
    tsc -p client/formats/html
    ;;
gofmt)
    ! gofmt -l tests 2>&1 | grep .
    ;;
mandoc)
    mandoc -T lint -W warning docs/*.[1-8]
    ;;
*)
    echo "unknown linter: $1" >&2
    exit 2
    ;;
esac
