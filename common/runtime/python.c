/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* CPython. Since 3.13 it publishes its offsets at the start of _PyRuntime. */
#include "common/base/cursor.h"
#include "common/base/map.h"
#include "common/elf/sections.h"
#include "common/runtime/runtime.h"
#include "common/runtime/variables.h"

typedef struct PythonVersion {
    uint16_t machine; /* zero for any */
    uint8_t minor;
    bool is_published; /* each of `offsets` is where the interpreter publishes that offset */
    PythonOffsets offsets;
} PythonVersion;

static const PythonVersion versions[] = {
#include "common/runtime/python-offsets.def"
};

#define PUBLISHED_COOKIE "xdebugpy"
#define PUBLISHED_BYTES 1024
/* In a version number. Structures can change until a release candidate. */
#define LEVEL_MASK 0xf0
#define LEVEL_CANDIDATE 0xc0
/* The bit fields `kind`, `compact` and `ascii` follow `interned`, which has two bits or a byte. */
#define KIND_SHIFT 2
#define FREE_THREADED_KIND_SHIFT 8
/* x86's conditional jump with a 32-bit distance is 0x0f, one of 0x80 to 0x8f, and the distance. */
#define FAR_BRANCH_BYTES 6
#define COLD_BRANCHES_MIN 16
#define LOOP_BYTES_MAX MIB

typedef struct PublishedHeader {
    char cookie[8];
    uint64_t version, is_free_threaded;
} PublishedHeader;

static bool defines(const Binary *binary, const char *name)
{
    return symbol_table_find_name(&binary->symbols, name, &(GElf_Sym){});
}

/* Returns zero for a version that cannot be told. Before 3.11, only its functions tell it. */
static unsigned find_minor_version(const Binary *binary)
{
    uint32_t version;

    if (variable_read(binary, "Py_Version", &version, sizeof version))
        return version >> 24 == 3 && (version & LEVEL_MASK) >= LEVEL_CANDIDATE
                   ? (uint8_t)(version >> 16)
                   : 0;
    if (defines(binary, "PyCode_Addr2Location"))
        return 0;
    if (defines(binary, "Py_NewRef"))
        return 10;
    return defines(binary, "PyCMethod_New") ? 9 : 0;
}

/* Replaces each of the layout's offsets by what the interpreter has published there. */
static bool read_published(const Binary *binary, PythonLayout *layout)
{
    uint32_t offsets[sizeof layout->offsets / sizeof(uint32_t)];
    uint8_t bytes[PUBLISHED_BYTES];
    PublishedHeader header;

    if (!variable_read(binary, "_PyRuntime", bytes, sizeof bytes))
        return false;
    memcpy(&header, bytes, sizeof header);
    if (memcmp(header.cookie, PUBLISHED_COOKIE, sizeof header.cookie) != 0)
        return false;

    memcpy(offsets, &layout->offsets, sizeof offsets);
    ARRAY_FOREACH(offset, offsets) {
        Cursor published = cursor_at(cursor_make(bytes, sizeof bytes), *offset);

        *offset = *offset ? cursor_u32(&published) : 0;
    }
    memcpy(&layout->offsets, offsets, sizeof offsets);
    if (header.is_free_threaded && layout->minor >= 14)
        layout->kind_shift = FREE_THREADED_KIND_SHIFT;
    return true;
}

/* Returns the whole words that it takes to include the members at these N OFFSETS. */
static uint32_t bytes_to_include(const uint32_t *offsets, size_t n)
{
    uint32_t last = 0;

    for (size_t i = 0; i < n; i++)
        last = MAX(last, offsets[i]);
    return (last | (sizeof(uint64_t) - 1)) + 1;
}

static void measure_structures(PythonLayout *layout)
{
    const PythonOffsets *at = &layout->offsets;
    const uint32_t frame[] = { at->frame_previous, at->frame_code, at->frame_instruction,
                               at->frame_marker, at->frame_copy };
    const uint32_t code[] = { at->object_type, at->code_name,       at->code_file,
                              at->code_lines,  at->code_first_line, at->code_copies };

    layout->frame_bytes = bytes_to_include(frame, ELEMENTSOF(frame));
    layout->code_bytes = bytes_to_include(code, ELEMENTSOF(code));
}

static bool make_layout(const Binary *binary, RuntimeLayout *layout)
{
    unsigned minor = find_minor_version(binary);
    PythonLayout *python = &layout->python;
    const PythonVersion *known = NULL;
    GElf_Sym state, code_type;

    ARRAY_FOREACH(version, versions)
        if (version->minor == minor &&
            (!version->machine || version->machine == binary->header.e_machine))
            known = version;

    /* A build that tracks all objects has larger object headers than the table's. */
    if (!known || !symbol_table_find_name(&binary->symbols, "_PyRuntime", &state) ||
        !symbol_table_find_name(&binary->symbols, "PyCode_Type", &code_type) ||
        (!known->is_published && defines(binary, "_Py_ForgetReference")))
        return false;

    layout->anchor = state.st_value;
    python->code_type = (int64_t)(code_type.st_value - state.st_value);
    python->minor = minor;
    python->kind_shift = KIND_SHIFT;
    python->offsets = known->offsets;
    if (known->is_published && !read_published(binary, python))
        return false;
    measure_structures(python);
    return true;
}

/* A stripped binary has no name for the loop's cold part. It is the function outside the loop that
 * the most conditional jumps lead into. */
static AddressRange find_cold_code(const Binary *binary, AddressRange loop)
{
    const uint8_t *code = binary->header.e_machine == EM_X86_64 && loop.size <= LOOP_BYTES_MAX
                              ? section_read_at(binary->elf, loop.start, loop.size)
                              : NULL;
    _cleanup_(map_free) Map branches = {};
    uint64_t most = COLD_BRANCHES_MIN - 1;
    AddressRange cold = {};

    for (uint64_t i = 0; code && i + FAR_BRANCH_BYTES <= loop.size; i++) {
        int32_t distance;

        if (code[i] != 0x0f || (code[i + 1] & 0xf0) != 0x80)
            continue;

        memcpy(&distance, code + i + 2, sizeof distance);
        const AddressRange *target = function_bounds_find(
            &binary->functions, loop.start + i + FAR_BRANCH_BYTES + (uint64_t)distance);
        if (!target || target->start == loop.start)
            continue;

        map_add(&branches, target->start, 1);
        if (map_get(&branches, target->start) > most) {
            most++;
            cold = *target;
        }
    }
    return cold;
}

bool python_detect(const Binary *binary, Runtime *ret)
{
    GElf_Sym loop;

    /* Every version has the first of these, which was the loop until 3.6. */
    if (!symbol_table_find_name(&binary->symbols, "PyEval_EvalFrameEx", &loop))
        return false;
    symbol_table_find_name(&binary->symbols, "_PyEval_EvalFrameDefault", &loop);

    ret->kind = RUNTIME_PYTHON;
    ret->code = (AddressRange){ loop.st_value, loop.st_size };
    ret->cold_code = find_cold_code(binary, ret->code);
    ret->layout.kind = make_layout(binary, &ret->layout) ? RUNTIME_PYTHON : RUNTIME_NONE;
    return true;
}
