#include "common/stream/sanitizer.h"

#include <stdio.h>

#include "common/base/bounds.h"

void cleaner_done(Cleaner *cleaner)
{
    vector_free(&cleaner->out);
    map_free(&cleaner->symbol_ids);
    vector_free(&cleaner->kernel_frames);
    vector_free(&cleaner->user_chain);
}

void cleaner_set_symbols(Cleaner *cleaner, const KernelSymbols *symbols)
{
    cleaner->symbols = *symbols;
    map_free(&cleaner->symbol_ids);
}

static CleanRecord make_record(const Cleaner *cleaner, CleanType type, const PerfRecord *from)
{
    return (CleanRecord){ .type = type,
                          .time = from->time,
                          .pid = from->pid,
                          .tid = from->tid,
                          .origin = cleaner->origin };
}

static uint32_t announce_symbol(Cleaner *cleaner, const KernelSymbol *symbol)
{
    uint32_t id = (uint32_t)map_get(&cleaner->symbol_ids, symbol->address);
    if (id)
        return id;

    CleanRecord record = { .type = CLEAN_KERNEL_SYMBOL };
    record.symbol_size = symbol->size;
    record.symbol_rank = symbol->rank;
    size_t position = clean_record_begin(&cleaner->out, &record);
    buffer_append_string(&cleaner->out, cleaner->symbols.strings + symbol->module);
    buffer_append_string(&cleaner->out, cleaner->symbols.strings + symbol->name);
    clean_record_end(&cleaner->out, position);

    map_put(&cleaner->symbol_ids, symbol->address, ++cleaner->n_symbols_sent);
    return cleaner->n_symbols_sent;
}

static KernelFrame name_kernel_address(Cleaner *cleaner, uint64_t address)
{
    const KernelSymbol *symbol = kallsyms_find(&cleaner->symbols, address);

    return symbol ? (KernelFrame){ announce_symbol(cleaner, symbol),
                                   (uint32_t)(address - symbol->address) }
                  : (KernelFrame){};
}

static void add_kernel_frame(Cleaner *cleaner, uint64_t address)
{
    size_t n = cleaner->kernel_frames.n;

    /* A return address may be the first byte of the next function. */
    KernelFrame frame = name_kernel_address(cleaner, address - (n > 0));
    if (frame.symbol || n == 0 || cleaner->kernel_frames.items[n - 1].symbol != 0)
        VECTOR_PUSH(&cleaner->kernel_frames, frame);
}

static void split_chain(Cleaner *cleaner, const PerfSample *sample, bool in_kernel)
{
    size_t i = 0;

    for (; i < sample->n_chain && sample->chain[i] != (uint64_t)PERF_CONTEXT_USER; i++)
        if (in_kernel && sample->chain[i] < (uint64_t)PERF_CONTEXT_MAX)
            add_kernel_frame(cleaner, sample->chain[i]);

    /* A process can forge context markers and kernel addresses in its own frames. Naming one would
     * tell it where the kernel is, so its chain ends at the first. */
    for (i++; i < sample->n_chain && !is_kernel_address(sample->chain[i]); i++)
        VECTOR_PUSH(&cleaner->user_chain, sample->chain[i]);
}

/* Returns their number. An interrupt on the way into the kernel can catch its values in them. */
static uint32_t clean_registers(Cleaner *cleaner, const PerfSample *sample, uint64_t *registers)
{
    uint64_t wanted = sample->n_registers > 0 ? cleaner->architecture->perf_mask : 0;
    uint32_t n = (uint32_t)__builtin_popcountll(wanted);

    for (uint32_t i = 0; i < n; i++, wanted &= wanted - 1) {
        uint64_t value = perf_sample_register(sample, __builtin_ctzll(wanted));
        registers[i] = is_kernel_address(value) ? 0 : value;

        /* Of a 32-bit process we can only name the leaf. */
        if (sample->registers_abi != PERF_SAMPLE_REGS_ABI_64 &&
            cleaner->architecture->from_perf[i] == cleaner->architecture->pc) {
            VECTOR_PUSH(&cleaner->user_chain, registers[i]);
            return 0;
        }
    }
    return n;
}

static size_t add_unattributed(Cleaner *cleaner, const PerfRecord *from)
{
    CleanRecord record = { .type = CLEAN_SAMPLE, .time = from->time };

    record.sample.weight = from->sample.period;
    record.sample.cpu = from->cpu;
    record.sample.event = cleaner->event;
    record.sample.flags = CLEAN_SAMPLE_UNATTRIBUTED;
    clean_record_append(&cleaner->out, &record);
    return cleaner->out.n - sizeof record;
}

size_t cleaner_add_sample(Cleaner *cleaner, const PerfRecord *record, Visibility visibility)
{
    const PerfSample *sample = &record->sample;
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    bool in_kernel = mode == PERF_RECORD_MISC_KERNEL;

    uint32_t stack_position = TAKE_VALUE(cleaner->stack_position, 0);
    if (visibility == VISIBLE_NOTHING || (visibility != VISIBLE_ALL && !in_kernel))
        return add_unattributed(cleaner, record);

    cleaner->kernel_frames.n = cleaner->user_chain.n = 0;
    split_chain(cleaner, sample, in_kernel);
    if (in_kernel && cleaner->kernel_frames.n == 0)
        add_kernel_frame(cleaner, sample->ip);

    CleanRecord clean = make_record(cleaner, CLEAN_SAMPLE, record);
    CleanSample *out = &clean.sample;
    uint64_t registers[N_REGISTERS];

    if (visibility == VISIBLE_ALL) {
        out->n_registers = clean_registers(cleaner, sample, registers);
        out->stack_size = out->n_registers > 0 ? (uint32_t)sample->stack_size : 0;
        if (!in_kernel && out->n_registers == 0 && cleaner->user_chain.n == 0)
            VECTOR_PUSH(&cleaner->user_chain,
                        mode == PERF_RECORD_MISC_USER && !is_kernel_address(sample->ip) ? sample->ip
                                                                                        : 0);
        out->n_user_chain = (uint32_t)cleaner->user_chain.n;
    }
    out->stack_position = stack_position;
    out->weight = sample->period;
    out->cpu = record->cpu;
    out->event = cleaner->event;
    out->n_kernel_frames = (uint32_t)cleaner->kernel_frames.n;
    out->flags = (cleaner->wants_stacks ? 0 : CLEAN_SAMPLE_LEAF_ONLY) |
                 (sample->n_chain > cleaner->chain_limit ? CLEAN_SAMPLE_CUT : 0) |
                 (visibility == VISIBLE_IDLE ? CLEAN_SAMPLE_IDLE : 0);

    size_t position = clean_record_begin(&cleaner->out, &clean);
    buffer_append(&cleaner->out, cleaner->kernel_frames.items,
                  out->n_kernel_frames * sizeof(KernelFrame));
    buffer_append(&cleaner->out, cleaner->user_chain.items, out->n_user_chain * sizeof(uint64_t));
    buffer_append(&cleaner->out, registers, out->n_registers * sizeof(uint64_t));
    buffer_append(&cleaner->out, sample->stack, stack_position ? 0 : out->stack_size);
    clean_record_end(&cleaner->out, position);
    return position;
}

static Place clean_place(Cleaner *cleaner, uint64_t address)
{
    if (!is_kernel_address(address))
        return address;
    return place_in_kernel(cleaner->names_kernel_branches ? name_kernel_address(cleaner, address)
                                                          : (KernelFrame){});
}

void cleaner_add_trace(Cleaner *cleaner, const PerfRecord *record, uint64_t weight)
{
    const PerfSample *sample = &record->sample;
    size_t n = MIN(sample->n_branches, LIMIT_BRANCHES);
    CleanRecord clean = make_record(cleaner, CLEAN_TRACE, record);
    CleanBranch branches[LIMIT_BRANCHES];

    for (size_t i = 0; i < n; i++) {
        branches[i].from = clean_place(cleaner, sample->branches[n - 1 - i].from);
        branches[i].to = clean_place(cleaner, sample->branches[n - 1 - i].to);
    }
    clean.trace.kind = TRACE_HARDWARE;
    clean.trace.weight = weight;
    clean.trace.end = clean_place(cleaner, sample->ip);
    clean.trace.n_branches = (uint32_t)n;

    size_t position = clean_record_begin(&cleaner->out, &clean);
    buffer_append(&cleaner->out, branches, n * sizeof *branches);
    clean_record_end(&cleaner->out, position);
}

void cleaner_add_name(Cleaner *cleaner, CleanType type, const PerfRecord *record)
{
    CleanRecord clean = make_record(cleaner, type, record);

    snprintf(clean.name, sizeof clean.name, "%s", record->text);
    clean_record_append(&cleaner->out, &clean);
}

void cleaner_add_found_process(Cleaner *cleaner, const PerfRecord *record)
{
    CleanRecord clean = make_record(cleaner, CLEAN_FOUND_PROCESS, record);

    snprintf(clean.name, sizeof clean.name, "%s", record->text);
    clean.parent_pid = record->parent.pid;
    clean_record_append(&cleaner->out, &clean);
}

static void add_mmap(Cleaner *cleaner, const PerfRecord *record)
{
    CleanRecord clean = make_record(cleaner, CLEAN_MMAP, record);

    if (is_kernel_address(record->mmap.start))
        return;

    clean.mmap = record->mmap;
    clean_record_append_text(&cleaner->out, &clean, record->text);
}

void cleaner_add_sideband(Cleaner *cleaner, const PerfRecord *record)
{
    if (record->type == PERF_RECORD_MMAP2 || record->type == PERF_RECORD_MMAP) {
        add_mmap(cleaner, record);
    } else if (record->type == PERF_RECORD_COMM) {
        cleaner_add_name(cleaner, perf_record_is_exec(record) ? CLEAN_EXEC : CLEAN_RENAME, record);
    } else if (record->type == PERF_RECORD_FORK) {
        CleanRecord clean = make_record(cleaner, CLEAN_FORK, record);
        clean.parent.pid = record->parent.pid;
        clean.parent.tid = record->parent.tid;
        clean_record_append(&cleaner->out, &clean);
    } else if (record->type == PERF_RECORD_EXIT) {
        CleanRecord clean = make_record(cleaner, CLEAN_EXIT, record);
        clean_record_append(&cleaner->out, &clean);
    }
}
