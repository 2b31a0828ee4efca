/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Exports a perf.data with either branch stacks or call chains. It never has both: one unmapped
 * frame makes create_gcov count a sample as bad. */
#include <elf.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/analysis/branch-weights.h"
#include "client/formats/exporter.h"
#include "client/formats/perf-data/layout.h"
#include "client/formats/perf-data/names-file.h"
#include "client/formats/perf-data/writer.h"
#include "client/util/format.h"
#include "client/util/quality.h"
#include "common/base/bounds.h"
#include "common/base/clock.h"
#include "common/events/generic.h"
#include "common/events/syntax.h"
#include "common/perf/decode.h"
#include "common/unwind/arch.h"

#define FIELDS_OF_BRANCH_STACKS                                                                    \
    (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD | PERF_SAMPLE_BRANCH_STACK)
#define FIELDS_OF_SAMPLES                                                                          \
    (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU |      \
     PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN)

/* Without a build-id that it cannot find, perf takes the running kernel's names for ours. */
#define KERNEL_IDENTITY "build-id:70726f66642d6d6164652d75702d6b65726e656c"

/* With 1, perf takes a branch event for Intel's BTS, and prints no branch stacks. */
#define NOMINAL_PERIOD 1000

#define NO_TASK UINT32_MAX
#define CONTEXT_MARKERS 2

typedef struct Export {
    Profile *profile;
    Layout layout;
    BranchWeights weights;
    PerfWriter writer;
    bool of_branch_stacks;
    char *names_path; /* of the file with the names of JIT and script functions; NULL for none */
    uint64_t mean_weight, owed_weight; /* of our own branch stacks; see write_branch_stacks() */
    uint64_t n_left_out;
    uint64_t origin_usec, n_written, n_unmapped;
    Map listed; /* the objects that have their build-id in the file */
    Map pids_with_branches;
    uint64_t n_before_first_branch; /* the branch stacks that were left out for having no branch */

    /* What the file has said so far, in the current recording. */
    Map process_by_pid, thread_by_tid;
    Map mapped; /* by pid and object: the id of the process that it was last mapped into */

    VECTOR(uint64_t) addresses; /* by frame, in the current segment */
    VECTOR(uint64_t) words;     /* of the current sample */
    IdVector frames;            /* of the current sample, from the leaf on */
    uint32_t pid, process;
} Export;

static void export_done(Export *export)
{
    layout_done(&export->layout);
    weights_done(&export->weights);
    perf_writer_done(&export->writer);
    map_free(&export->process_by_pid);
    map_free(&export->thread_by_tid);
    map_free(&export->mapped);
    map_free(&export->listed);
    map_free(&export->pids_with_branches);
    vector_free(&export->addresses);
    vector_free(&export->words);
    vector_free(&export->frames);
    free(export->names_path);
}

/* Two 32-bit fields. */
static uint64_t pair(uint32_t first, uint32_t second)
{
    return map_key(second, first);
}

static void add_event(Export *export, const char *name)
{
    const RecordingInfo *info = &export->profile->info;
    GenericEvent spec = { .type = PERF_TYPE_RAW };
    EventSyntax syntax;
    Error unknown;

    if (event_parse(name, &syntax, &unknown) == 0 && !generic_event_find(syntax.name, &spec))
        event_parse_raw(syntax.name, &spec.config);

    struct perf_event_attr attr = {
        .type = spec.type,
        .config = spec.config,
        .sample_period = export->of_branch_stacks ? NOMINAL_PERIOD : info->frequency ?: info->period ?: 1,
        .freq = !export->of_branch_stacks && info->frequency > 0,
        .sample_type = export->of_branch_stacks ? FIELDS_OF_BRANCH_STACKS : FIELDS_OF_SAMPLES,
        .branch_sample_type = export->of_branch_stacks ? PERF_SAMPLE_BRANCH_ANY : 0,
        .sample_max_stack = export->of_branch_stacks ? 0 : LIMIT_FRAMES + CONTEXT_MARKERS,
        .mmap = true,
        .mmap2 = true,
        .comm = true,
        .comm_exec = true,
    };
    VECTOR_PUSH(&export->writer.events, { attr, must_strdup(name) });
}

static void add_events(Export *export)
{
    const Profile *profile = export->profile;

    if (export->of_branch_stacks)
        add_event(export, "branches");
    else if (!profile->wants_all_events)
        add_event(export, profile->info.event);
    else
        VECTOR_FOREACH(event, &profile->recording->events)
            add_event(export, event->name);
}

static void map_in_kernel(Export *export, const char *name, Region region)
{
    uint64_t words[] = { pair(NO_TASK, 0), region.start, region.length, region.offset };

    perf_writer_add(&export->writer, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, words, sizeof words,
                    name);
}

static void map_kernel(Export *export)
{
    const Layout *layout = &export->layout;
    Region kernel = { LAYOUT_KERNEL_START, 4 * KIB, LAYOUT_KERNEL_START };

    for (uint32_t id = 1; id <= layout->objects.n; id++)
        if (is_kernel_proper(profile_object(export->profile, id)))
            kernel.length = layout->objects.items[id - 1].regions.items->length;
    map_in_kernel(export, PERF_KERNEL_NAME LAYOUT_KERNEL_ANCHOR, kernel);
    perf_writer_add_build_id(&export->writer, PERF_KERNEL_NAME, KERNEL_IDENTITY, true);

    for (uint32_t id = 1; id <= layout->objects.n; id++) {
        const ProfileObject *object = profile_object(export->profile, id);
        const Region *region = layout->objects.items[id - 1].regions.items;

        if (region && object_is_kernel(object) && !is_kernel_proper(object))
            map_in_kernel(export, object->path, *region);
    }
}

static void write_name(Export *export, uint32_t pid, uint32_t tid, const char *name, uint16_t misc)
{
    uint64_t task = pair(pid, tid);
    char shortened[TASK_NAME_SIZE];

    snprintf(shortened, sizeof shortened, "%s", name);
    perf_writer_add(&export->writer, PERF_RECORD_COMM, misc, &task, sizeof task, shortened);
}

/* A process is called by the last name of its main thread, which may have had no sample. */
static void leave_process(Export *export, uint32_t id)
{
    const Recording *recording = export->profile->recording;
    const ProcessRow *process = &recording->processes.items[id - 1];
    uint64_t main_id = map_get(&export->thread_by_tid, process->pid);
    const ThreadRow *main_thread = main_id ? &recording->threads.items[main_id - 1] : NULL;

    if (main_thread && main_thread->process == id && !streq(main_thread->name, process->name))
        write_name(export, process->pid, process->pid, process->name, 0);
    map_remove(&export->thread_by_tid, process->pid);
}

/* Gives the thread this row's name unless it has that in the file, and returns its TID field. */
static uint64_t enter_thread(Export *export, uint32_t id)
{
    const Recording *recording = export->profile->recording;

    export->process = 0;
    if (!id)
        return pair(NO_TASK, NO_TASK);

    const ThreadRow *thread = &recording->threads.items[id - 1];
    const ProcessRow *process = &recording->processes.items[thread->process - 1];
    uint32_t last_process = (uint32_t)map_get(&export->process_by_pid, process->pid);

    export->pid = process->pid;
    export->process = thread->process;
    if (last_process != thread->process) {
        if (last_process)
            leave_process(export, last_process);
        map_put(&export->process_by_pid, process->pid, thread->process);
        write_name(export, process->pid, process->pid, process->name, PERF_RECORD_MISC_COMM_EXEC);
    }

    uint64_t last_thread = map_get(&export->thread_by_tid, thread->tid);
    bool is_named_by_exec =
        !last_thread && thread->tid == process->pid && streq(thread->name, process->name);

    if (last_thread != id && !is_named_by_exec)
        write_name(export, process->pid, thread->tid, thread->name, 0);
    map_put(&export->thread_by_tid, thread->tid, id);
    return pair(process->pid, thread->tid);
}

static void map_region(Export *export, const Region *region, const char *path)
{
    uint64_t words[8] = { pair(export->pid, export->pid), region->start, region->length,
                          region->offset, [7] = pair(PROT_READ | PROT_EXEC, MAP_PRIVATE) };

    perf_writer_add(&export->writer, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, words, sizeof words,
                    path);
}

/* Maps the frame's binary into the current process if the file has not. */
static uint64_t use_frame(Export *export, uint32_t frame)
{
    uint64_t address = export->addresses.items[frame];
    if (!address || is_kernel_address(address))
        return address;

    uint32_t id = profile_frame_object(export->profile, frame);
    const ProfileObject *object = profile_object(export->profile, id);
    uint64_t key = map_key(export->pid, is_in_names_file(object) ? 0 : id);
    if (!export->process || map_get(&export->mapped, key) == export->process)
        return address;

    map_put(&export->mapped, key, export->process);
    if (is_in_names_file(object)) {
        map_region(export, &export->layout.names_region, export->names_path ?: "//anon");
        return address;
    }

    if (!map_get(&export->listed, id))
        perf_writer_add_build_id(&export->writer, object->path, object->identity, false);
    map_put(&export->listed, id, true);
    VECTOR_FOREACH(region, &export->layout.objects.items[id - 1].regions)
        map_region(export, region, streq(object->path, "[anonymous]") ? "//anon" : object->path);
    return address;
}

static void put(Export *export, uint64_t word)
{
    VECTOR_PUSH(&export->words, word);
}

static void end_sample(Export *export)
{
    uint64_t ip = export->words.items[0];

    perf_writer_add(&export->writer, PERF_RECORD_SAMPLE,
                    is_kernel_address(ip) ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                    export->words.items, TAKE_VALUE(export->words.n, 0) * sizeof ip, NULL);
    export->n_written++;
    export->n_unmapped += ip == 0;
}

/* The stack ends at the first branch without an address: a gap would make a false range. */
static void write_branch_stack(Export *export, const BranchStack *branch_stack)
{
    const SegmentBranch *branches = export->profile->segment.branches.items;
    uint64_t task = enter_thread(export, branch_stack->thread), n = 0;

    put(export, use_frame(export, branch_stack->end));
    put(export, task);
    put(export, 0);
    put(export, 0);
    for (; n < MIN(branch_stack->n_branches, LIMIT_BRANCHES); n++) {
        const SegmentBranch *branch =
            &branches[branch_stack->first_branch + branch_stack->n_branches - 1 - n];
        uint64_t from = use_frame(export, branch->from), to = use_frame(export, branch->to);

        if (!from || !to)
            break;
        put(export, from);
        put(export, to);
        put(export, 0);
    }
    export->words.items[2] =
        weights_runs(&export->weights, export->profile, branch_stack) * (n ?: 1);
    export->words.items[3] = n;
    if (n > 0 && branch_stack->thread)
        map_put(&export->pids_with_branches, export->pid, true);
    end_sample(export);
}

/* Whether write_branch_stack() would write at least one branch. */
static bool has_branch_to_write(const Export *export, const BranchStack *branch_stack)
{
    if (branch_stack->n_branches == 0)
        return false;

    const SegmentBranch *branches = export->profile->segment.branches.items;
    const SegmentBranch *newest =
        &branches[branch_stack->first_branch + branch_stack->n_branches - 1];

    return export->addresses.items[newest->from] && export->addresses.items[newest->to];
}

/* Whether the branch stack is empty, and the file has no branch of its pid yet. llvm-profgen reads
 * the samples of the pids that ran its binary. If the first of them is empty, it takes that for the
 * call chain of the second, expects call chains throughout, and writes an empty profile. */
static bool precedes_first_branch(const Export *export, const BranchStack *branch_stack)
{
    const Recording *recording = export->profile->recording;

    if (!branch_stack->thread || has_branch_to_write(export, branch_stack))
        return false;

    const ThreadRow *thread = &recording->threads.items[branch_stack->thread - 1];
    return !map_get(&export->pids_with_branches,
                    recording->processes.items[thread->process - 1].pid);
}

/* The converters ignore periods, and our rate falls in a long run. So branch stacks are thinned out
 * or repeated until each has the mean weight. Those of an import are written once. */
static void write_branch_stacks(Export *export)
{
    const Profile *profile = export->profile;

    VECTOR_FOREACH(branch_stack, &profile->segment.branch_stacks) {
        BranchStack even = *branch_stack;

        if (precedes_first_branch(export, branch_stack)) {
            export->n_before_first_branch++;
            continue;
        }
        if (streq(profile->recording->info.scope, "imported") || export->mean_weight == 0) {
            write_branch_stack(export, branch_stack);
            continue;
        }
        even.weight = export->mean_weight;
        for (export->owed_weight += branch_stack->weight; export->owed_weight >= even.weight;
             export->owed_weight -= even.weight)
            write_branch_stack(export, &even);
    }
}

/* Rounded up, so that no more are written than were read. */
static uint64_t find_mean_weight(Profile *profile)
{
    unsigned __int128 sum = 0;
    uint64_t n = 0;

    while (profile_next_recording(profile))
        while (profile->recording->info.totals.branch_stacks > 0 &&
               !streq(profile->recording->info.scope, "imported") && profile_next_segment(profile))
            VECTOR_FOREACH(branch_stack, &profile->segment.branch_stacks) {
                sum += branch_stack->weight;
                n++;
            }
    profile_rewind(profile);
    return n > 0 ? (uint64_t)((sum + n - 1) / n) : 0;
}

/* A script's frames become callers of the interpreter's frame that runs them, as with Python's own
 * support for perf. So each sample keeps the address at which it was taken. */
static void list_frames(Export *export, const SegmentSample *sample)
{
    const SegmentNode *nodes = export->profile->segment.nodes.items;
    IdVector *frames = &export->frames;
    size_t n_script = 0;

    frames->n = 0;
    for (uint32_t id = sample->stack; id; id = nodes[id - 1].parent) {
        uint32_t frame = nodes[id - 1].frame;

        VECTOR_PUSH(frames, frame);
        if (profile_frame_is_script(export->profile, frame)) {
            n_script++;
            continue;
        }

        uint32_t *first = &frames->items[frames->n - 1 - n_script];
        memmove(first + 1, first, n_script * sizeof *first);
        *first = frame;
        n_script = 0;
    }
}

static void write_sample(Export *export, const SegmentSample *sample)
{
    uint64_t start = export->profile->recording->info.started_usec - export->origin_usec;
    uint64_t task = enter_thread(export, sample->thread), context = 0;

    list_frames(export, sample);
    put(export, sample->stack ? use_frame(export, export->frames.items[0]) : 0);
    put(export, task);
    put(export, (start + sample->time + 1) * NSEC_PER_USEC);
    put(export, export->profile->wants_all_events ? sample->event : 1);
    put(export, sample->cpu);
    put(export, sample->weight);
    put(export, 0);

    size_t chain = export->words.n;
    VECTOR_FOREACH(frame, &export->frames) {
        uint64_t address = use_frame(export, *frame);
        uint64_t wanted = is_kernel_address(address) ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;

        if (TAKE_VALUE(context, wanted) != wanted)
            put(export, wanted);
        put(export, address);
    }
    export->words.items[chain - 1] = export->words.n - chain;
    end_sample(export);
}

static void write_recording(Export *export)
{
    Profile *profile = export->profile;

    map_clear(&export->process_by_pid);
    map_clear(&export->thread_by_tid);
    map_clear(&export->mapped);
    if (export->of_branch_stacks && profile->recording->info.totals.branch_stacks == 0)
        export->n_left_out += profile->recording->info.totals.samples;
    while (profile_next_segment(profile)) {
        export->addresses.n = 0;
        for (uint32_t frame = 0; frame <= profile->segment.frames.n; frame++)
            VECTOR_PUSH(&export->addresses,
                        frame ? layout_address(&export->layout, profile, frame) : 0);

        if (export->of_branch_stacks)
            write_branch_stacks(export);
        else
            VECTOR_FOREACH(sample, &profile->segment.samples)
                write_sample(export, sample);
    }
    for (uint32_t id = 1; id <= profile->recording->processes.n; id++)
        if (map_get(&export->process_by_pid, profile->recording->processes.items[id - 1].pid) == id)
            leave_process(export, id);
}

static int write_kallsyms(const Export *export, const char *path, Error *error)
{
    _cleanup_(output_close) Output output = {};

    int r = path ? output_open(&output, path, error) : 0;
    if (!path || r < 0)
        return r;

    layout_print_kallsyms(&export->layout, export->profile, output.stream);
    return output_commit(&output, error);
}

/* perf needs the whole path. */
static char *choose_names_path(const char *output)
{
    _cleanup_free_ char *directory = *output == '/' ? NULL : get_current_dir_name();

    return must_asprintf("%s%s%s" NAMES_FILE_SUFFIX, directory ?: "", directory ? "/" : "", output);
}

static int write_names_file(const Export *export, Error *error)
{
    bool is_aarch64 = streq(export->profile->info.architecture, "aarch64");
    _cleanup_(output_close) Output output = {};

    if (!export->names_path)
        return 0;

    int r = output_open_as(&output, export->names_path, OUTPUT_PROGRAM, error);
    if (r < 0)
        return r;

    names_file_write(&export->layout.names, is_aarch64 ? EM_AARCH64 : EM_X86_64, output.stream);
    return output_commit(&output, error);
}

static void summarize(const Export *export)
{
    diagnose_info(export->profile->diagnostics, "%" PRIu64 " sample%s with %s, %s of them mapped",
                  export->n_written, plural(export->n_written),
                  export->of_branch_stacks ? "branch stacks" : "call chains",
                  format_share(export->n_written - export->n_unmapped, export->n_written).text);
    if (export->names_path)
        diagnose_info(export->profile->diagnostics,
                      "perf reads the names of JIT code, scripts and system calls from %s",
                      export->names_path);
    if (export->n_before_first_branch > 0)
        diagnose_info(export->profile->diagnostics,
                      "left out %" PRIu64 " empty branch stack%s at the start of a process",
                      export->n_before_first_branch, plural(export->n_before_first_branch));
    if (export->n_left_out > 0)
        diagnose_warning(export->profile->diagnostics,
                         "%" PRIu64
                         " samples are in recordings without branch stacks, and were left out",
                         export->n_left_out);
    diagnose_loss(&export->profile->info, export->profile->diagnostics);
}

int export_perf(const ExportSpec *spec, Profile *profile, Output *output, Error *error)
{
    _cleanup_(export_done) Export export = { .profile = profile, .writer.stream = output->stream };

    if (!output->temporary)
        return error_set(error, -EINVAL, "a perf.data goes to a regular file; give -o FILE");

    profile->wants_branch_stacks = true;
    profile->wants_all_events = !profile->selection->event;
    weights_learn(&export.weights, profile);
    export.mean_weight = find_mean_weight(profile);
    layout_make(&export.layout, profile);

    int r = profile_result(profile, error);
    if (r < 0)
        return r;
    if (profile->info.totals.samples + profile->info.totals.branch_stacks == 0 &&
        !spec->acts_as_perf)
        return error_set(error, -ENODATA, "there are no samples to export");

    export.of_branch_stacks = profile->info.totals.branch_stacks > 0;
    export.origin_usec = profile->info.started_usec;
    if (!export.of_branch_stacks && !spec->acts_as_perf && interner_count(&export.layout.names) > 0)
        export.names_path = choose_names_path(output->path);
    profile_rewind(profile);
    while (profile_next_recording(profile)) {
        if (profile->ids.n == 1) {
            add_events(&export);
            perf_writer_begin(&export.writer);
            map_kernel(&export);
        }
        write_recording(&export);
    }

    r = profile_result(profile, error);
    if (r < 0)
        return r;
    if (export.n_written == 0 && export.n_before_first_branch > 0 && !spec->acts_as_perf)
        return error_set(error, -ENODATA,
                         "there is nothing to export: every branch stack is empty");

    r = write_kallsyms(&export, spec->kallsyms, error) ?: write_names_file(&export, error);
    if (r < 0)
        return r;
    r = perf_writer_end(&export.writer, &profile->info);
    if (r < 0)
        return error_set(error, r, "cannot write %s: %m", output->path);

    if (!spec->acts_as_perf)
        summarize(&export);
    return 0;
}
