/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/portable/convert.h"

#include "client/pgo/estimate.h"
#include "client/pgo/gcc-profile.h"
#include "client/pgo/llvm-text.h"

typedef struct Converter {
    const Fit *fit;
    const Compiler *compiler;
    LineRule rule;
    SourceProfile counts;
    Instance **instances; /* for each function; NULL if it gets no counts */
} Converter;

static void converter_done(Converter *converter)
{
    source_profile_done(&converter->counts);
    free(converter->instances);
}

/* The profile of a build by several compilers has counts only for whole lines, as one of GCC 12's
 * has. */
static LineRule choose_rule(const Portable *profile, const Compiler *compiler)
{
    return line_rule_choose(compiler->gcc, profile->is_mixed_build ? GCC_OLDEST : profile->gcc,
                            profile->has_branch_stacks);
}

bool portable_gives_blocks(const Portable *profile, const Compiler *compiler)
{
    return choose_rule(profile, compiler) == LINE_RULE_EACH_BLOCK;
}

static bool locate(const Converter *converter, uint32_t function, PortablePlace place,
                   Location *ret)
{
    uint32_t offset;

    if (!converter->instances[function - 1] ||
        !fit_find_offset(converter->fit, function, place, &offset))
        return false;

    *ret = location_make(offset, converter->rule == LINE_RULE_EACH_BLOCK ? place.discriminator : 0);
    return true;
}

bool portable_is_for_another_gcc(const Portable *profile, const Compiler *compiler)
{
    return compiler->gcc && (profile->is_mixed_build || profile->gcc != compiler->gcc);
}

/* Each GCC brings its own C++ library, in whose headers the counts would fall on other lines. GCC
 * then takes hot calls for cold, and does not inline them. */
static bool is_in_other_headers(const Converter *converter, const PortableFunction *function)
{
    const Portable *profile = converter->fit->profile;

    return portable_file(profile, function->declaration.file)->is_outside &&
           portable_is_for_another_gcc(profile, converter->compiler);
}

static Instance *add_function(Converter *converter, uint32_t id)
{
    const Portable *profile = converter->fit->profile;
    const PortableFunction *function = portable_function(profile, id);
    SourceFunction source = { function->name,
                              basename(portable_file(profile, function->declaration.file)->path),
                              function->declaration.line, function->has_plain_name };
    Instance *caller = NULL;
    Location call_site = 0;

    if (!fit_has_function(converter->fit, id) || is_in_other_headers(converter, function))
        return NULL;

    /* An inlined call that is gone still tells how its function behaves. */
    if (function->caller && locate(converter, function->caller, function->call_site, &call_site))
        caller = converter->instances[function->caller - 1];

    Instance *instance = source_profile_instance(&converter->counts, caller, call_site, &source);
    instance->head += function->head;
    instance->own_bytes += function->own_bytes;
    instance->has_vector_loop |=
        function->has_vector_loop && converter->compiler->gcc == GCC_WITH_ZERO_DIVISION;
    instance->has_computed_gotos |= function->has_computed_gotos;
    instance_add_run(instance, function->first_run);
    return instance;
}

static void add_line(const Converter *converter, const PortableLine *line)
{
    Instance *instance = converter->instances[line->function - 1];
    Location location;

    if (!locate(converter, line->function, line->place, &location))
        return;
    if (converter->rule != LINE_RULE_EACH_BLOCK || line->n_blocks == 0) {
        instance_add_count(instance, location,
                           converter->rule == LINE_RULE_LOWEST ? line->lowest : line->highest);
        return;
    }

    for (uint32_t i = line->first_block; i < line->first_block + line->n_blocks; i++) {
        const PortableBlock *block = &converter->fit->profile->blocks.items[i];

        if (!block->is_redundant || converter->compiler->gcc < GCC_WITH_VERSION_3)
            instance_add_count(instance,
                               location_make(location_line(location), block->discriminator),
                               block->count);
    }
}

static void add_call(Converter *converter, const PortableCall *call)
{
    Location location;

    if (locate(converter, call->function, call->place, &location))
        instance_add_call(&converter->counts, converter->instances[call->function - 1],
                          (CallCount){ location, call->target, call->count });
}

/* Code that never ran may be what another machine runs in place of assembly or intrinsics. */
static void remove_unused_functions(SourceProfile *counts)
{
    size_t kept = 0;

    VECTOR_FOREACH(function, &counts->functions)
        if ((*function)->bytes > 0 || (*function)->has_vector_loop)
            counts->functions.items[kept++] = *function;
    counts->functions.n = kept;
}

void portable_convert(const Fit *fit, const Compiler *compiler, FILE *stream,
                      Diagnostics *diagnostics)
{
    const Portable *profile = fit->profile;
    _cleanup_(converter_done)
        Converter converter = { fit, compiler, choose_rule(profile, compiler),
                                .instances =
                                    must_calloc(profile->functions.n, sizeof(Instance *)) };

    for (uint32_t id = 1; id <= profile->functions.n; id++)
        converter.instances[id - 1] = add_function(&converter, id);
    VECTOR_FOREACH(line, &profile->lines)
        add_line(&converter, line);
    VECTOR_FOREACH(call, &profile->calls)
        add_call(&converter, call);
    source_profile_finish(&converter.counts);
    if (!compiler_targets(compiler, profile->machine))
        remove_unused_functions(&converter.counts);

    if (compiler->gcc == READER_LLVM)
        llvm_text_write(&converter.counts, profile->has_branch_stacks, stream);
    else
        gcc_profile_write(&converter.counts, compiler->gcc, stream, diagnostics);
}
