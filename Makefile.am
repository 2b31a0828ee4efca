AM_CPPFLAGS = -I$(top_srcdir) -I$(top_builddir) -include config.h \
	-DHELPER_DIR='"$(pkglibexecdir)"' \
	-DSTATE_DIR='"$(localstatedir)/lib/profd"' \
	-DCONFIG_FILE='"$(sysconfdir)/profd.conf"' \
	$(BASE_CFLAGS) $(SQLITE_CFLAGS) $(ZSTD_CFLAGS) $(ELF_CFLAGS) $(SANDBOX_CFLAGS) $(SERVER_CFLAGS) \
	$(BPF_CFLAGS) $(ZLIB_CFLAGS) $(CAPSTONE_CFLAGS) $(CURL_CFLAGS) $(PROTOBUF_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -fPIE -fstack-protector-strong -fstack-clash-protection \
	-ffunction-sections -Wall -Wextra -Wno-unused-parameter -Wshadow -Wformat=2 -Wundef -Wvla \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings $(WERROR)
AM_LDFLAGS = -pie -Wl,-z,relro,-z,now,--as-needed,--gc-sections
ARFLAGS = cr

sbin_PROGRAMS = daemon/profd
pkglibexec_PROGRAMS = daemon/profd-collector daemon/profd-sampler daemon/profd-recorder \
	daemon/profd-opener
bin_PROGRAMS = client/profctl

# All but each main() is in a library, which the tests link too. A program takes only the objects
# that it uses, so the privileged ones hold no ELF parser.
noinst_LIBRARIES = common/libcommon.a daemon/libdaemon.a client/libclient.a

common_libcommon_a_SOURCES = \
	common/base/alloc.c common/base/alloc.h \
	common/base/cgroup-name.c common/base/cgroup-name.h \
	common/base/clock.h \
	common/base/credentials.c common/base/credentials.h \
	common/base/crew.c common/base/crew.h \
	common/base/cursor.h \
	common/base/error.c common/base/error.h \
	common/base/intern.c common/base/intern.h \
	common/base/io.c common/base/io.h \
	common/base/json.c common/base/json.h \
	common/base/log.c common/base/log.h \
	common/base/macro.h \
	common/base/map.c common/base/map.h \
	common/base/message.c common/base/message.h \
	common/base/parse.c common/base/parse.h \
	common/base/sql.c common/base/sql.h \
	common/base/text.c common/base/text.h \
	common/base/times.c common/base/times.h \
	common/base/vector.c common/base/vector.h \
	common/bounds.h \
	common/elf/binary.c common/elf/binary.h \
	common/elf/cfi.c common/elf/cfi.h \
	common/elf/stubs.c common/elf/stubs.h \
	common/elf/symbols.c common/elf/symbols.h \
	common/events/generic.c common/events/generic.h \
	common/events/syntax.c common/events/syntax.h \
	common/pipeline/builder.c common/pipeline/builder.h \
	common/pipeline/clean.c common/pipeline/clean.h \
	common/pipeline/decode.c common/pipeline/decode.h \
	common/pipeline/jit.c common/pipeline/jit.h \
	common/pipeline/kallsyms.c common/pipeline/kallsyms.h \
	common/pipeline/mapped-file.c common/pipeline/mapped-file.h \
	common/pipeline/space.c common/pipeline/space.h \
	common/pipeline/stream.c common/pipeline/stream.h \
	common/pipeline/tasks.c common/pipeline/tasks.h \
	common/pipeline/tree.c common/pipeline/tree.h \
	common/recording/block.c common/recording/block.h \
	common/recording/checksum.c common/recording/checksum.h \
	common/recording/file.c common/recording/file.h \
	common/recording/info.c common/recording/info.h \
	common/recording/reader.c common/recording/reader.h \
	common/recording/rows.h \
	common/recording/segment.c common/recording/segment.h \
	common/recording/writer.c common/recording/writer.h \
	common/unwind/aarch64.c \
	common/unwind/arch.h \
	common/unwind/expression.c common/unwind/expression.h \
	common/unwind/unwind.c common/unwind/unwind.h \
	common/unwind/x86_64.c \
	common/varlink/address.h \
	common/varlink/message.c common/varlink/message.h \
	common/varlink/protocol.h

daemon_libdaemon_a_SOURCES = \
	daemon/recorder/arguments.c daemon/recorder/arguments.h \
	daemon/recorder/backlog.c daemon/recorder/backlog.h \
	daemon/recorder/finder.c daemon/recorder/finder.h \
	daemon/recorder/intake.c daemon/recorder/intake.h \
	daemon/recorder/opener.c daemon/recorder/opener.h \
	daemon/sampler/attach.c daemon/sampler/attach.h \
	daemon/sampler/backpressure.c daemon/sampler/backpressure.h \
	daemon/sampler/bpf-collector.c \
	daemon/sampler/bpf-records.c daemon/sampler/bpf-records.h \
	daemon/sampler/calibration.c daemon/sampler/calibration.h \
	daemon/sampler/cgroup-ids.c daemon/sampler/cgroup-ids.h \
	daemon/sampler/channels.c daemon/sampler/channels.h \
	daemon/sampler/collector.h \
	daemon/sampler/collector-client.c daemon/sampler/collector-client.h \
	daemon/sampler/counting.c daemon/sampler/counting.h \
	daemon/sampler/events.c daemon/sampler/events.h \
	daemon/sampler/hotplug.c daemon/sampler/hotplug.h \
	daemon/sampler/membership.c daemon/sampler/membership.h \
	daemon/sampler/off-cpu.c daemon/sampler/off-cpu.h \
	daemon/sampler/order.c daemon/sampler/order.h \
	daemon/sampler/perf-collector.c \
	daemon/sampler/pipeline.c daemon/sampler/pipeline.h \
	daemon/sampler/probe-events.c daemon/sampler/probe-events.h \
	daemon/sampler/probe-groups.c daemon/sampler/probe-groups.h \
	daemon/sampler/proc.c daemon/sampler/proc.h \
	daemon/sampler/process-tracker.c daemon/sampler/process-tracker.h \
	daemon/sampler/ring-size.c daemon/sampler/ring-size.h \
	daemon/sampler/stream-writer.c daemon/sampler/stream-writer.h \
	daemon/sampler/synthesize.c daemon/sampler/synthesize.h \
	daemon/sampler/target.c daemon/sampler/target.h \
	daemon/sampler/task-access.c daemon/sampler/task-access.h \
	daemon/sampler/triggers.c daemon/sampler/triggers.h \
	daemon/sampler/usage.c daemon/sampler/usage.h \
	daemon/server/account.c daemon/server/account.h \
	daemon/server/always-on.c daemon/server/always-on.h \
	daemon/server/appetite.c daemon/server/appetite.h \
	daemon/server/audit.c daemon/server/audit.h \
	daemon/server/branches.c daemon/server/branches.h \
	daemon/server/catalog.c daemon/server/catalog.h \
	daemon/server/collector.c daemon/server/collector.h \
	daemon/server/config.c daemon/server/config.h \
	daemon/server/config-reader.c daemon/server/config-reader.h \
	daemon/server/confine.c daemon/server/confine.h \
	daemon/server/connection.c daemon/server/connection.h \
	daemon/server/helper.c daemon/server/helper.h \
	daemon/server/kernel-symbols.c daemon/server/kernel-symbols.h \
	daemon/server/listener.c daemon/server/listener.h \
	daemon/server/lookup.c daemon/server/lookup.h \
	daemon/server/method-counts.c \
	daemon/server/method-events.c \
	daemon/server/method-list.c \
	daemon/server/method-pin.c \
	daemon/server/method-recording.c \
	daemon/server/method-start.c \
	daemon/server/method-status.c \
	daemon/server/methods.c daemon/server/methods.h \
	daemon/server/model-events.c daemon/server/model-events.h \
	daemon/server/peer.c daemon/server/peer.h \
	daemon/server/pmu.c daemon/server/pmu.h \
	daemon/server/request.c daemon/server/request.h \
	daemon/server/resolve.c daemon/server/resolve.h \
	daemon/server/resolver.c daemon/server/resolver.h \
	daemon/server/retention.c daemon/server/retention.h \
	daemon/server/rings.c daemon/server/rings.h \
	daemon/server/run.c daemon/server/run.h \
	daemon/server/sampler-messages.c daemon/server/sampler-messages.h \
	daemon/server/scheduler.c daemon/server/scheduler.h \
	daemon/server/scope.c daemon/server/scope.h \
	daemon/server/server.c daemon/server/server.h \
	daemon/server/store.c daemon/server/store.h \
	daemon/server/subuid.c daemon/server/subuid.h \
	daemon/server/timer.h \
	daemon/server/unit.c daemon/server/unit.h \
	daemon/server/waiters.h \
	daemon/shared/arena.c daemon/shared/arena.h \
	daemon/shared/bpf-ring.c daemon/shared/bpf-ring.h \
	daemon/shared/cgroup.c daemon/shared/cgroup.h \
	daemon/shared/collector-protocol.c daemon/shared/collector-protocol.h \
	daemon/shared/collector-records.h \
	daemon/shared/control.c daemon/shared/control.h \
	daemon/shared/machine.c daemon/shared/machine.h \
	daemon/shared/pace.h \
	daemon/shared/perf-map.c daemon/shared/perf-map.h \
	daemon/shared/plan.c daemon/shared/plan.h \
	daemon/shared/ring.c daemon/shared/ring.h \
	daemon/shared/sandbox.c daemon/shared/sandbox.h \
	daemon/shared/site.c daemon/shared/site.h \
	daemon/shared/user-namespace.c daemon/shared/user-namespace.h

client_libclient_a_SOURCES = \
	client/analysis/amount.h \
	client/analysis/calltree.c client/analysis/calltree.h \
	client/analysis/choose.c client/analysis/choose.h \
	client/analysis/command-line.c client/analysis/command-line.h \
	client/analysis/comparison.c client/analysis/comparison.h \
	client/analysis/definitions.c client/analysis/definitions.h \
	client/analysis/detail.h \
	client/analysis/frames.c \
	client/analysis/grouping.h \
	client/analysis/names.c client/analysis/names.h \
	client/analysis/neighbours.c client/analysis/neighbours.h \
	client/analysis/pattern.c client/analysis/pattern.h \
	client/analysis/profile.c client/analysis/profile.h \
	client/analysis/rounding.c client/analysis/rounding.h \
	client/analysis/sieve.c client/analysis/sieve.h \
	client/analysis/sift.c \
	client/analysis/tally.c client/analysis/tally.h \
	client/analysis/timeline.c client/analysis/timeline.h \
	client/annotate/disassemble.h \
	client/annotate/hits.c client/annotate/hits.h \
	client/annotate/listing.c client/annotate/listing.h \
	client/annotate/print.c \
	client/annotate/sources.c client/annotate/sources.h \
	client/commands/annotate.c \
	client/commands/commands.h \
	client/commands/delete.c \
	client/commands/diff.c \
	client/commands/events.c \
	client/commands/export.c \
	client/commands/import.c \
	client/commands/list.c \
	client/commands/pin.c \
	client/commands/push.c \
	client/commands/record.c \
	client/commands/report.c \
	client/commands/schema.c \
	client/commands/show.c \
	client/commands/sql.c \
	client/commands/start.c client/commands/start.h \
	client/commands/stat.c \
	client/commands/status.c \
	client/commands/stop.c \
	client/commands/top.c \
	client/counters/follow.c client/counters/follow.h \
	client/counters/print.c client/counters/print.h \
	client/counters/ratios.c client/counters/ratios.h \
	client/counters/sheet.c client/counters/sheet.h \
	client/debug/debuginfod.c client/debug/debuginfod.h \
	client/debug/die.h \
	client/debug/elf-file.c client/debug/elf-file.h \
	client/debug/module.c client/debug/module.h \
	client/debug/scopes.c client/debug/scopes.h \
	client/debug/shelf.c client/debug/shelf.h \
	client/descriptors.c client/descriptors.h \
	client/drop-in/drop-in.c client/drop-in/drop-in.h \
	client/drop-in/record.c \
	client/export/bolt.c \
	client/export/folded.c \
	client/export/formats.h \
	client/export/gcc.c \
	client/export/html.c \
	client/export/llvm.c \
	client/export/perf.c \
	client/export/profd.c \
	client/export/sqlite.c \
	client/feedback/afdo.c client/feedback/afdo.h \
	client/feedback/counts.c client/feedback/counts.h \
	client/feedback/flow.c client/feedback/flow.h \
	client/feedback/lines.c client/feedback/lines.h \
	client/feedback/older-gcc.c client/feedback/older-gcc.h \
	client/feedback/program.c client/feedback/program.h \
	client/feedback/source-profile.c client/feedback/source-profile.h \
	client/feedback/training.c client/feedback/training.h \
	client/feedback/verdict.c client/feedback/verdict.h \
	client/feedback/weights.c client/feedback/weights.h \
	client/fleet/answer.c \
	client/fleet/clickhouse.c client/fleet/clickhouse.h \
	client/fleet/digest.c client/fleet/digest.h \
	client/fleet/fleet.c client/fleet/fleet.h \
	client/fleet/http.h \
	client/fleet/outbox.c client/fleet/outbox.h \
	client/fleet/roster.c client/fleet/roster.h \
	client/fleet/schema.c client/fleet/schema.h \
	client/fleet/settings.c client/fleet/settings.h \
	client/fleet/spans.c client/fleet/spans.h \
	client/fleet/wire.h \
	client/foreground.c client/foreground.h \
	client/html/page.c client/html/page.h \
	client/launch.c client/launch.h \
	client/lend.c client/lend.h \
	client/library.h \
	client/options.c client/options.h \
	client/output.c client/output.h \
	client/perf-data/chains.c client/perf-data/chains.h \
	client/perf-data/events.c client/perf-data/events.h \
	client/perf-data/format.h \
	client/perf-data/header.c client/perf-data/header.h \
	client/perf-data/import.c client/perf-data/import.h \
	client/perf-data/input.c client/perf-data/input.h \
	client/perf-data/kernel.c client/perf-data/kernel.h \
	client/perf-data/layout.c client/perf-data/layout.h \
	client/perf-data/locate.c client/perf-data/locate.h \
	client/perf-data/records.c client/perf-data/records.h \
	client/perf-data/versions.c client/perf-data/versions.h \
	client/perf-data/writer.c client/perf-data/writer.h \
	client/relay.c client/relay.h \
	client/remote.c client/remote.h \
	client/selection.c client/selection.h \
	client/table.c client/table.h \
	client/tables/tables.c client/tables/tables.h \
	client/top/feed.c client/top/feed.h \
	client/top/page.c client/top/page.h \
	client/top/screen.h \
	client/views/callers.c \
	client/views/comparison.c client/views/comparison.h \
	client/views/flat.c \
	client/views/groups.c client/views/groups.h \
	client/views/parts.c client/views/parts.h \
	client/views/timeline.c client/views/timeline.h \
	client/views/tree.c \
	client/views/views.h \
	client/wording.c client/wording.h

BUILT_SOURCES =

if CAPSTONE
client_libclient_a_SOURCES += client/annotate/disassemble.c
endif

if CURL
client_libclient_a_SOURCES += client/fleet/http.c client/fleet/netrc.c client/fleet/netrc.h
endif

if NCURSES
client_libclient_a_SOURCES += client/top/screen.c
endif

if PROTOBUF
client_libclient_a_SOURCES += client/export/pprof.c
nodist_client_libclient_a_SOURCES = client/export/pprof.pb-c.c
BUILT_SOURCES += client/export/pprof.pb-c.c
endif

client/export/pprof.pb-c.c: client/export/pprof.proto
	$(AM_V_GEN)$(PROTOC_C) -I$(top_srcdir) --c_out=. $(top_srcdir)/client/export/pprof.proto

DAEMON_LIBS = daemon/libdaemon.a common/libcommon.a $(BASE_LIBS)
CLIENT_LIBS = client/libclient.a common/libcommon.a $(BASE_LIBS) $(SQLITE_LIBS) $(ZSTD_LIBS) \
	$(ELF_LIBS) $(ZLIB_LIBS) $(DEMANGLE_LIBS) $(NCURSES_LIBS) $(PROTOBUF_LIBS) -lm

daemon_profd_SOURCES = daemon/server/main.c
daemon_profd_LDADD = $(DAEMON_LIBS) $(SERVER_LIBS) $(SQLITE_LIBS) $(SANDBOX_LIBS)
daemon_profd_sampler_SOURCES = daemon/sampler/main.c
daemon_profd_sampler_LDADD = $(DAEMON_LIBS) $(SANDBOX_LIBS)
daemon_profd_recorder_SOURCES = daemon/recorder/main.c
daemon_profd_recorder_LDADD = $(DAEMON_LIBS) $(SANDBOX_LIBS) $(ELF_LIBS) $(SQLITE_LIBS) $(ZSTD_LIBS)
daemon_profd_opener_SOURCES = daemon/opener/main.c
daemon_profd_opener_LDADD = $(DAEMON_LIBS) $(SANDBOX_LIBS)
client_profctl_SOURCES = client/main.c
client_profctl_LDADD = $(CLIENT_LIBS)

daemon_profd_collector_SOURCES = \
	daemon/collector/cgroups.c daemon/collector/cgroups.h \
	daemon/collector/collector.h \
	daemon/collector/event-sets.c daemon/collector/event-sets.h \
	daemon/collector/main.c \
	daemon/collector/maps.h \
	daemon/collector/notices.c daemon/collector/notices.h \
	daemon/collector/program.c daemon/collector/program.h \
	daemon/collector/recording.c daemon/collector/recording.h \
	daemon/collector/requests.c daemon/collector/requests.h \
	daemon/collector/rings.c daemon/collector/rings.h \
	daemon/collector/sideband.c daemon/collector/sideband.h
daemon_profd_collector_LDADD = $(DAEMON_LIBS) $(SANDBOX_LIBS) $(BPF_LIBS)

# The collector's BPF program is compiled into it.
BPF_OBJECT = daemon/collector/bpf/collector.bpf.o
BPF_FILES = \
	daemon/collector/bpf/collector.bpf.c \
	daemon/collector/bpf/kernel.h \
	daemon/collector/bpf/lifetimes.h \
	daemon/collector/bpf/members.h \
	daemon/collector/bpf/output.h \
	daemon/collector/bpf/samples.h \
	daemon/collector/bpf/state.h \
	daemon/collector/bpf/tasks.h \
	daemon/collector/bpf/ticks.h \
	daemon/collector/bpf/waits.h

$(BPF_OBJECT): $(BPF_FILES) daemon/collector/maps.h daemon/shared/collector-records.h \
		daemon/shared/pace.h common/bounds.h
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(CLANG) $(BPF_TARGET_FLAGS) -O2 -g -Wall $(WERROR) \
		-fdebug-prefix-map=$(top_srcdir)=. -fdebug-compilation-dir=. -I$(top_srcdir) \
		$(BPF_CFLAGS) -c -o $@ $(top_srcdir)/daemon/collector/bpf/collector.bpf.c

daemon/collector/program.$(OBJEXT): $(BPF_OBJECT)

# Stand-ins for the tools that GCC's own build calls, in a folder to put first on PATH.
dropindir = $(pkglibexecdir)/drop-in
dropin_PROGRAMS = client/drop-in/create_gcov client/drop-in/gcc-auto-profile client/drop-in/perf \
	client/drop-in/profile_merger
client_drop_in_create_gcov_LDADD = $(CLIENT_LIBS)
client_drop_in_gcc_auto_profile_LDADD = $(CLIENT_LIBS)
client_drop_in_perf_LDADD = $(CLIENT_LIBS)
client_drop_in_profile_merger_LDADD = $(CLIENT_LIBS)

if TRACER
noinst_LIBRARIES += daemon/libtracer.a
daemon_libtracer_a_SOURCES = \
	daemon/tracer/access.c daemon/tracer/access.h \
	daemon/tracer/emulate.h \
	daemon/tracer/shadow.c daemon/tracer/shadow.h \
	daemon/tracer/worker.c daemon/tracer/worker.h \
	daemon/tracer/x86_64/cpu.h \
	daemon/tracer/x86_64/emulate.c \
	daemon/tracer/x86_64/float.c \
	daemon/tracer/x86_64/flow.c \
	daemon/tracer/x86_64/integer.c \
	daemon/tracer/x86_64/operands.c \
	daemon/tracer/x86_64/vector.c
TRACER_LIBS = daemon/libtracer.a -lZydis

pkglibexec_PROGRAMS += daemon/profd-tracer
daemon_profd_tracer_SOURCES = daemon/tracer/main.c
daemon_profd_tracer_LDADD = $(TRACER_LIBS) $(DAEMON_LIBS) $(SANDBOX_LIBS)
endif

# profd serves its interface definitions, so they are compiled in as strings.
INTERFACES = daemon/server/io.profd.Profiler.varlink daemon/server/org.varlink.service.varlink
BUILT_SOURCES += $(INTERFACES:.varlink=.inc) client/html/assets.inc
SUFFIXES = .varlink .inc

.varlink.inc:
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SED) 's/["\\]/\\&/g; s/.*/"&\\n"/' $< > $@

# So is all of the page but its data, with the styles and scripts in place of their names.
PAGE_JS = client/html/common.js client/html/flame.js client/html/functions.js \
	client/html/timeline.js client/html/main.js
PAGE_ASSETS = client/html/page.html client/html/page.css $(PAGE_JS)

client/html/assets.inc: $(PAGE_ASSETS)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && (cd $(top_srcdir) && cat $(PAGE_JS) | \
		$(SED) -e '/@STYLES@/ { r client/html/page.css' -e 'd; }' \
		-e '/@SCRIPTS@/ { r /dev/stdin' -e 'd; }' client/html/page.html) | \
		$(SED) 's/["\\?]/\\&/g; s/.*/"&\\n"/' > $@

dist_systemdsystemunit_DATA = systemd/profd.socket systemd/profd-push.timer
systemdsystemunit_DATA = systemd/profd.service systemd/profd-push.service
sysusersdir = $(prefix)/lib/sysusers.d
dist_sysusers_DATA = systemd/sysusers.d/profd.conf
tmpfilesdir = $(prefix)/lib/tmpfiles.d
dist_tmpfiles_DATA = systemd/tmpfiles.d/profd.conf
bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = contrib/completion/bash/profctl
dist_zshcompletion_DATA = contrib/completion/zsh/_profctl
dist_man_MANS = docs/profctl.1 docs/profd.conf.5 docs/profd-drop-in.7 docs/profd.8
dist_doc_DATA = NEWS README systemd/profd.conf docs/architecture.md docs/autofdo.md docs/counters.md \
	docs/counts.md docs/file-format.md docs/perf-data.md docs/performance.md \
	docs/protocol.md docs/reading-a-profile.md docs/security.md docs/testing.md \
	docs/operating.md docs/sandboxes.md docs/whole-machine.md docs/views.md docs/page.png \
	docs/diff.md docs/sql.md docs/debug-info.md docs/tutorial.md docs/fleet.md \
	docs/fleet-schema.md

exampledir = $(docdir)/example
dist_example_DATA = docs/example/CMakeLists.txt docs/example/Makefile docs/example/primes.c
dist_example_SCRIPTS = contrib/examples/profile-pid.py
exampledebiandir = $(exampledir)/debian
dist_exampledebian_DATA = docs/example/debian/changelog docs/example/debian/control
dist_exampledebian_SCRIPTS = docs/example/debian/rules

FILL_IN = $(MKDIR_P) $(@D) && $(SED) -e 's|@sbindir[@]|$(sbindir)|' -e 's|@bindir[@]|$(bindir)|' \
	-e 's|@sysconfdir[@]|$(sysconfdir)|'

systemd/profd.service: systemd/profd.service.in Makefile
	$(AM_V_GEN)$(FILL_IN) $< > $@

systemd/profd-push.service: systemd/profd-push.service.in Makefile
	$(AM_V_GEN)$(FILL_IN) $< > $@

EXTRA_DIST = $(BPF_FILES) $(INTERFACES) $(PAGE_ASSETS) client/html/tsconfig.json client/export/pprof.proto \
	systemd/profd.service.in systemd/profd-push.service.in .clang-format .clang-tidy .flake8 \
	contrib/build-deb.sh contrib/debian contrib/demo.sh contrib/install-packages.sh contrib/test.sh
CLEANFILES = $(BPF_OBJECT) $(BUILT_SOURCES) client/export/pprof.pb-c.h $(systemdsystemunit_DATA)

include tests/local.mk
