/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/portable/stamp.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <xxhash.h>

#include "client/pgo/portable/unoptimized.h"
#include "common/elf/sections.h"

#define STAMP_PREFIX "profd_pgo_"
#define PART_DIGITS 2

/* What a binary's stamps show. */
typedef struct Findings {
    const Stamp *stamp;
    bool has_own, has_other;

    /* The share of the counts that had other offsets. An incremental build has several stamps, and
     * the best is that of the files which were edited last. */
    double misfitted;

    /* The source files that the symbol table names, and whether each has a stamp. */
    Interner files;
    Buffer is_stamped;
} Findings;

static int compare_hottest(const void *left, const void *right)
{
    const PortableLine *a = *(const PortableLine *const *)left;
    const PortableLine *b = *(const PortableLine *const *)right;

    return COMPARE(b->highest, a->highest) ?: COMPARE(a, b);
}

void stamp_init(Stamp *stamp, const Fit *fit)
{
    _cleanup_vector_ VECTOR(const PortableLine *) lines = {};
    uint64_t hashes[STAMP_PARTS] = {}, total = 0, sum = 0;

    VECTOR_FOREACH(line, &fit->profile->lines)
        if (line->highest > 0 && !portable_file(fit->profile, line->place.file)->is_outside) {
            VECTOR_PUSH(&lines, line);
            total += line->highest;
        }
    VECTOR_SORT(&lines, compare_hottest);

    *stamp = (Stamp){ .fit = fit };
    VECTOR_FOREACH(line, &lines) {
        size_t part = sum * STAMP_PARTS / total;
        uint32_t offset;

        if (!fit_find_offset(fit, (*line)->function, (*line)->place, &offset))
            offset = UINT32_MAX;
        hashes[part] = XXH3_64bits_withSeed(&offset, sizeof offset, hashes[part]);
        stamp->shares[part] += (double)(*line)->highest / (double)total;
        sum += (*line)->highest;
    }

    stamp->id_length =
        (size_t)sprintf(stamp->name, STAMP_PREFIX "%016" PRIx64 "_", fit->profile->id);
    for (size_t i = 0; i < STAMP_PARTS; i++)
        sprintf(stamp->name + stamp->id_length + PART_DIGITS * i, "%02x", (uint8_t)hashes[i]);
}

static void findings_done(Findings *findings)
{
    interner_free(&findings->files);
    vector_free(&findings->is_stamped);
}

/* Returns whether TEXT is a stamp. */
static bool note_text(Findings *findings, const char *text)
{
    const Stamp *stamp = findings->stamp;
    double misfitted = 0;

    if (!startswith(text, STAMP_PREFIX))
        return false;
    if (strlen(text) != strlen(stamp->name) || strncmp(text, stamp->name, stamp->id_length) != 0) {
        findings->has_other = true;
        return true;
    }

    for (size_t i = 0, at = stamp->id_length; i < STAMP_PARTS; i++, at += PART_DIGITS)
        if (strncmp(text + at, stamp->name + at, PART_DIGITS) != 0)
            misfitted += stamp->shares[i];
    findings->misfitted = fmin(findings->misfitted, misfitted);
    findings->has_own = true;
    return true;
}

static uint32_t number_file(Findings *findings, const char *path)
{
    uint32_t id = intern(&findings->files, 0, basename(path));

    VECTOR_EXTEND(&findings->is_stamped, id);
    return id;
}

/* An object's local symbols follow the symbol that names its source file. */
static void read_symbols(Findings *findings, const SymbolTable *table)
{
    uint32_t file = 0;
    GElf_Sym entry;

    for (int i = 0; gelf_getsym(table->entries, i, &entry); i++) {
        const char *name = elf_strptr(table->elf, table->strings_section, entry.st_name) ?: "";

        if (GELF_ST_TYPE(entry.st_info) == STT_FILE)
            file = number_file(findings, name);
        else if (entry.st_shndx == SHN_ABS && note_text(findings, name) && file)
            findings->is_stamped.items[file - 1] = true;
    }
}

static void read_command_lines(Findings *findings, const Binary *code)
{
    const Elf_Data *data = code ? section_find(code->elf, ".GCC.command.line") : NULL;

    for (size_t at = 0; data && data->d_buf && at < data->d_size;) {
        _cleanup_free_ char *text =
            MUST(strndup((const char *)data->d_buf + at, data->d_size - at));

        note_text(findings, text);
        at += strlen(text) + 1;
    }
}

/* Returns the share of the counts whose source file is in the binary without a stamp. */
static double share_without_stamp(Findings *findings)
{
    const Fit *fit = findings->stamp->fit;
    uint32_t n_known = interner_count(&findings->files);
    uint64_t count = 0;

    for (uint32_t id = 1; id <= fit->files.n; id++) {
        uint32_t file = number_file(findings, portable_file(fit->profile, id)->path);

        if (file <= n_known && !findings->is_stamped.items[file - 1])
            count += fit->files.items[id - 1].count;
    }
    return (double)count / (double)MAX(fit->count, 1);
}

ProfileUse stamp_judge(const Stamp *stamp, DebugFiles *files, double tolerance)
{
    _cleanup_(findings_done) Findings findings = { stamp, .misfitted = 1 };

    read_symbols(&findings, debug_files_symbols(files));

    bool has_symbols = findings.has_own;
    read_command_lines(&findings, debug_files_code(files));

    if (findings.has_other)
        return USE_OTHER_PROFILE;
    if (!findings.has_own)
        return interner_count(&findings.files) > 0 ? USE_NONE : USE_UNKNOWN;
    if (findings.misfitted > tolerance)
        return USE_OTHER_FIT;
    if (has_symbols && share_without_stamp(&findings) > tolerance)
        return USE_PARTIAL;
    return is_unoptimized(files) ? USE_UNOPTIMIZED : USE_RIGHT;
}

const char *profile_use_describe(ProfileUse use)
{
    static const char *const texts[] = {
        [USE_RIGHT] = "was built with the profile",
        [USE_NONE] = "was built without the profile",
        [USE_UNKNOWN] = "is stripped, and shows no profile; check it before it is stripped",
        [USE_OTHER_PROFILE] = "was built with another profile",
        [USE_OTHER_FIT] = "was built with flags made for other sources; run 'pgo flags' again",
        [USE_PARTIAL] = "has hot source files that were built without the profile",
        [USE_UNOPTIMIZED] = "was built without optimization, which ignores the profile",
    };

    return texts[use];
}
