/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Units are converted one by one. Each scope is one copy of a function's code. The scopes that
 * belong to the same instance, such as clones, add up. */
#include "client/pgo/lines.h"

#include "client/debuginfo/die.h"
#include "client/pgo/clones.h"
#include "client/pgo/computed-gotos.h"
#include "client/pgo/estimate.h"
#include "client/pgo/vector-loops.h"
#include "client/util/format.h"
#include "common/base/log.h"

#define READER_ANY UINT32_MAX
#define SAMPLES_FEW 100
/* GCC's early inliner takes no function that adds over 14 instructions to its caller. */
#define SMALL_FUNCTION_LINES 20

/* DW_AT_GNU_discriminator, which libdw's header lacks. */
#define ATTRIBUTE_GNU_DISCRIMINATOR 0x2136

/* The source of a branch that may be a call. */
typedef struct CallSite {
    Instance *instance;
    Location location;
} CallSite;

typedef struct Converter {
    SourceProfile *profile;
    TrainedProgram *trained;
    uint32_t reader;
    PortableCounts *portable; /* NULL unless the reader is READER_ANY */
    bool is_flow_sensitive, has_unread_code;
    CodeMap map;
    Map branch_sources;
    Map function_by_entry;
    VECTOR(CallSite) call_sites; /* numbered by `branch_sources` */
} Converter;

typedef struct UnitConverter {
    Converter *converter;
    UnitCode code;
    LineRule rule;
    Instance **instances; /* for each scope; NULL if it gets no counts */
} UnitConverter;

static Location locate(const UnitConverter *unit, uint32_t scope, uint64_t line, uint32_t base)
{
    uint32_t first = unit->code.functions.scopes.items[scope - 1].source.line;

    return location_make((uint32_t)line - first, unit->rule == LINE_RULE_EACH_BLOCK ? base : 0);
}

static bool function_has_run(const CodeMap *map, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1 && code_map_has_run(map, start, end))
            return true;
    return false;
}

static Instance *add_function(const UnitConverter *unit, uint32_t id)
{
    Converter *converter = unit->converter;
    const ScopeFunction *function = &unit->code.functions.scopes.items[id - 1];
    Scope *scope = &unit->code.unit->scopes.items[id - 1];
    uint64_t entry = scope_entry(scope);
    SourceFunction source = function->source;

    source.name = function->part ?: source.name;
    Instance *instance = source_profile_instance(converter->profile, NULL, 0, &source);

    instance_add_run(instance, map_get(&converter->trained->first_runs, entry));
    instance->has_computed_gotos |=
        has_computed_gotos(&scope->die, &converter->map.counts->branches);
    if (unit->code.has_run[id - 1])
        map_put_pointer(&converter->function_by_entry, entry, instance);
    return instance;
}

static Instance *add_inlined_call(const UnitConverter *unit, uint32_t id)
{
    const ScopeFunction *function = &unit->code.functions.scopes.items[id - 1];
    Scope *scope = &unit->code.unit->scopes.items[id - 1];
    Instance *caller = unit->instances[scope->caller - 1];

    if (!caller || function->is_rejoined)
        return caller;

    Discriminator discriminator = discriminator_decode(
        unit->code.producer, (uint32_t)die_number(&scope->die, ATTRIBUTE_GNU_DISCRIMINATOR));
    Location call_site =
        locate(unit, scope->caller, die_number(&scope->die, DW_AT_call_line), discriminator.base);
    return source_profile_instance(unit->converter->profile, caller, call_site, &function->source);
}

/* Returns whether any of the unit's functions ran. */
static bool add_instances(UnitConverter *unit)
{
    UnitCode *code = &unit->code;
    bool has_any_run = false;

    for (uint32_t id = 1; id <= code->unit->scopes.n; id++) {
        const ScopeFunction *function = &code->functions.scopes.items[id - 1];
        Scope *scope = &code->unit->scopes.items[id - 1];

        code->has_run[id - 1] = scope->caller ? code->has_run[function->root - 1]
                                              : function_has_run(code->map, &scope->die);
        has_any_run |= code->has_run[id - 1];
        if (!function->source.name)
            continue;

        if (code->has_run[id - 1])
            unit->instances[id - 1] =
                scope->caller ? add_inlined_call(unit, id) : add_function(unit, id);
        else if (unit->converter->reader != READER_LLVM)
            source_profile_instance(unit->converter->profile, NULL, 0, &function->source);
    }
    return has_any_run;
}

static void note_instructions(const UnitConverter *unit, const Piece *piece)
{
    Converter *converter = unit->converter;
    Instance *instance = unit->instances[piece->scope - 1];
    uint64_t call_site = map_get(&converter->branch_sources, piece->address);
    bool has_branches = counts_have_branches(converter->map.counts);

    if (!instance)
        return;

    instance->own_bytes += piece->count * (has_branches ? piece->size : 1);
    if (call_site && piece->line)
        converter->call_sites.items[call_site - 1] =
            (CallSite){ instance,
                        locate(unit, piece->scope, piece->line, piece->discriminator.base) };
}

/* Returns NULL if the estimate is not used. A part's own entry is not in the source. */
static Instance *instance_for(const UnitConverter *unit, const Estimate *estimate)
{
    const ScopeFunction *function = &unit->code.functions.scopes.items[estimate->scope - 1];

    if ((function->part || function->is_rejoined) && estimate->line == function->source.line)
        return NULL;
    return unit->instances[estimate->scope - 1];
}

/* No branch marks the entry to an inlined call, so its first line stands in. Plain samples show no
 * calls at all, and there the first sampled line of the body does. */
static bool gives_head(const UnitConverter *unit, const Estimate *estimate)
{
    const ScopeFunction *function = &unit->code.functions.scopes.items[estimate->scope - 1];

    if (function->is_rejoined || estimate->line < function->source.line)
        return false;
    return counts_have_branches(unit->converter->map.counts)
               ? function->root != estimate->scope
               : estimate->count > 0 && estimate->line > function->source.line;
}

static void add_heads(const UnitConverter *unit, const Estimates *estimates)
{
    bool has_branches = counts_have_branches(unit->converter->map.counts);
    uint32_t last_with_head = 0;

    VECTOR_FOREACH(estimate, estimates) {
        Instance *instance = instance_for(unit, estimate);

        if (instance && estimate->scope != last_with_head && gives_head(unit, estimate)) {
            instance->head += has_branches ? estimate->first : estimate->count;
            last_with_head = estimate->scope;
        }
    }
}

static void add_estimates(const UnitConverter *unit, const Estimates *estimates)
{
    VECTOR_FOREACH(estimate, estimates) {
        Instance *instance = instance_for(unit, estimate);

        if (instance && (!estimate->is_redundant || unit->converter->reader < GCC_WITH_VERSION_3))
            instance_add_count(
                instance, locate(unit, estimate->scope, estimate->line, estimate->discriminator),
                estimate->count);
    }
}

static uint32_t portable_discriminator(LineRule rule, const Estimate *estimate)
{
    if (rule == LINE_RULE_HIGHEST)
        return DISCRIMINATOR_HIGHEST;
    if (rule == LINE_RULE_LOWEST)
        return DISCRIMINATOR_LOWEST;
    return MIN(estimate->discriminator, DISCRIMINATOR_BLOCK_MAX) |
           (estimate->is_redundant ? DISCRIMINATOR_REDUNDANT : 0);
}

static void add_portable_estimates(const UnitConverter *unit, Pieces *pieces, LineRule rule)
{
    _cleanup_vector_ Estimates estimates = {};

    estimate_lines(pieces, rule, &estimates);
    VECTOR_FOREACH(estimate, &estimates) {
        Instance *instance = instance_for(unit, estimate);
        uint32_t first = unit->code.functions.scopes.items[estimate->scope - 1].source.line;

        if (instance)
            instance_add_count(
                instance,
                location_make(estimate->line - first, portable_discriminator(rule, estimate)),
                estimate->count);
    }
}

static void note_producer(PortableCounts *portable, Producer producer)
{
    if (!TAKE_VALUE(portable->has_producer, true))
        portable->producer = producer;
    portable->is_mixed_build |= portable->producer.gcc != producer.gcc;
}

static void add_portable_counts(const UnitConverter *unit, Pieces *pieces)
{
    line_origins_add_unit(&unit->converter->portable->origins, &unit->code, pieces);
    if (pieces->n > 0 && dwarf_srclang(&unit->code.unit->die) != DW_LANG_Mips_Assembler)
        note_producer(unit->converter->portable, unit->code.producer);

    add_portable_estimates(unit, pieces, LINE_RULE_HIGHEST);
    if (counts_have_branches(unit->converter->map.counts))
        add_portable_estimates(unit, pieces, LINE_RULE_LOWEST);
    if (unit->rule == LINE_RULE_EACH_BLOCK)
        add_portable_estimates(unit, pieces, LINE_RULE_EACH_BLOCK);
}

/* GCC inlines a small or an always_inline function before it reads the profile, whatever that says.
 * The size of one whose caller did not run is not known. */
static bool may_be_inlined_early(const UnitConverter *unit, uint32_t id, const uint32_t *n_lines)
{
    Dwarf_Die origin = die_origin(unit->code.unit->scopes.items[id - 1].die);

    return n_lines[id - 1] <= SMALL_FUNCTION_LINES ||
           die_number(&origin, DW_AT_inline) == DW_INL_declared_inlined;
}

/* Marks the function of each loop, and the callers that it may have become a part of. */
static void find_vector_loops(const UnitConverter *unit, const Estimates *estimates)
{
    Unit *source = unit->code.unit;
    _cleanup_free_ uint32_t *n_lines = must_calloc(source->scopes.n, sizeof *n_lines);
    _cleanup_vector_ IdVector owners = {};

    for (uint32_t id = 1; id <= source->scopes.n && !unit->converter->has_unread_code; id++)
        if (!source->scopes.items[id - 1].caller)
            unit->converter->has_unread_code =
                !vector_loops_find(unit->code.files, source, id, &owners);
    VECTOR_FOREACH(estimate, estimates)
        n_lines[estimate->scope - 1]++;

    VECTOR_FOREACH(owner, &owners)
        for (uint32_t id = *owner; id; id = source->scopes.items[id - 1].caller) {
            const SourceFunction *function = &unit->code.functions.scopes.items[id - 1].source;

            if (function->name)
                source_profile_instance(unit->converter->profile, NULL, 0, function)
                    ->has_vector_loop = true;
            if (!may_be_inlined_early(unit, id, n_lines))
                break;
        }
}

static void unit_converter_done(UnitConverter *unit)
{
    unit_functions_done(&unit->code.functions);
    free(unit->code.has_run);
    free(unit->instances);
}

static void add_unit(Converter *converter, Unit *source)
{
    DebugFiles *files = converter->trained->files;
    _cleanup_vector_ Estimates estimates = {};
    _cleanup_vector_ Pieces pieces = {};

    unit_index_scopes(debug_files_units(files), source);

    Producer producer = { producer_gcc_version(unit_index_root(debug_files_units(files), source)),
                          converter->is_flow_sensitive };
    uint32_t reader = converter->portable ? producer.gcc : converter->reader;
    _cleanup_(unit_converter_done) UnitConverter unit = {
        converter,
        { files, &converter->map, source, producer,
          .has_run = must_calloc(source->scopes.n, sizeof(bool)) },
        .rule = line_rule_choose(reader, producer.gcc, counts_have_branches(converter->map.counts)),
        .instances = must_calloc(source->scopes.n, sizeof(Instance *)),
    };

    unit_functions_init(&unit.code.functions, files, source, producer);
    if (add_instances(&unit))
        pieces_collect(&unit.code, &pieces);
    VECTOR_FOREACH(piece, &pieces)
        if (!piece->is_marker)
            note_instructions(&unit, piece);
    estimate_lines(&pieces, unit.rule, &estimates);
    add_heads(&unit, &estimates);
    if (converter->portable)
        add_portable_counts(&unit, &pieces);
    else
        add_estimates(&unit, &estimates);
    if (reader == GCC_WITH_ZERO_DIVISION)
        find_vector_loops(&unit, &estimates);
}

/* A loop too can lead back to a function's first instruction, but nothing then returns to just
 * behind the branch. */
static bool is_loop(const Symbol *function, const Span *branch, const Map *arrivals)
{
    uint64_t returns = 0;

    if (!function || branch->from - function->start >= function->size)
        return false;
    for (uint64_t length = 1; length <= CALL_BYTES_MAX; length++)
        returns += map_get(arrivals, branch->from + length);
    return returns < branch->count / 2;
}

/* A branch to a function's first instruction is a call, or a jump in place of one. */
static void add_call(const Converter *converter, const Span *branch, const Map *arrivals)
{
    const Symbol *symbol =
        symbol_table_find(debug_files_symbols(converter->trained->files), branch->to);
    Instance *callee = map_get_pointer(&converter->function_by_entry, branch->to);
    const CallSite *site =
        &converter->call_sites.items[map_get(&converter->branch_sources, branch->from) - 1];

    if (!callee || is_loop(symbol, branch, arrivals) || (symbol && strstr(symbol->name, ".cold")))
        return;

    callee->head += branch->count;
    if (site->instance)
        instance_add_call(converter->profile, site->instance,
                          (CallCount){ site->location, callee->function.name, branch->count });
}

static void add_calls(const Converter *converter)
{
    const Spans *branches = &converter->trained->counts.branches;
    _cleanup_(map_free) Map arrivals = {};

    VECTOR_FOREACH(branch, branches)
        map_add(&arrivals, branch->to, branch->count);
    VECTOR_FOREACH(branch, branches)
        add_call(converter, branch, &arrivals);
}

static void converter_done(Converter *converter)
{
    code_map_done(&converter->map);
    map_free(&converter->branch_sources);
    map_free(&converter->function_by_entry);
    vector_free(&converter->call_sites);
}

/* Stubs in the PLT are the linker's code, which no compiler could describe. */
static int check_debug_info(const TrainedProgram *trained, Diagnostics *diagnostics, Error *error)
{
    UnitIndex *index = debug_files_units(trained->files);
    uint64_t all = 0, described = 0;

    VECTOR_FOREACH(hit, counts_hits(&trained->counts)) {
        uint32_t unit = owned_ranges_find(&index->ranges, hit->from);

        if (unit && owned_ranges_find(&index->units.items[unit - 1].ranges, hit->from))
            described += hit->count;
        else if (!debug_files_find_stub(trained->files, hit->from))
            all += hit->count;
    }
    all += described;

    if (described == 0 && debug_files_dwarf(trained->files) &&
        MAX(trained->branch_stacks, trained->samples) < SAMPLES_FEW)
        return error_set(error, -ENOMSG,
                         "the few samples of %s are all in code without debug info, such as its "
                         "start-up; train for longer",
                         trained->path);
    if (described == 0)
        return error_set(error, -ENODATA,
                         "%s has no debug info for its sampled functions; build it with -g (for "
                         "clang, -gline-tables-only needs -fdebug-info-for-profiling), and "
                         "keep any separate debug, .dwo or .dwp files in place",
                         trained->path);
    if (described < all - all / 20)
        diagnose_warning(diagnostics, "only %s of the samples of %s have debug info and are used",
                         format_share(described, all).text, trained->path);
    return 0;
}

static int add_program(SourceProfile *profile, TrainedProgram *trained, uint32_t reader,
                       PortableCounts *portable, Diagnostics *diagnostics, Error *error)
{
    _cleanup_(source_profile_done) SourceProfile own = {};
    _cleanup_(converter_done)
        Converter converter = { &own, trained, reader, portable,
                                .is_flow_sensitive = program_is_flow_sensitive(trained->files) };

    code_map_init(&converter.map, trained);
    VECTOR_FOREACH(branch, &trained->counts.branches)
        if (!map_get(&converter.branch_sources, branch->from)) {
            VECTOR_PUSH(&converter.call_sites, {});
            map_put(&converter.branch_sources, branch->from, converter.call_sites.n);
        }

    VECTOR_FOREACH(unit, &debug_files_units(trained->files)->units)
        if (reader != READER_LLVM || function_has_run(&converter.map, &unit->die))
            add_unit(&converter, unit);
    if (counts_have_branches(&trained->counts))
        add_calls(&converter);

    int r = check_debug_info(trained, diagnostics, error);
    if (r < 0)
        return r;
    if (converter.has_unread_code)
        return error_set(error, -ENODATA,
                         "cannot disassemble %s, to find the loops that would crash GCC %u; if "
                         "that is a debug file, give --debug-dir with the program",
                         trained->path, GCC_WITH_ZERO_DIVISION);

    source_profile_finish(&own);
    clones_merge(profile, &own, debug_files_symbols(trained->files), &converter.function_by_entry);
    return 0;
}

static int add_programs(SourceProfile *profile, Training *training, uint32_t reader,
                        PortableCounts *portable, Error *error)
{
    VECTOR_FOREACH(trained, &training->programs) {
        int r =
            add_program(profile, trained, reader, portable, training->profile->diagnostics, error);
        if (r < 0)
            return r;
    }
    if (source_profile_finish(profile) == 0)
        return error_set(error, -ENOMSG, "no sample is on a source line; train for longer");
    return 0;
}

int lines_count(SourceProfile *profile, Training *training, uint32_t reader, Error *error)
{
    return add_programs(profile, training, reader, NULL, error);
}

int lines_count_portable(PortableCounts *counts, Training *training, Error *error)
{
    return add_programs(&counts->profile, training, READER_ANY, counts, error);
}

void portable_counts_done(PortableCounts *counts)
{
    source_profile_done(&counts->profile);
    line_origins_done(&counts->origins);
}
