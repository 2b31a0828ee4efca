# SPDX-License-Identifier: LGPL-2.1-or-later
TEST_LIBS = client/libclient.a $(EMULATOR_LIBS) $(DAEMON_LIBS) $(ELF_LIBS) $(SQLITE_LIBS) $(ZSTD_LIBS) \
	$(SERVER_LIBS) $(SANDBOX_LIBS) $(ZLIB_LIBS) $(RESOLV_LIBS) $(DEMANGLE_LIBS) $(PROTOBUF_LIBS) \
	$(ZYDIS_LIBS) -lm

# The programs above name their own libraries, so this is for the tests alone.
LDADD = $(TEST_LIBS) $(CMOCKA_LIBS)
check_PROGRAMS =
TESTS =

if HAVE_CMOCKA
UNIT_TESTS = \
	tests/unit/test-always-on \
	tests/unit/test-base \
	tests/unit/test-bench \
	tests/unit/test-config \
	tests/unit/test-connections \
	tests/unit/test-credentials \
	tests/unit/test-epilogue \
	tests/unit/test-events \
	tests/unit/test-expression \
	tests/unit/test-jit \
	tests/unit/test-mapped-file \
	tests/unit/test-opener \
	tests/unit/test-overwritten \
	tests/unit/test-own-stack \
	tests/unit/test-pipeline \
	tests/unit/test-portable \
	tests/unit/test-preload \
	tests/unit/test-proc \
	tests/unit/test-prune \
	tests/unit/test-retention \
	tests/unit/test-run \
	tests/unit/test-recording \
	tests/unit/test-replay \
	tests/unit/test-sampler \
	tests/unit/test-times \
	tests/unit/test-unwind \
	tests/unit/test-views
if EMULATOR
UNIT_TESTS += tests/unit/test-emulate tests/unit/test-emulator-access
endif
check_PROGRAMS += $(UNIT_TESTS)
TESTS += $(UNIT_TESTS)

SIMULATION = tests/unit/simulation.c tests/unit/simulation.h
SIMULATION_LINK = $(AM_LDFLAGS) -Wl,--wrap=fchownat,--wrap=fsync,--wrap=renameat \
	-Wl,--wrap=peer_identify,--wrap=symbol_cache_refresh
tests_unit_test_always_on_SOURCES = tests/unit/test-always-on.c $(SIMULATION)
tests_unit_test_always_on_LDFLAGS = $(SIMULATION_LINK)
tests_unit_test_connections_SOURCES = tests/unit/test-connections.c $(SIMULATION)
tests_unit_test_connections_LDFLAGS = $(SIMULATION_LINK)
tests_unit_test_retention_SOURCES = tests/unit/test-retention.c $(SIMULATION)
tests_unit_test_retention_LDFLAGS = $(SIMULATION_LINK)
tests_unit_test_run_SOURCES = tests/unit/test-run.c $(SIMULATION)
tests_unit_test_run_LDFLAGS = $(SIMULATION_LINK)
tests_unit_test_opener_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=clock_gettime,--wrap=poll

REPLAY = tests/unit/replay.c tests/unit/replay.h
tests_unit_test_overwritten_SOURCES = tests/unit/test-overwritten.c $(REPLAY)
tests_unit_test_replay_SOURCES = tests/unit/test-replay.c $(REPLAY)
endif

if FUZZING
FUZZ_LINK = -fsanitize=fuzzer $(AM_LDFLAGS)
check_PROGRAMS += tests/fuzz/fuzz-afdo tests/fuzz/fuzz-binary tests/fuzz/fuzz-collector \
	tests/fuzz/fuzz-dwarf tests/fuzz/fuzz-events \
	tests/fuzz/fuzz-jit tests/fuzz/fuzz-perf-data tests/fuzz/fuzz-recording tests/fuzz/fuzz-request \
	tests/fuzz/fuzz-portable tests/fuzz/fuzz-ring tests/fuzz/fuzz-runtime tests/fuzz/fuzz-text
tests_fuzz_fuzz_afdo_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_fuzz_binary_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_fuzz_collector_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_fuzz_dwarf_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_fuzz_events_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_fuzz_jit_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_fuzz_perf_data_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_fuzz_portable_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_fuzz_recording_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_fuzz_request_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_fuzz_ring_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_fuzz_runtime_LDFLAGS = $(FUZZ_LINK)
tests_fuzz_fuzz_text_LDFLAGS = $(FUZZ_LINK)
if CURL
check_PROGRAMS += tests/fuzz/fuzz-fleet
tests_fuzz_fuzz_fleet_LDFLAGS = $(FUZZ_LINK)
endif
if EMULATOR
check_PROGRAMS += tests/fuzz/fuzz-emulate
tests_fuzz_fuzz_emulate_LDFLAGS = $(FUZZ_LINK)
endif
endif

TESTS += tests/offline.sh tests/integration.sh
AM_TESTS_ENVIRONMENT = export PROFD_BUILD_DIR='$(abs_top_builddir)';

EXTRA_DIST += tests/pytest.ini tests/conftest.py tests/integration.sh tests/all.sh \
	tests/installed.sh tests/layers.py tests/lint.sh tests/offline.sh tests/results.py tests/allowed-skips \
	tests/unit/made-up-elf.h tests/unit/unit.h tests/fuzz/fuzz.h tests/fuzz/test_fuzz.py \
	tests/bench tests/browser tests/fixtures tests/guest tests/integration tests/offline \
	tests/programs
EXTRA_DIST += tests/debian-13.sh tests/packages

# As root. docs/performance.md has the method.
bench: all
	PROFD_BUILD_DIR='$(abs_top_builddir)' $(srcdir)/tests/bench/against_perf.py
	PROFD_BUILD_DIR='$(abs_top_builddir)' $(srcdir)/tests/bench/collector.py
	PROFD_BUILD_DIR='$(abs_top_builddir)' $(srcdir)/tests/bench/scripts.py
	PROFD_BUILD_DIR='$(abs_top_builddir)' $(srcdir)/tests/bench/tracing.py
	PROFD_BUILD_DIR='$(abs_top_builddir)' $(srcdir)/tests/bench/growth.py
	PROFD_BUILD_DIR='$(abs_top_builddir)' $(srcdir)/tests/bench/page.py
	PROFD_BUILD_DIR='$(abs_top_builddir)' $(srcdir)/tests/bench/fairness.py
	PROFD_BUILD_DIR='$(abs_top_builddir)' $(srcdir)/tests/bench/fleet.py
.PHONY: bench

installcheck-local:
	$(srcdir)/tests/installed.sh $(DESTDIR)$(sbindir) $(DESTDIR)$(bindir)

dist-hook:
	find $(distdir)/tests -name __pycache__ -prune -exec rm -r {} +
