/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/stream/sanitizer.h"

#include <stdio.h>

#include "common/base/bounds.h"

void sanitizer_done(Sanitizer *sanitizer)
{
    vector_free(&sanitizer->out);
    map_free(&sanitizer->symbol_ids);
    vector_free(&sanitizer->kernel_frames);
    vector_free(&sanitizer->user_chain);
}

void sanitizer_set_symbols(Sanitizer *sanitizer, const KernelSymbols *symbols)
{
    sanitizer->symbols = *symbols;
    map_free(&sanitizer->symbol_ids);
}

static StreamRecord make_record(const Sanitizer *sanitizer, StreamType type, const PerfRecord *from)
{
    return (StreamRecord){ .type = type,
                           .time = from->time,
                           .pid = from->pid,
                           .tid = from->tid,
                           .origin = sanitizer->origin };
}

static uint32_t announce_symbol(Sanitizer *sanitizer, const KernelSymbol *symbol)
{
    uint32_t id = (uint32_t)map_get(&sanitizer->symbol_ids, symbol->address);
    if (id)
        return id;

    StreamRecord record = { .type = STREAM_KERNEL_SYMBOL };
    record.symbol_size = symbol->size;
    record.symbol_rank = symbol->rank;
    size_t position = stream_record_begin(&sanitizer->out, &record);
    buffer_append_string(&sanitizer->out, sanitizer->symbols.strings + symbol->module);
    buffer_append_string(&sanitizer->out, sanitizer->symbols.strings + symbol->name);
    stream_record_end(&sanitizer->out, position);

    map_put(&sanitizer->symbol_ids, symbol->address, ++sanitizer->n_symbols_sent);
    return sanitizer->n_symbols_sent;
}

static KernelFrame name_kernel_address(Sanitizer *sanitizer, uint64_t address)
{
    const KernelSymbol *symbol = kallsyms_find(&sanitizer->symbols, address);

    return symbol ? (KernelFrame){ announce_symbol(sanitizer, symbol),
                                   (uint32_t)(address - symbol->address) }
                  : (KernelFrame){};
}

static void add_kernel_frame(Sanitizer *sanitizer, uint64_t address)
{
    size_t n = sanitizer->kernel_frames.n;

    /* A return address may be the first byte of the next function. */
    KernelFrame frame = name_kernel_address(sanitizer, address - (n > 0));
    if (frame.symbol || n == 0 || sanitizer->kernel_frames.items[n - 1].symbol != 0)
        VECTOR_PUSH(&sanitizer->kernel_frames, frame);
}

static void split_chain(Sanitizer *sanitizer, const PerfSample *sample, bool in_kernel)
{
    size_t i = 0;

    for (; i < sample->n_chain && sample->chain[i] != (uint64_t)PERF_CONTEXT_USER; i++)
        if (in_kernel && sample->chain[i] < (uint64_t)PERF_CONTEXT_MAX)
            add_kernel_frame(sanitizer, sample->chain[i]);

    /* A process can forge context markers and kernel addresses in its own frames. Naming one would
     * tell it where the kernel is, so its chain ends at the first. */
    for (i++; i < sample->n_chain && !is_kernel_address(sample->chain[i]); i++)
        VECTOR_PUSH(&sanitizer->user_chain, sample->chain[i]);
}

/* Returns the number of registers that are passed on. An interrupt on the way into the kernel can
 * catch the kernel's values in them. */
static uint32_t sanitize_registers(Sanitizer *sanitizer, const PerfSample *sample,
                                   uint64_t *registers)
{
    uint64_t wanted = sample->n_registers > 0 ? sanitizer->architecture->perf_mask : 0;
    uint32_t n = (uint32_t)__builtin_popcountll(wanted);

    for (uint32_t i = 0; i < n; i++, wanted &= wanted - 1) {
        uint64_t value = perf_sample_register(sample, __builtin_ctzll(wanted));
        registers[i] = is_kernel_address(value) ? 0 : value;

        /* Of a 32-bit process on aarch64 we can only name the leaf. */
        if (sample->registers_abi != PERF_SAMPLE_REGS_ABI_64 && !sanitizer->architecture->compat &&
            sanitizer->architecture->from_perf[i] == sanitizer->architecture->pc) {
            VECTOR_PUSH(&sanitizer->user_chain, registers[i]);
            return 0;
        }
    }
    return n;
}

static size_t add_unattributed(Sanitizer *sanitizer, const PerfRecord *from)
{
    StreamRecord record = { .type = STREAM_SAMPLE, .time = from->time };

    record.sample.weight = from->sample.period;
    record.sample.cpu = from->cpu;
    record.sample.event = sanitizer->event;
    record.sample.flags = STREAM_SAMPLE_UNATTRIBUTED;
    stream_record_append(&sanitizer->out, &record);
    return sanitizer->out.n - sizeof record;
}

/* Fills in REGISTERS, and what OUT says of the user part of its payload. */
static void describe_user_side(Sanitizer *sanitizer, const PerfRecord *record, uint64_t *registers,
                               StreamSample *out)
{
    const PerfSample *sample = &record->sample;
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

    out->n_registers = sanitize_registers(sanitizer, sample, registers);
    if (out->n_registers > 0 && sample->stack_size > 0) {
        out->red_zone = sample->red_zone;
        out->stack_size = sample->red_zone + (uint32_t)sample->stack_size;
        out->flags |= sample->is_whole_stack ? STREAM_SAMPLE_WHOLE_STACK : 0;
    }
    if (out->n_registers > 0 && sample->registers_abi == PERF_SAMPLE_REGS_ABI_32)
        out->flags |= STREAM_SAMPLE_32_BIT;
    if (mode != PERF_RECORD_MISC_KERNEL && out->n_registers == 0 && sanitizer->user_chain.n == 0)
        VECTOR_PUSH(&sanitizer->user_chain,
                    mode == PERF_RECORD_MISC_USER && !is_kernel_address(sample->ip) ? sample->ip
                                                                                    : 0);
    out->n_user_chain = (uint32_t)sanitizer->user_chain.n;
    out->runtime_size = (uint32_t)sample->runtime_size;
}

size_t sanitizer_add_sample(Sanitizer *sanitizer, const PerfRecord *record, Visibility visibility)
{
    const PerfSample *sample = &record->sample;
    bool in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;

    uint32_t stack_position = TAKE_VALUE(sanitizer->stack_position, 0);
    if (visibility == VISIBLE_NOTHING || (visibility != VISIBLE_ALL && !in_kernel))
        return add_unattributed(sanitizer, record);

    sanitizer->kernel_frames.n = sanitizer->user_chain.n = 0;
    split_chain(sanitizer, sample, in_kernel);
    if (in_kernel && sanitizer->kernel_frames.n == 0)
        add_kernel_frame(sanitizer, sample->ip);

    StreamRecord clean = make_record(sanitizer, STREAM_SAMPLE, record);
    StreamSample *out = &clean.sample;
    uint64_t registers[N_REGISTERS];

    if (visibility == VISIBLE_ALL)
        describe_user_side(sanitizer, record, registers, out);
    out->stack_position = stack_position;
    out->weight = sample->period;
    out->cpu = record->cpu;
    out->event = sanitizer->event;
    out->n_kernel_frames = (uint32_t)sanitizer->kernel_frames.n;
    out->flags |= (sanitizer->wants_stacks ? 0 : STREAM_SAMPLE_LEAF_ONLY) |
                  (sample->n_chain > sanitizer->chain_limit ? STREAM_SAMPLE_CUT : 0) |
                  (visibility == VISIBLE_IDLE ? STREAM_SAMPLE_IDLE : 0);

    size_t position = stream_record_begin(&sanitizer->out, &clean);
    buffer_append(&sanitizer->out, sanitizer->kernel_frames.items,
                  out->n_kernel_frames * sizeof(KernelFrame));
    buffer_append(&sanitizer->out, sanitizer->user_chain.items,
                  out->n_user_chain * sizeof(uint64_t));
    buffer_append(&sanitizer->out, registers, out->n_registers * sizeof(uint64_t));
    buffer_append(&sanitizer->out, sample->runtime, out->runtime_size);
    if (!stack_position && out->stack_size > 0)
        buffer_append(&sanitizer->out, sample->stack - out->red_zone, out->stack_size);
    stream_record_end(&sanitizer->out, position);
    return position;
}

static Place sanitize_place(Sanitizer *sanitizer, uint64_t address)
{
    if (!is_kernel_address(address))
        return address;
    return place_in_kernel(sanitizer->names_kernel_branches
                               ? name_kernel_address(sanitizer, address)
                               : (KernelFrame){});
}

void sanitizer_add_branch_stack(Sanitizer *sanitizer, const PerfRecord *record, uint64_t weight)
{
    const PerfSample *sample = &record->sample;
    size_t n = MIN(sample->n_branches, LIMIT_BRANCHES);
    StreamRecord clean = make_record(sanitizer, STREAM_BRANCH_STACK, record);
    StreamBranch branches[LIMIT_BRANCHES];

    for (size_t i = 0; i < n; i++) {
        branches[i].from = sanitize_place(sanitizer, sample->branches[n - 1 - i].from);
        branches[i].to = sanitize_place(sanitizer, sample->branches[n - 1 - i].to);
    }
    clean.branch_stack.kind = BRANCH_STACK_HARDWARE;
    clean.branch_stack.weight = weight;
    clean.branch_stack.end = sanitize_place(sanitizer, sample->ip);
    clean.branch_stack.n_branches = (uint32_t)n;

    size_t position = stream_record_begin(&sanitizer->out, &clean);
    buffer_append(&sanitizer->out, branches, n * sizeof *branches);
    stream_record_end(&sanitizer->out, position);
}

void sanitizer_add_name(Sanitizer *sanitizer, StreamType type, const PerfRecord *record)
{
    StreamRecord clean = make_record(sanitizer, type, record);

    snprintf(clean.name, sizeof clean.name, "%s", record->text);
    stream_record_append(&sanitizer->out, &clean);
}

void sanitizer_add_found_process(Sanitizer *sanitizer, const PerfRecord *record)
{
    StreamRecord clean = make_record(sanitizer, STREAM_FOUND_PROCESS, record);

    snprintf(clean.name, sizeof clean.name, "%s", record->text);
    clean.parent_pid = record->parent.pid;
    stream_record_append(&sanitizer->out, &clean);
}

static void add_mmap(Sanitizer *sanitizer, const PerfRecord *record)
{
    StreamRecord clean = make_record(sanitizer, STREAM_MMAP, record);

    if (is_kernel_address(record->mmap.start))
        return;

    clean.mmap = record->mmap;
    stream_record_append_text(&sanitizer->out, &clean, record->text);
}

void sanitizer_add_sideband(Sanitizer *sanitizer, const PerfRecord *record)
{
    if (record->type == PERF_RECORD_MMAP2 || record->type == PERF_RECORD_MMAP) {
        add_mmap(sanitizer, record);
    } else if (record->type == PERF_RECORD_COMM) {
        sanitizer_add_name(sanitizer, perf_record_is_exec(record) ? STREAM_EXEC : STREAM_RENAME,
                           record);
    } else if (record->type == PERF_RECORD_FORK) {
        StreamRecord clean = make_record(sanitizer, STREAM_FORK, record);
        clean.parent.pid = record->parent.pid;
        clean.parent.tid = record->parent.tid;
        stream_record_append(&sanitizer->out, &clean);
    } else if (record->type == PERF_RECORD_EXIT) {
        StreamRecord clean = make_record(sanitizer, STREAM_EXIT, record);
        stream_record_append(&sanitizer->out, &clean);
    }
}
