#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# all.sh [JOB...]: runs every test and linter, as root, and ends with "N passed, N failed, N skipped".
# With names from the table below, it runs only those jobs and the builds that they need.
# It works on a copy of the tree, so the checkout is neither changed nor needs to be clean.
set -uo pipefail
top=$(cd "$(dirname "$0")/.." && pwd)

# Each job is a function, and starts once the jobs after its name have ended. It is not run if one
# of those is a build that failed. The longest chains come first. The live suites share their uids,
# so they take turns.
table=(
    "build_plain"
    "build_sanitized"
    "build_compilers"
    "build_pythons    build_compilers"
    "build_viewers"
    "live_plain       build_plain build_compilers build_pythons"
    "live_sanitized   build_sanitized build_pythons live_plain"
    "build_guests"
    "build_package"
    "guest_x86_64     build_plain build_guests build_package"
    "guest_aarch64    build_plain build_guests"
    "build_threads"
    "live_threads     build_threads live_sanitized"
    "live_spare       build_plain"
    "page             build_plain build_viewers"
    "tidy             build_plain"
    "user_check       build_plain"
    "distcheck        build_plain user_check"
    "fuzz             build_sanitized"
    "offline          build_sanitized"
    "rpm_contents"
    "deb_contents     build_package"
    "lint"
)
# One more than the CPUs, as the live suites and the downloads often wait.
slots=$(($(nproc) + 1))
ordinary_uid=51900
threaded_units=(tests/unit/test-base tests/unit/test-overwritten tests/unit/test-replay)

export PYTHONDONTWRITEBYTECODE=1
export PROFD_TEST_PERF_DATA=${PROFD_TEST_PERF_DATA:-$top/../shared/perf-data}
MAKEFLAGS=-j$(nproc)
export MAKEFLAGS

# count PASSED FAILED SKIPPED: adds to the job's totals. Fails if a test did.
count() {
    echo "$@" >> "$scratch/counts"
    (($2 == 0))
}

# step NAME COMMAND...: counts as one test, and shows its output if it fails.
step() {
    local name=$1
    shift
    if "$@" > "$scratch/step.log" 2>&1; then
        echo "ok: $name"
        count 1 0 0
    else
        tail -n 100 "$scratch/step.log"
        echo "FAILED: $name"
        count 0 1 0
    fi
}

# judge STATUS REPORT...: counts each test in the JUnit reports.
judge() {
    local passed failed skipped
    read -r passed failed skipped < <("$top/tests/results.py" "$@")
    count "${passed:-0}" "${failed:-1}" "${skipped:-0}"
}

# units BUILD PROGRAM...
units() {
    local program report
    for program in "${@:2}"; do
        report=$scratch/${program##*/}.xml
        CMOCKA_MESSAGE_OUTPUT=xml CMOCKA_XML_FILE=$report "$work/$1/$program"
        judge $? "$report"
    done
}

# Sets unit_programs from the sources, so that one which the build leaves out fails.
list_unit_programs() {
    local file
    for file in tests/unit/test-*.c; do
        if [[ $file != tests/unit/test-emulat* ]] || [ "$(uname -m)" = x86_64 ]; then
            unit_programs+=("${file%.c}")
        fi
    done
}

# pytests BUILD ARGUMENT...
pytests() {
    rm -f "$scratch/pytest.xml"
    PROFD_BUILD_DIR=$work/$1 /usr/bin/python3 -m pytest -q --tb=short \
        --junit-xml="$scratch/pytest.xml" --basetemp="$scratch/tmp" "${@:2}"
    judge $? "$scratch/pytest.xml"
}

# Takes only what a clone would have, if git can tell.
prepare() (
    cp -a "$top" "$source" && cd "$source" || exit
    if [ -d .git ]; then
        git -c safe.directory="*" --work-tree=. clean -qfdX || exit
    elif [ -f config.status ]; then
        make distclean || exit
    fi
    autoreconf -fi && chmod -R a+rX .
)

# build NAME GOALS OPTION...: makes the programs, and then the goals.
build() (
    read -ra goals <<< "$2"
    mkdir "$work/$1" && cd "$work/$1" && "$source/configure" --enable-werror "${@:3}" &&
        make && make "${goals[@]}"
)

# The build is out of reach while what it installed runs.
install_and_uninstall() {
    local status=0

    make -C "$work/plain" install && mv "$work/plain" "$work/away" || return
    tests/installed.sh "$work/prefix/sbin" "$work/prefix/bin" || status=$?
    mv "$work/away" "$work/plain" && make -C "$work/plain" uninstall &&
        [ -z "$(find "$work/prefix" -type f)" ] && return $status
}

build_plain() {
    step "build with gcc" build plain "check TESTS=" --prefix="$work/prefix" &&
        step "install and uninstall" install_and_uninstall
}

# The verifier may refuse what another version of clang makes of the BPF program, so this build has
# a newer one than the others.
build_sanitized() {
    step "build with clang, ASan and UBSan" build sanitized "check TESTS=" \
        --enable-fuzzing CC=clang CLANG=clang-19 \
        CFLAGS='-O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all'
}

# Without optimizing, the build takes a fraction of the time.
build_threads() {
    step "build with ThreadSanitizer" build threads "${threaded_units[*]}" \
        CC=clang CFLAGS='-O0 -g -fsanitize=thread'
}

build_guests() {
    local architecture
    for architecture in $(printf '%s\n' aarch64 "$(uname -m)" | sort -u); do
        if [ -e "$PROFD_GUEST_DIR/$architecture/vmlinuz" ]; then
            count 0 0 0
        else
            step "$architecture guest" "tests/guest/build-$architecture.sh" \
                "$PROFD_GUEST_DIR/$architecture"
        fi
    done
}

build_package() {
    if grep -qx ID=debian /etc/os-release; then
        step "Debian packages" contrib/build-deb.sh "$PROFD_TEST_PACKAGE_DIR"
    else
        count 0 0 0
    fi
}

# Debian 12 has neither GCC 16 nor a Go that reads profiles. Without them their tests skip.
build_compilers() {
    if [ -d "$PROFD_TEST_COMPILERS" ] || ! command -v micromamba || [ "$(uname -m)" != x86_64 ]; then
        count 0 0 0
    else
        step "GCC 16 and Go" micromamba create -y -p "$PROFD_TEST_COMPILERS" -c conda-forge \
            gcc=16 gxx=16 go-nocgo
    fi
}

# Debian has one version of Python. A final t stands for a build without the GIL.
build_pythons() {
    local version variant
    if [ -d "$PROFD_TEST_PYTHONS" ] || ! command -v micromamba || [ "$(uname -m)" != x86_64 ]; then
        count 0 0 0
        return
    fi
    for version in 3.9 3.10 3.11 3.12 3.13 3.14 3.14t; do
        variant=()
        [[ $version != *t ]] || variant=(python-freethreading)
        step "Python $version" micromamba create -y -p "$PROFD_TEST_PYTHONS/$version" -c conda-forge \
            "python=${version%t}" "${variant[@]}"
    done
}

# The programs that read the JSON exports. Without npm their tests skip.
build_viewers() {
    if [ -d "$PROFD_TEST_VIEWERS" ] || ! command -v npm; then
        count 0 0 0
    else
        step "speedscope and the Firefox Profiler" npm install --prefix "$PROFD_TEST_VIEWERS" \
            --ignore-scripts --no-audit --no-fund speedscope@1.25.0 \
            @firefox-devtools/profiler-cli@0.10.0
    fi
}

page() {
    pytests plain tests/browser
}

# Outside the long form, each integration test runs in one of these two builds.
live_plain() {
    pytests plain tests/integration -m "(${PROFD_TEST_LONG:+not slow or }slow) and not spare"
}

live_sanitized() {
    pytests sanitized tests/integration -m 'not slow and not spare'
}

live_spare() {
    pytests plain tests/integration -m spare
}

live_threads() {
    units threads "${threaded_units[@]}"
    pytests threads tests/integration -m threads
}

guest_x86_64() {
    pytests plain tests/guest -m 'not aarch64'
}

guest_aarch64() {
    pytests plain tests/guest -m aarch64
}

deb_contents() {
    pytests plain tests/packages/test_deb.py
}

rpm_contents() {
    pytests plain tests/packages/test_rpm.py
}

fuzz() {
    pytests sanitized tests/fuzz
}

offline() {
    units sanitized "${unit_programs[@]}"
    pytests sanitized tests/offline
}

# `make check` as someone without root or a daemon, in their own copy of the build.
user_check() {
    local home=$work/user program status=0 reports=("$work/user/offline.xml")

    cp -a "$work/plain" "$home" && chown -R $ordinary_uid:$ordinary_uid "$home" || return
    [ ! -d "$PROFD_TEST_PERF_DATA" ] || cp -rL --no-preserve=mode "$PROFD_TEST_PERF_DATA" "$home/data"
    # shellcheck disable=SC2016 # make expands $@ to each test's log
    setpriv --reuid=$ordinary_uid --regid=$ordinary_uid --clear-groups env -i PATH=/usr/bin:/bin \
        HOME="$home" TMPDIR="$home" PYTEST_ADDOPTS="--junit-xml=$home/offline.xml" \
        CMOCKA_MESSAGE_OUTPUT=xml PROFD_TEST_PERF_DATA="$home/data" \
        make -s -C "$home" check TESTS_ENVIRONMENT='CMOCKA_XML_FILE=$@.xml' || status=$?
    ((status == 0)) || tail -n 100 "$home/test-suite.log"
    for program in "${unit_programs[@]}"; do
        reports+=("$home/$program.log.xml")
    done
    judge $status "${reports[@]}"
}

distcheck() {
    step distcheck make -C "$work/plain" distcheck TESTS=tests/unit/test-base \
        DISTCHECK_CONFIGURE_FLAGS=CFLAGS=-O0
}

tidy() {
    step layers tests/lint.sh layers "$work/plain"
    step clang-tidy tests/lint.sh clang-tidy "$work/plain"
}

lint() {
    local linter
    for linter in clang-format shellcheck flake8 mypy tsc gofmt mandoc licence; do
        step "$linter" tests/lint.sh "$linter"
    done
}

declare -A needs outcome running
order=()

# choose JOB: marks it and the builds that it needs as waiting.
choose() {
    local other
    outcome[$1]=waiting
    for other in ${needs[$1]}; do
        [[ $other != build_* ]] || choose "$other"
    done
}

read_table() {
    local row job rest
    for row in "${table[@]}"; do
        read -r job rest <<< "$row"
        order+=("$job")
        needs[$job]=$rest outcome[$job]=unwanted
    done
    (($# > 0)) || set -- "${order[@]}"
    for job; do
        if [ -z "${outcome[$job]:-}" ]; then
            echo "no job is named $job; there are: ${order[*]}" >&2
            exit 2
        fi
        choose "$job"
    done
}

# readiness JOB: prints "ready", "later", or "never" if a build that it needs has failed.
readiness() {
    local other answer=ready
    for other in ${needs[$1]}; do
        case $other:${outcome[$other]} in
        build_*:failed) answer=never && break ;;
        *:waiting | *:running) answer=later ;;
        esac
    done
    echo $answer
}

# finish JOB: adds up its counts. One that did not reach its end, or counted nothing, has failed.
finish() {
    local more_passed more_failed more_skipped before=$failed

    if [ ! -e "$work/jobs/$1/ended" ] || [ ! -s "$work/jobs/$1/counts" ]; then
        echo "FAILED: $1 did not run to its end" >> "$work/jobs/$1/log"
        echo 0 1 0 >> "$work/jobs/$1/counts"
    fi
    while read -r more_passed more_failed more_skipped; do
        ((passed += more_passed, failed += more_failed, skipped += more_skipped))
    done < "$work/jobs/$1/counts"

    outcome[$1]=passed
    ((failed == before)) || outcome[$1]=failed
    cat "$work/jobs/$1/log"
    echo "== $1 ${outcome[$1]} (at $SECONDS s)"
}

# All jobs have the ordinary priority, so that none starves on a busy machine. Each has a session,
# which is what the scheduler shares time out by, and a process group, by which it is stopped.
start_ready_jobs() {
    local job answer
    for job in "${order[@]}"; do
        [ "${outcome[$job]}" = waiting ] || continue
        answer=$(readiness "$job")
        mkdir -p "$work/jobs/$job"
        if [ "$answer" = never ]; then
            finish "$job"
        elif [ "$answer" = ready ] && ((${#running[@]} < slots)); then
            echo "== $job starts (at $SECONDS s)"
            setsid env --default-signal=INT,QUIT "$top/tests/all.sh" --job "$job" "$work" \
                > "$work/jobs/$job/log" 2>&1 &
            running[$!]=$job outcome[$job]=running
        fi
    done
}

# Polls, because `wait -n` overlooks a job that ended while the shell was busy.
run_jobs() {
    local pid
    start_ready_jobs
    while ((${#running[@]} > 0)); do
        sleep 0.5
        for pid in "${!running[@]}"; do
            kill -0 "$pid" 2> /dev/null && continue
            finish "${running[$pid]}"
            unset "running[$pid]"
            start_ready_jobs
        done
    done
}

clean_up() {
    local pid
    for pid in "${!running[@]}"; do
        kill -- "-$pid"
    done
    wait
    rm -rf "$work"
}

if [ "${1:-}" = --job ]; then
    work=$3 source=$3/source scratch=$3/jobs/$2
    cd "$source" || exit
    list_unit_programs
    "$2"
    touch "$scratch/ended"
    exit
fi

read_table "$@"
umask 022
work=$(mktemp -d -t profd-test-XXXXXX)
chmod 755 "$work"
source=$work/source scratch=$work/jobs/prepare passed=0 failed=0 skipped=0 running=()
trap clean_up EXIT
export PROFD_GUEST_DIR=${PROFD_GUEST_DIR:-$work/guests} PROFD_TEST_PACKAGE_DIR=$work/package
export PROFD_TEST_COMPILERS=${PROFD_TEST_COMPILERS:-$work/compilers}
export PROFD_TEST_VIEWERS=${PROFD_TEST_VIEWERS:-$work/viewers}
export PROFD_TEST_PYTHONS=${PROFD_TEST_PYTHONS:-$work/pythons}

mkdir -p "$scratch"
step autoreconf prepare > "$scratch/log"
touch "$scratch/ended"
finish prepare
((failed > 0)) || run_jobs

echo "$passed passed, $failed failed, $skipped skipped"
((failed == 0))
