# SPDX-License-Identifier: LGPL-2.1-or-later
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
	common/base/bounds.h \
	common/base/cgroup-name.c common/base/cgroup-name.h \
	common/base/clock.h \
	common/base/credentials.c common/base/credentials.h \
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
	common/base/process.c common/base/process.h \
	common/base/resource-usage.h \
	common/base/sql.c common/base/sql.h \
	common/base/text.c common/base/text.h \
	common/base/thread.c common/base/thread.h \
	common/base/thread-pool.c common/base/thread-pool.h \
	common/base/times.c common/base/times.h \
	common/base/vector.c common/base/vector.h \
	common/elf/binary.c common/elf/binary.h \
	common/elf/cfi.c common/elf/cfi.h \
	common/elf/code-copy.c common/elf/code-copy.h \
	common/elf/file-hash.h common/elf/file-identity.h \
	common/elf/function-bounds.c common/elf/function-bounds.h \
	common/elf/go-table.c common/elf/go-table.h \
	common/elf/mapping-name.h \
	common/elf/sections.c common/elf/sections.h \
	common/elf/stubs.c common/elf/stubs.h \
	common/elf/symbols.c common/elf/symbols.h \
	common/events/count.h \
	common/events/generic.c common/events/generic.h \
	common/events/heap-message.h \
	common/events/kind.c common/events/kind.h \
	common/events/syntax.c common/events/syntax.h \
	common/ingest/builder.c common/ingest/builder.h \
	common/ingest/heap.c common/ingest/heap.h \
	common/ingest/jit.c common/ingest/jit.h \
	common/ingest/jit-file.c common/ingest/jit-file.h \
	common/ingest/sample-stack.c common/ingest/sample-stack.h \
	common/ingest/script-stack.c common/ingest/script-stack.h \
	common/ingest/stack-tree.c common/ingest/stack-tree.h \
	common/ingest/syscalls.c common/ingest/syscalls.h \
	common/ingest/tasks.c common/ingest/tasks.h \
	common/ingest/unfollowed.c common/ingest/unfollowed.h \
	common/ingest/usage-log.c common/ingest/usage-log.h \
	common/ingest/wakers.c common/ingest/wakers.h \
	common/perf/decode.c common/perf/decode.h \
	common/perf/kallsyms.c common/perf/kallsyms.h \
	common/perf/ring.c common/perf/ring.h \
	common/recording/block.c common/recording/block.h \
	common/recording/checksum.c common/recording/checksum.h \
	common/recording/features.c common/recording/features.h \
	common/recording/file.c common/recording/file.h \
	common/recording/info.c common/recording/info.h \
	common/recording/reader.c common/recording/reader.h \
	common/recording/recording.c common/recording/recording.h \
	common/recording/rows.h \
	common/recording/segment.c common/recording/segment.h \
	common/recording/writer.c common/recording/writer.h \
	common/runtime/go.c \
	common/runtime/layout.h \
	common/runtime/perl.c common/runtime/perl-offsets.def \
	common/runtime/python.c common/runtime/python-offsets.def \
	common/runtime/runtime.c common/runtime/runtime.h \
	common/runtime/state.h \
	common/runtime/variables.c common/runtime/variables.h \
	common/stream/records.c common/stream/records.h \
	common/stream/sanitizer.c common/stream/sanitizer.h \
	common/unwind/aarch64.c \
	common/unwind/address-space.c common/unwind/address-space.h \
	common/unwind/arch.h \
	common/unwind/decode-aarch64.c \
	common/unwind/epilogue.c common/unwind/epilogue.h \
	common/unwind/expression.c common/unwind/expression.h \
	common/unwind/go.c common/unwind/go.h \
	common/unwind/instruction.h \
	common/unwind/mapped-file.c common/unwind/mapped-file.h \
	common/unwind/rules.c common/unwind/rules.h \
	common/unwind/step.c common/unwind/step.h \
	common/unwind/unwind.c common/unwind/unwind.h \
	common/unwind/user-stack.h \
	common/unwind/x86_64.c \
	common/varlink/address.h \
	common/varlink/message.c common/varlink/message.h \
	common/varlink/protocol.c common/varlink/protocol.h

# These are compiled into the BPF program too.
RUNTIME_WALK = \
	daemon/shared/runtime/any.h \
	daemon/shared/runtime/go.h \
	daemon/shared/runtime/perl.h \
	daemon/shared/runtime/python.h daemon/shared/runtime/python-lines.h \
	daemon/shared/runtime/steps.h daemon/shared/runtime/texts.h \
	daemon/shared/runtime/walk.h daemon/shared/runtime/walk-state.h

daemon_libdaemon_a_SOURCES = \
	daemon/recorder/arguments.c daemon/recorder/arguments.h \
	daemon/recorder/backlog.c daemon/recorder/backlog.h \
	daemon/recorder/finder.c daemon/recorder/finder.h \
	daemon/recorder/opener-client.c daemon/recorder/opener-client.h \
	daemon/recorder/stream-reader.c daemon/recorder/stream-reader.h \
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
	daemon/sampler/merger.c daemon/sampler/merger.h \
	daemon/sampler/off-cpu.c daemon/sampler/off-cpu.h \
	daemon/sampler/perf-collector.c \
	daemon/sampler/pipeline.c daemon/sampler/pipeline.h \
	daemon/sampler/probe-events.c daemon/sampler/probe-events.h \
	daemon/sampler/probe-groups.c daemon/sampler/probe-groups.h \
	daemon/sampler/proc.c daemon/sampler/proc.h \
	daemon/sampler/process-tracker.c daemon/sampler/process-tracker.h \
	daemon/sampler/ring-size.c daemon/sampler/ring-size.h \
	daemon/sampler/runtime-relay.c daemon/sampler/runtime-relay.h \
	daemon/sampler/stream-writer.c daemon/sampler/stream-writer.h \
	daemon/sampler/synthesize.c daemon/sampler/synthesize.h \
	daemon/sampler/target.c daemon/sampler/target.h \
	daemon/sampler/task-access.c daemon/sampler/task-access.h \
	daemon/sampler/traced-records.c daemon/sampler/traced-records.h \
	daemon/sampler/triggers.c daemon/sampler/triggers.h \
	daemon/sampler/usage-totals.c daemon/sampler/usage-totals.h \
	daemon/sampler/usage.c daemon/sampler/usage.h \
	daemon/server/api/connection.c daemon/server/api/connection.h \
	daemon/server/api/dispatch.c daemon/server/api/dispatch.h \
	daemon/server/api/listener.c daemon/server/api/listener.h \
	daemon/server/api/method-counts.c \
	daemon/server/api/method-events.c \
	daemon/server/api/method-list.c \
	daemon/server/api/method-pause.c \
	daemon/server/api/method-pin.c \
	daemon/server/api/method-recording.c \
	daemon/server/api/method-start.c \
	daemon/server/api/method-status.c \
	daemon/server/api/methods.c daemon/server/api/methods.h \
	daemon/server/api/server.c daemon/server/api/server.h \
	daemon/server/base/account.c daemon/server/base/account.h \
	daemon/server/base/audit.c daemon/server/base/audit.h \
	daemon/server/base/config.c daemon/server/base/config.h \
	daemon/server/base/config-reader.c daemon/server/base/config-reader.h \
	daemon/server/base/confine.c daemon/server/base/confine.h \
	daemon/server/base/lookup.c daemon/server/base/lookup.h \
	daemon/server/base/peer.c daemon/server/base/peer.h \
	daemon/server/base/refusal.c daemon/server/base/refusal.h \
	daemon/server/base/resolver.c daemon/server/base/resolver.h \
	daemon/server/base/scheduler.c daemon/server/base/scheduler.h \
	daemon/server/base/subuid.c daemon/server/base/subuid.h \
	daemon/server/base/timer.h \
	daemon/server/base/unit.c daemon/server/base/unit.h \
	daemon/server/base/waiters.c daemon/server/base/waiters.h \
	daemon/server/plan/branches.c daemon/server/plan/branches.h \
	daemon/server/plan/model-events.c daemon/server/plan/model-events.h \
	daemon/server/plan/planner.c daemon/server/plan/planner.h \
	daemon/server/plan/pmu.c daemon/server/plan/pmu.h \
	daemon/server/plan/request.c daemon/server/plan/request.h \
	daemon/server/plan/resolve.c daemon/server/plan/resolve.h \
	daemon/server/plan/rings.c daemon/server/plan/rings.h \
	daemon/server/plan/scope.c daemon/server/plan/scope.h \
	daemon/server/plan/start-spec.c daemon/server/plan/start-spec.h \
	daemon/server/policy/admission.c daemon/server/policy/admission.h \
	daemon/server/policy/always-on.c daemon/server/policy/always-on.h \
	daemon/server/policy/helper-limits.c daemon/server/policy/helper-limits.h \
	daemon/server/policy/housekeeping.c daemon/server/policy/housekeeping.h \
	daemon/server/policy/retention.c daemon/server/policy/retention.h \
	daemon/server/run/collector-link.c daemon/server/run/collector-link.h \
	daemon/server/run/helper.c daemon/server/run/helper.h \
	daemon/server/run/kernel-symbols.c daemon/server/run/kernel-symbols.h \
	daemon/server/run/run.c daemon/server/run/run.h \
	daemon/server/run/sampler-messages.c daemon/server/run/sampler-messages.h \
	daemon/server/run/start.c daemon/server/run/start.h \
	daemon/server/run/supervisor.c daemon/server/run/supervisor.h \
	daemon/server/store/catalog.c daemon/server/store/catalog.h \
	daemon/server/store/store.c daemon/server/store/store.h \
	daemon/shared/arena.c daemon/shared/arena.h \
	daemon/shared/bpf-ring.c daemon/shared/bpf-ring.h \
	daemon/shared/branch-rate.h \
	daemon/shared/cgroup.c daemon/shared/cgroup.h \
	daemon/shared/collector-protocol.c daemon/shared/collector-protocol.h \
	daemon/shared/collector-records.h \
	daemon/shared/control.c daemon/shared/control.h \
	daemon/shared/machine.c daemon/shared/machine.h \
	daemon/shared/mapped-path.c daemon/shared/mapped-path.h \
	daemon/shared/perf-map.c daemon/shared/perf-map.h \
	daemon/shared/plan.c daemon/shared/plan.h \
	daemon/shared/runtime/reader.c daemon/shared/runtime/reader.h $(RUNTIME_WALK) \
	daemon/shared/runtime-report.h \
	daemon/shared/sandbox.c daemon/shared/sandbox.h \
	daemon/shared/site.c daemon/shared/site.h \
	daemon/shared/syscall-names.c daemon/shared/syscall-names.h \
	daemon/shared/user-namespace.c daemon/shared/user-namespace.h

client_libclient_a_SOURCES = \
	client/analysis/branch-counts.c client/analysis/branch-counts.h \
	client/analysis/branch-flow.c client/analysis/branch-flow.h \
	client/analysis/branch-weights.c client/analysis/branch-weights.h \
	client/analysis/build.c client/analysis/build.h \
	client/analysis/build-samples.c client/analysis/build-samples.h \
	client/analysis/callers.c client/analysis/callers.h \
	client/analysis/calltree.c client/analysis/calltree.h \
	client/analysis/choose-function.c client/analysis/choose-function.h \
	client/analysis/command-line.c client/analysis/command-line.h \
	client/analysis/comparison.c client/analysis/comparison.h \
	client/analysis/compiles.c client/analysis/compiles.h \
	client/analysis/cost.h \
	client/analysis/counter-ratios.c client/analysis/counter-ratios.h \
	client/analysis/counter-set.c client/analysis/counter-set.h \
	client/analysis/critical-path.c client/analysis/critical-path.h \
	client/analysis/definitions.c client/analysis/definitions.h \
	client/analysis/detail.h \
	client/analysis/file-uses.c client/analysis/file-uses.h \
	client/analysis/filter.c client/analysis/filter.h \
	client/analysis/filter-segment.c \
	client/analysis/findings.c client/analysis/findings.h \
	client/analysis/frames.c \
	client/analysis/frame-kind.c client/analysis/frame-kind.h \
	client/analysis/grouping.h \
	client/analysis/histogram.c client/analysis/histogram.h \
	client/analysis/hits.c client/analysis/hits.h \
	client/analysis/job-graph.c client/analysis/job-graph.h \
	client/analysis/jobs.c client/analysis/jobs.h \
	client/analysis/listing.c client/analysis/listing.h \
	client/analysis/names.c client/analysis/names.h \
	client/analysis/pattern.c client/analysis/pattern.h \
	client/analysis/profile.c client/analysis/profile.h \
	client/analysis/rounding.c client/analysis/rounding.h \
	client/analysis/sample-bins.c client/analysis/sample-bins.h \
	client/analysis/sample-table.c client/analysis/sample-table.h \
	client/analysis/selection.c client/analysis/selection.h \
	client/analysis/short-name.c client/analysis/short-name.h \
	client/analysis/simulation.c client/analysis/simulation.h \
	client/analysis/source.c client/analysis/source.h \
	client/analysis/stack-mapper.c client/analysis/stack-mapper.h \
	client/analysis/summary.c client/analysis/summary.h \
	client/analysis/timeline-load.c client/analysis/timeline-load.h \
	client/analysis/timeline-reader.c client/analysis/timeline-reader.h \
	client/analysis/timeline-stretches.c client/analysis/timeline-stretches.h \
	client/analysis/timeline.c client/analysis/timeline.h \
	client/analysis/timeline-steps.c client/analysis/timeline-steps.h \
	client/bench/benchmark.c client/bench/benchmark.h \
	client/bench/descendants.c client/bench/descendants.h \
	client/bench/interval.c client/bench/interval.h \
	client/bench/job.c client/bench/job.h \
	client/cli/commands/annotate.c \
	client/cli/commands/bench.c \
	client/cli/commands/commands.h \
	client/cli/commands/delete.c \
	client/cli/commands/diff.c \
	client/cli/commands/events.c \
	client/cli/commands/export.c \
	client/cli/commands/import.c \
	client/cli/commands/list.c \
	client/cli/commands/pause.c \
	client/cli/commands/pgo.c \
	client/cli/commands/pin.c \
	client/cli/commands/push.c \
	client/cli/commands/record.c \
	client/cli/commands/report.c \
	client/cli/commands/schema.c \
	client/cli/commands/script.c \
	client/cli/commands/show.c \
	client/cli/commands/sql.c \
	client/cli/commands/start.c \
	client/cli/commands/stat.c \
	client/cli/commands/status.c \
	client/cli/commands/stop.c \
	client/cli/commands/top.c \
	client/cli/commands/view.c \
	client/cli/drop-in/drop-in.c client/cli/drop-in/drop-in.h \
	client/cli/drop-in/record.c \
	client/cli/help.c client/cli/help.h \
	client/cli/options.c client/cli/options.h \
	client/cli/option-parser.c client/cli/option-parser.h \
	client/cli/option-table.c client/cli/option-table.h \
	client/cli/perf-equivalents.c client/cli/perf-equivalents.h \
	client/control/descriptors.c client/control/descriptors.h \
	client/control/foreground.c client/control/foreground.h \
	client/control/launch.c client/control/launch.h \
	client/control/memory-broker.c client/control/memory-broker.h \
	client/control/preload.c client/control/preload.h \
	client/control/remote.c client/control/remote.h \
	client/control/signal-relay.c client/control/signal-relay.h \
	client/control/start.c client/control/start.h \
	client/debuginfo/debuginfod.c client/debuginfo/debuginfod.h \
	client/debuginfo/die.h \
	client/debuginfo/directory-index.c client/debuginfo/directory-index.h \
	client/debuginfo/disassemble.c client/debuginfo/disassemble.h \
	client/debuginfo/package.c client/debuginfo/package.h \
	client/debuginfo/scopes.c client/debuginfo/scopes.h \
	client/debuginfo/search.c client/debuginfo/search.h \
	client/debuginfo/source-files.c client/debuginfo/source-files.h \
	client/debuginfo/units.c client/debuginfo/units.h \
	client/debuginfo/wide-discriminators.c client/debuginfo/wide-discriminators.h \
	client/fleet/catalog.c client/fleet/catalog.h \
	client/fleet/clickhouse.c client/fleet/clickhouse.h \
	client/fleet/encode.c client/fleet/encode.h \
	client/fleet/fleet.c client/fleet/fleet.h \
	client/fleet/http.h \
	client/fleet/insert-batch.c client/fleet/insert-batch.h \
	client/fleet/query.c \
	client/fleet/schema.c client/fleet/schema.h \
	client/fleet/settings.c client/fleet/settings.h \
	client/fleet/spans.c client/fleet/spans.h \
	client/fleet/wire.h \
	client/formats/bolt.c \
	client/formats/export.c client/formats/export.h \
	client/formats/exporter.h \
	client/formats/firefox.c \
	client/formats/folded.c \
	client/formats/gcc.c \
	client/formats/html.c \
	client/formats/html/page.c client/formats/html/page.h \
	client/formats/html/payload.c client/formats/html/payload.h \
	client/formats/html/sources.c client/formats/html/sources.h \
	client/formats/json/comparison.c client/formats/json/comparison.h \
	client/formats/json/profile.c client/formats/json/profile.h \
	client/formats/json/stream.h \
	client/formats/json/timeline.c client/formats/json/timeline.h \
	client/formats/llvm.c \
	client/formats/perf.c \
	client/formats/perf-data/chains.c client/formats/perf-data/chains.h \
	client/formats/perf-data/events.c client/formats/perf-data/events.h \
	client/formats/perf-data/format.h \
	client/formats/perf-data/header.c client/formats/perf-data/header.h \
	client/formats/perf-data/import.c client/formats/perf-data/import.h \
	client/formats/perf-data/input.c client/formats/perf-data/input.h \
	client/formats/perf-data/kernel.c client/formats/perf-data/kernel.h \
	client/formats/perf-data/layout.c client/formats/perf-data/layout.h \
	client/formats/perf-data/locate.c client/formats/perf-data/locate.h \
	client/formats/perf-data/names-file.c client/formats/perf-data/names-file.h \
	client/formats/perf-data/records.c client/formats/perf-data/records.h \
	client/formats/perf-data/versions.c client/formats/perf-data/versions.h \
	client/formats/perf-data/writer.c client/formats/perf-data/writer.h \
	client/formats/profd.c \
	client/formats/script.c \
	client/formats/speedscope.c \
	client/formats/sqlite.c \
	client/formats/sql-tables.c client/formats/sql-tables.h \
	client/formats/trace-events.c \
	client/pgo/afdo.c client/pgo/afdo.h \
	client/pgo/clones.c client/pgo/clones.h \
	client/pgo/code-map.c client/pgo/code-map.h \
	client/pgo/computed-gotos.c client/pgo/computed-gotos.h \
	client/pgo/diagnostics.c client/pgo/diagnostics.h \
	client/pgo/estimate.c client/pgo/estimate.h \
	client/pgo/functions.c client/pgo/functions.h \
	client/pgo/gcc-profile.c client/pgo/gcc-profile.h \
	client/pgo/lines.c client/pgo/lines.h \
	client/pgo/line-origins.c client/pgo/line-origins.h \
	client/pgo/llvm-text.c client/pgo/llvm-text.h \
	client/pgo/newer-gcc.c client/pgo/newer-gcc.h \
	client/pgo/older-gcc.c client/pgo/older-gcc.h \
	client/pgo/pieces.c client/pgo/pieces.h \
	client/pgo/portable/binaries.c client/pgo/portable/binaries.h \
	client/pgo/portable/code-lines.c client/pgo/portable/code-lines.h \
	client/pgo/portable/compiler.c client/pgo/portable/compiler.h \
	client/pgo/portable/convert.c client/pgo/portable/convert.h \
	client/pgo/portable/fit.c client/pgo/portable/fit.h \
	client/pgo/portable/flags.c client/pgo/portable/flags.h \
	client/pgo/portable/line-map.c client/pgo/portable/line-map.h \
	client/pgo/portable/portable.c client/pgo/portable/portable.h \
	client/pgo/portable/sources.c client/pgo/portable/sources.h \
	client/pgo/portable/source-tree.c client/pgo/portable/source-tree.h \
	client/pgo/portable/stamp.c client/pgo/portable/stamp.h \
	client/pgo/portable/unoptimized.c client/pgo/portable/unoptimized.h \
	client/pgo/portable/writer.c client/pgo/portable/writer.h \
	client/pgo/producer.c client/pgo/producer.h \
	client/pgo/program.c client/pgo/program.h \
	client/pgo/prune.c client/pgo/prune.h \
	client/pgo/source-profile.c client/pgo/source-profile.h \
	client/pgo/training.c client/pgo/training.h \
	client/pgo/vector-loops.c client/pgo/vector-loops.h \
	client/sources/daemon.c client/sources/daemon.h \
	client/sources/file.c client/sources/file.h \
	client/sources/fleet.c client/sources/fleet.h \
	client/sources/query.c client/sources/query.h \
	client/ui/benchmark.c client/ui/benchmark.h \
	client/ui/counters.c client/ui/counters.h \
	client/ui/counter-intervals.c client/ui/counter-intervals.h \
	client/ui/pgo/bolt.c client/ui/pgo/bolt.h \
	client/ui/pgo/candidates.c client/ui/pgo/candidates.h \
	client/ui/pgo/check.c client/ui/pgo/check.h \
	client/ui/pgo/optimize.c client/ui/pgo/optimize.h \
	client/ui/pgo/project.c client/ui/pgo/project.h \
	client/ui/pgo/show.c client/ui/pgo/show.h \
	client/ui/pgo/snapshots.c client/ui/pgo/snapshots.h \
	client/ui/pgo/train.c client/ui/pgo/train.h \
	client/ui/record.c client/ui/record.h \
	client/ui/top/page.c client/ui/top/page.h \
	client/ui/top/rolling-recording.c client/ui/top/rolling-recording.h \
	client/ui/top/screen.h \
	client/ui/views/annotate.c \
	client/ui/views/callers.c \
	client/ui/views/calls.c \
	client/ui/views/comparison.c client/ui/views/comparison.h \
	client/ui/views/flat.c \
	client/ui/views/groups.c client/ui/views/groups.h \
	client/ui/views/hints.c client/ui/views/hints.h \
	client/ui/views/text.c client/ui/views/text.h \
	client/ui/views/timeline.c \
	client/ui/views/tree.c \
	client/ui/views/view.c client/ui/views/view.h \
	client/util/demangle.h \
	client/util/diagnostics.c client/util/diagnostics.h \
	client/util/format.c client/util/format.h \
	client/util/library.h \
	client/util/output.c client/util/output.h \
	client/util/progress.c client/util/progress.h \
	client/util/quality.c client/util/quality.h \
	client/util/subprocess.c client/util/subprocess.h \
	client/util/terminal.c client/util/terminal.h \
	client/util/table.c client/util/table.h

BUILT_SOURCES =

if CURL
client_libclient_a_SOURCES += client/fleet/http.c client/fleet/netrc.c client/fleet/netrc.h
endif

if NCURSES
client_libclient_a_SOURCES += client/ui/top/screen.c
endif

if PROTOBUF
client_libclient_a_SOURCES += client/formats/pprof.c
nodist_client_libclient_a_SOURCES = client/formats/pprof.pb-c.c
BUILT_SOURCES += client/formats/pprof.pb-c.c
endif

client/formats/pprof.pb-c.c: client/formats/pprof.proto
	$(AM_V_GEN)$(PROTOC_C) -I$(top_srcdir) --c_out=. $(top_srcdir)/client/formats/pprof.proto

DAEMON_LIBS = daemon/libdaemon.a common/libcommon.a $(BASE_LIBS)
CLIENT_LIBS = client/libclient.a common/libcommon.a $(BASE_LIBS) $(SQLITE_LIBS) $(ZSTD_LIBS) \
	$(ELF_LIBS) $(ZLIB_LIBS) $(RESOLV_LIBS) $(DEMANGLE_LIBS) $(NCURSES_LIBS) $(PROTOBUF_LIBS) -lm

daemon_profd_SOURCES = daemon/server/main.c
daemon_profd_LDADD = $(DAEMON_LIBS) $(SERVER_LIBS) $(SQLITE_LIBS) $(SANDBOX_LIBS)
daemon_profd_sampler_SOURCES = daemon/sampler/main.c
daemon_profd_sampler_LDADD = $(DAEMON_LIBS) $(SANDBOX_LIBS)
daemon_profd_recorder_SOURCES = daemon/recorder/main.c
daemon_profd_recorder_LDADD = $(DAEMON_LIBS) $(SANDBOX_LIBS) $(ELF_LIBS) $(SQLITE_LIBS) $(ZSTD_LIBS) \
	$(ZYDIS_LIBS) -lm
daemon_profd_opener_SOURCES = daemon/opener/main.c
daemon_profd_opener_LDADD = $(DAEMON_LIBS) $(SANDBOX_LIBS)
client_profctl_SOURCES = client/cli/commands/main.c
client_profctl_LDADD = $(CLIENT_LIBS)

daemon_profd_collector_SOURCES = \
	daemon/collector/cgroups.c daemon/collector/cgroups.h \
	daemon/collector/collector.h \
	daemon/collector/event-sets.c daemon/collector/event-sets.h \
	daemon/collector/main.c \
	daemon/collector/maps.h \
	daemon/collector/notices.c daemon/collector/notices.h \
	daemon/collector/path-arguments.c daemon/collector/path-arguments.h \
	daemon/collector/program.c daemon/collector/program.h \
	daemon/collector/recording.c daemon/collector/recording.h \
	daemon/collector/requests.c daemon/collector/requests.h \
	daemon/collector/rings.c daemon/collector/rings.h \
	daemon/collector/runtimes.c daemon/collector/runtimes.h \
	daemon/collector/sideband.c daemon/collector/sideband.h \
	daemon/collector/sideband-rings.c daemon/collector/sideband-rings.h
daemon_profd_collector_LDADD = $(DAEMON_LIBS) $(SANDBOX_LIBS) $(BPF_LIBS)

# The collector's BPF program is compiled into it.
BPF_OBJECT = daemon/collector/bpf/collector.bpf.o
BPF_FILES = \
	daemon/collector/bpf/collector.bpf.c \
	daemon/collector/bpf/kernel.h \
	daemon/collector/bpf/lifetimes.h \
	daemon/collector/bpf/members.h \
	daemon/collector/bpf/output.h \
	daemon/collector/bpf/directory.h \
	daemon/collector/bpf/runtimes.h \
	daemon/collector/bpf/samples.h \
	daemon/collector/bpf/state.h \
	daemon/collector/bpf/tasks.h \
	daemon/collector/bpf/ticks.h \
	daemon/collector/bpf/usage.h \
	daemon/collector/bpf/syscalls.h \
	daemon/collector/bpf/heap.h \
	daemon/collector/bpf/wakers.h \
	daemon/collector/bpf/off-cpu.h

$(BPF_OBJECT): $(BPF_FILES) daemon/collector/maps.h daemon/shared/collector-records.h \
		daemon/shared/branch-rate.h common/base/bounds.h $(RUNTIME_WALK) \
		common/runtime/layout.h common/runtime/state.h common/base/resource-usage.h \
		common/events/heap-message.h
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(CLANG) $(BPF_TARGET_FLAGS) -O2 -g -Wall $(WERROR) \
		-fdebug-prefix-map=$(top_srcdir)=. -fdebug-compilation-dir=. -I$(top_srcdir) \
		$(BPF_CFLAGS) -c -o $@ $(top_srcdir)/daemon/collector/bpf/collector.bpf.c

daemon/collector/program.$(OBJEXT): $(BPF_OBJECT)

# `record --heap` preloads this into programs of any C library, so it links to none, and is built
# without any sanitizer. Old versions of glibc have dlsym() in libdl.
HEAP_LIBRARY = client/libprofd-heap.so
HEAP_FILES = client/preload/heap.c client/preload/block-set.h client/preload/byte-sampler.h
preloaddir = $(pkglibexecdir)
preload_DATA = $(HEAP_LIBRARY)

$(HEAP_LIBRARY): $(HEAP_FILES) common/events/heap-message.h
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) $(AM_CPPFLAGS) $(CPPFLAGS) $(AM_CFLAGS) $(CFLAGS) -O2 \
		-fPIC -fno-builtin -fvisibility=hidden -fno-omit-frame-pointer -fasynchronous-unwind-tables \
		-fno-stack-protector -fno-sanitize=all -fno-lto $(HEAP_CFLAGS) -shared -nostdlib $(LDFLAGS) \
		-Wl,-z,relro,-z,now,--no-as-needed -o $@ $(top_srcdir)/client/preload/heap.c -l:libdl.so.2

# Stand-ins for the tools that GCC's own build calls, in a directory to put first on PATH.
dropindir = $(pkglibexecdir)/drop-in
dropin_PROGRAMS = client/cli/drop-in/create_gcov client/cli/drop-in/gcc-auto-profile client/cli/drop-in/perf \
	client/cli/drop-in/profile_merger
client_cli_drop_in_create_gcov_LDADD = $(CLIENT_LIBS)
client_cli_drop_in_gcc_auto_profile_LDADD = $(CLIENT_LIBS)
client_cli_drop_in_perf_LDADD = $(CLIENT_LIBS)
client_cli_drop_in_profile_merger_LDADD = $(CLIENT_LIBS)

if EMULATOR
noinst_LIBRARIES += daemon/libemulator.a
daemon_libemulator_a_SOURCES = \
	daemon/emulator/access.c daemon/emulator/access.h \
	daemon/emulator/emulate.h \
	daemon/emulator/shadow.c daemon/emulator/shadow.h \
	daemon/emulator/worker.c daemon/emulator/worker.h \
	daemon/emulator/x86_64/cpu.h \
	daemon/emulator/x86_64/emulate.c \
	daemon/emulator/x86_64/float.c \
	daemon/emulator/x86_64/flow.c \
	daemon/emulator/x86_64/integer.c \
	daemon/emulator/x86_64/operands.c \
	daemon/emulator/x86_64/vector.c
EMULATOR_LIBS = daemon/libemulator.a $(ZYDIS_LIBS)
ZYDIS_LIBS = -lZydis
common_libcommon_a_SOURCES += common/unwind/decode-x86_64.c

pkglibexec_PROGRAMS += daemon/profd-emulator
daemon_profd_emulator_SOURCES = daemon/emulator/main.c
daemon_profd_emulator_LDADD = $(EMULATOR_LIBS) $(DAEMON_LIBS) $(SANDBOX_LIBS)
endif

# profd serves its interface definitions, so they are compiled in as strings.
INTERFACES = daemon/server/api/io.profd.Profiler.varlink daemon/server/api/org.varlink.service.varlink
BUILT_SOURCES += $(INTERFACES:.varlink=.inc) client/formats/html/assets.inc
SUFFIXES = .varlink .inc

.varlink.inc:
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SED) 's/["\\]/\\&/g; s/.*/"&\\n"/' $< > $@

# So is all of the page but its data, with the styles and scripts in place of their names.
PAGE_JS = \
	client/formats/html/dom.js \
	client/formats/html/payload.js \
	client/formats/html/format.js \
	client/formats/html/address.js \
	client/formats/html/tasks.js \
	client/formats/html/search.js \
	client/formats/html/selection.js \
	client/formats/html/calls.js \
	client/formats/html/flame-frames.js \
	client/formats/html/flame.js \
	client/formats/html/activity.js \
	client/formats/html/overview.js \
	client/formats/html/tracks.js \
	client/formats/html/table.js \
	client/formats/html/function-table.js \
	client/formats/html/task-table.js \
	client/formats/html/build.js \
	client/formats/html/panel.js \
	client/formats/html/toolbar.js \
	client/formats/html/main.js
PAGE_ASSETS = client/formats/html/page.html client/formats/html/page.css $(PAGE_JS)

client/formats/html/assets.inc: $(PAGE_ASSETS)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && (cd $(top_srcdir) && cat $(PAGE_JS) | \
		$(SED) -e '/@STYLES@/ { r client/formats/html/page.css' -e 'd; }' \
		-e '/@SCRIPTS@/ { r /dev/stdin' -e 'd; }' client/formats/html/page.html) | \
		$(SED) '/SPDX-License-Identifier/d; s/["\\?]/\\&/g; s/.*/"&\\n"/' > $@

dist_systemdsystemunit_DATA = systemd/profd.socket systemd/profd-push.timer
systemdsystemunit_DATA = systemd/profd.service systemd/profd-push.service
sysusersdir = $(prefix)/lib/sysusers.d
dist_sysusers_DATA = systemd/sysusers.d/profd.conf
tmpfilesdir = $(prefix)/lib/tmpfiles.d
dist_tmpfiles_DATA = systemd/tmpfiles.d/profd.conf
bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = contrib/completion/bash/profctl
dist_zshcompletion_DATA = contrib/completion/zsh/_profctl
cmakedir = $(datadir)/cmake/ProfdPGO
dist_cmake_DATA = contrib/cmake/ProfdPGOConfig.cmake
dist_man_MANS = docs/profctl.1 docs/profd.conf.5 docs/profd-drop-in.7 docs/profd.8
dist_doc_DATA = NEWS README systemd/profd.conf docs/architecture.md docs/autofdo.md docs/counters.md \
	docs/counts.md docs/debug-info.md docs/file-format.md docs/fleet.md docs/operating.md \
	docs/page.md docs/page.png \
	docs/perf-data.md docs/performance.md docs/pgo-format.md docs/protocol.md docs/reading-a-profile.md \
	docs/sandboxes.md docs/security.md docs/system-wide.md docs/testing.md docs/tutorial.md \
	docs/views.md docs/hacking.md docs/languages.md docs/builds.md docs/heap-and-syscalls.md

licensedir = $(docdir)/LICENSES
dist_license_DATA = LICENSES/GPL-2.0-or-later.txt LICENSES/LGPL-2.1-or-later.txt

exampledir = $(docdir)/example
dist_example_DATA = docs/example/CMakeLists.txt docs/example/Makefile docs/example/meson.build \
	docs/example/primes.c docs/example/primes.spec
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

EXTRA_DIST = $(BPF_FILES) $(HEAP_FILES) $(INTERFACES) $(PAGE_ASSETS) client/formats/html/tsconfig.json client/formats/pprof.proto \
	systemd/profd.service.in systemd/profd-push.service.in .clang-format .clang-tidy .flake8 \
	contrib/build-deb.sh contrib/build-rpm.sh contrib/debhelper contrib/debian contrib/demo.sh \
	docs/dh_profd.1 contrib/install-packages.sh contrib/interpreter-offsets.py contrib/rpm contrib/test.sh
CLEANFILES = $(BPF_OBJECT) $(HEAP_LIBRARY) $(BUILT_SOURCES) client/formats/pprof.pb-c.h $(systemdsystemunit_DATA)

include tests/local.mk
