/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/clones.h"

#include "client/pgo/functions.h"

/* A part can call parts, or itself. Deeper ones are left out, since each level multiplies size. */
#define PART_DEPTH_MAX 3

typedef struct Merger {
    SourceProfile *profile;
    const SourceProfile *program;
    Map inlined_calls; /* by part: how often the inlined rest of its function called it */
} Merger;

/* Returns the part that CALL leads to, if CALLER is the rest of the same function. */
static const Instance *find_own_part(const Merger *merger, const Instance *caller,
                                     const CallCount *call)
{
    Instance *const *functions;
    size_t n = is_part_name(call->target)
                   ? source_profile_find(merger->program, call->target, &functions)
                   : 0;

    for (size_t i = 0; i < n; i++)
        if (functions[i] != caller && functions[i]->function.line == caller->function.line &&
            streq(functions[i]->function.file, caller->function.file))
            return functions[i];
    return NULL;
}

static void count_own_calls(Merger *merger, const Instance *instance)
{
    VECTOR_FOREACH(line, &instance->lines)
        for (const CallCount *call = line->calls; call && call < line->calls + line->n_calls;
             call++) {
            uintptr_t part = (uintptr_t)find_own_part(merger, instance, call);

            if (part)
                map_add(&merger->inlined_calls, part, call->count);
        }
    VECTOR_FOREACH(inlined, &instance->inlined)
        count_own_calls(merger, *inlined);
}

static uint64_t share_of(uint64_t count, double share)
{
    return (uint64_t)((double)count * share + 0.5);
}

static void add_body(const Merger *merger, Instance *to, const Instance *from, double share,
                     int depth);

static void add_call(const Merger *merger, Instance *to, const Instance *from, CallCount call,
                     double share, int depth)
{
    const Instance *part = find_own_part(merger, from, &call);

    if (part) {
        if (depth < PART_DEPTH_MAX)
            add_body(merger, to, part, share * (double)call.count / (double)part->head, depth + 1);
        return;
    }

    _cleanup_free_ char *target = original_name(call.target);
    instance_add_call(merger->profile, to,
                      (CallCount){ call.location, target, share_of(call.count, share) });
}

static void add_body(const Merger *merger, Instance *to, const Instance *from, double share,
                     int depth)
{
    to->own_bytes += share_of(from->own_bytes, share);
    VECTOR_FOREACH(line, &from->lines) {
        instance_add_count(to, line->location, share_of(line->count, share));
        for (size_t i = 0; i < line->n_calls; i++)
            add_call(merger, to, from, line->calls[i], share, depth);
    }
    VECTOR_FOREACH(one, &from->inlined) {
        Instance *copy =
            source_profile_instance(merger->profile, to, (*one)->call_site, &(*one)->function);

        copy->head += share_of((*one)->head, share);
        add_body(merger, copy, *one, share, depth);
    }
}

static void add_function(const Merger *merger, const Instance *from, const SourceFunction *as)
{
    Instance *function = source_profile_instance(merger->profile, NULL, 0, as);
    uint64_t head = from->head - map_get(&merger->inlined_calls, (uintptr_t)from);

    function->head += head;
    function->has_vector_loop |= from->has_vector_loop;
    function->has_computed_gotos |= from->has_computed_gotos;
    instance_add_run(function, from->first_run);
    if (head > 0 || from->head == 0)
        add_body(merger, function, from, from->head ? (double)head / (double)from->head : 1, 0);
}

/* A C++ constructor or destructor has a second symbol that differs in one digit: C1 and C2. */
static bool is_same_function(const char *one, const char *other)
{
    size_t i = 0;

    while (one[i] && one[i] == other[i])
        i++;
    return one[i] == other[i] || (startswith(one, "_Z") && i > 0 && strchr("CD", one[i - 1]) &&
                                  one[i] && other[i] && streq(one + i + 1, other + i + 1));
}

/* The debug info may describe a folded function, as one that never ran or as its twin's copy. */
static void add_twin(const Merger *merger, const Instance *function, const char *symbol)
{
    _cleanup_free_ char *name = original_name(symbol),
                        *own = original_name(function->function.name);
    Instance *const *known;
    size_t n = source_profile_find(merger->program, name, &known);

    if (is_same_function(name, own) || n > 1 || (n == 1 && (*known)->total > 0))
        return;
    add_function(merger, function,
                 n == 1 ? &(*known)->function : &(SourceFunction){ name, .file = "" });
}

static void add_twins(const Merger *merger, const SymbolTable *symbols,
                      const Map *function_by_entry)
{
    GElf_Sym entry;

    for (int i = 0; gelf_getsym(symbols->entries, i, &entry); i++) {
        const Instance *function = map_get_pointer(function_by_entry, entry.st_value);
        const char *name = elf_strptr(symbols->elf, symbols->strings_section, entry.st_name);

        if (function && GELF_ST_TYPE(entry.st_info) == STT_FUNC && name && *name &&
            !strpbrk(name, "@\n"))
            add_twin(merger, function, name);
    }
}

void clones_merge(SourceProfile *profile, const SourceProfile *program, const SymbolTable *symbols,
                  const Map *function_by_entry)
{
    Merger merger = { profile, .program = program };

    VECTOR_FOREACH(function, &program->functions)
        count_own_calls(&merger, *function);
    VECTOR_FOREACH(function, &program->functions) {
        SourceFunction original = (*function)->function;
        _cleanup_free_ char *name = original_name(original.name);

        original.name = name;
        add_function(&merger, *function, &original);
    }
    add_twins(&merger, symbols, function_by_entry);
    map_free(&merger.inlined_calls);
}
