#!/bin/bash
# Runs every test and linter, as root, and ends with "N passed, N failed, N skipped".
# It works on a copy of the tree, so the checkout is neither changed nor needs to be clean.
set -uo pipefail
top=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d -t profd-test-XXXXXX)
trap 'rm -rf "$work"' EXIT
source=$work/source
passed=0 failed=0 skipped=0

export PYTHONDONTWRITEBYTECODE=1 PROFD_GUEST_DIR=${PROFD_GUEST_DIR:-$work/guests}
export PROFD_TEST_PERF_DATA=${PROFD_TEST_PERF_DATA:-$top/../shared/perf-data}
MAKEFLAGS=-j$(nproc)
export MAKEFLAGS

# step NAME COMMAND...: counts as one test, and shows its output if it fails.
step() {
    local name=$1
    shift
    if "$@" > "$work/log" 2>&1; then
        echo "ok: $name (at $SECONDS s)"
        passed=$((passed + 1))
    else
        tail -n 100 "$work/log"
        echo "FAILED: $name"
        failed=$((failed + 1))
        return 1
    fi
}

# suite NAME COMMAND...: counts each test in the JUnit file that the command writes.
suite() {
    local name=$1 status=0 tests failures errors skips
    shift
    rm -f "$work/junit.xml"
    echo "running: $name (at $SECONDS s)"
    CMOCKA_MESSAGE_OUTPUT=xml CMOCKA_XML_FILE=$work/junit.xml "$@" || status=$?
    read -r tests failures errors skips < <(for key in tests failures errors skipped; do
        grep -som1 " $key=\"[0-9]*\"" "$work/junit.xml" | tr -dc 0-9
        echo -n ' '
    done)
    failures=$((failures + errors))
    passed=$((passed + tests - failures - skips))
    skipped=$((skipped + skips))
    if ((status != 0)); then
        grep -s -A3 -B1 '<failure>' "$work/junit.xml"
        echo "FAILED: $name"
        failed=$((failed + (failures > 0 ? failures : 1)))
    fi
}

prepare() (
    cp -a "$top" "$source" && cd "$source" &&
        { [ ! -f config.status ] || make distclean; } && autoreconf -fi
)

# build NAME OPTION...
build() (
    mkdir "$work/$1" && cd "$work/$1" && "$source/configure" --enable-werror "${@:2}" &&
        make && make check TESTS=
)

# test_build NAME PYTEST_ARGUMENT...
test_build() {
    local program
    for program in "$work/$1"/tests/unit/test-*; do
        [ ! -x "$program" ] || suite "$1 ${program##*/}" "$program"
    done
    PROFD_BUILD_DIR=$work/$1 suite "$1 ${*:2}" /usr/bin/python3 -m pytest -q --tb=short \
        --junit-xml="$work/junit.xml" "${@:2}"
}

if step "autoreconf" prepare && cd "$source"; then
    if step "build with gcc" build plain; then
        test_build plain tests/integration tests/guest
        step clang-tidy tests/lint.sh clang-tidy "$work/plain"
        PYTEST_ADDOPTS='-k test_total_time' step distcheck make -C "$work/plain" distcheck
    fi
    if step "build with clang, ASan and UBSan" build sanitized --enable-fuzzing CC=clang \
        CFLAGS='-O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all'; then
        test_build sanitized tests/integration tests/fuzz -m 'not slow'
    fi
    for linter in clang-format shellcheck flake8 mandoc; do
        step "$linter" tests/lint.sh "$linter"
    done
fi

echo "$passed passed, $failed failed, $skipped skipped"
((failed == 0))
