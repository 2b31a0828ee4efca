/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/perf-data/kernel.h"

#include "client/formats/perf-data/format.h"
#include "common/base/clock.h"
#include "common/base/io.h"

/* perf often lets the kernel reach up to the first module, which would tell where it was. */
#define MODULE_BYTES_MAX (64 * MIB)

void perf_kernel_done(PerfKernel *kernel)
{
    vector_free(&kernel->modules);
    vector_free(&kernel->symbols);
    vector_free(&kernel->strings);
    free(kernel->anchor);
}

static uint32_t add_string(PerfKernel *kernel, const char *text)
{
    uint32_t at = (uint32_t)kernel->strings.n;

    buffer_append_string(&kernel->strings, text);
    return at;
}

/* As kallsyms has it: "/lib/modules/6.1/i2c-piix4.ko.xz" is "[i2c_piix4]". */
static char *module_name(const char *path)
{
    const char *file = basename(path);
    char *name = *path == '['
                     ? MUST(strndup(path, NAME_MAX))
                     : must_asprintf("[%.*s]", (int)MIN(strcspn(file, "."), NAME_MAX), file);

    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

void perf_kernel_add_mmap(PerfKernel *kernel, const PerfRecord *record)
{
    const char *anchor = startswith(record->text, PERF_KERNEL_NAME);
    _cleanup_free_ char *name = anchor ? NULL : module_name(record->text);
    uint64_t start = record->mmap.start, end = start + record->mmap.length;

    if (anchor && !kernel->anchor) {
        kernel->anchor = must_strdup(anchor);
        kernel->identity = record->mmap.identity;
        kernel->anchor_address = record->mmap.offset;
        /* Old versions start it at the per-CPU variables, near zero. */
        start = start >> 63 ? start : record->mmap.offset;
    }

    KernelSymbol module = { start, .size = (uint32_t)MIN(end - start, MODULE_BYTES_MAX) };
    module.name = add_string(kernel, "");
    module.module = add_string(kernel, name ?: "");
    if (start >> 63)
        VECTOR_PUSH(&kernel->modules, module);
}

static int compare_addresses(const void *left, const void *right)
{
    const KernelSymbol *a = left, *b = right;

    return COMPARE(a->address, b->address) ?: COMPARE(a->name, b->name);
}

/* It is often an alias, which the packed table drops. */
static uint64_t find_anchor(const char *text, const char *name)
{
    _cleanup_free_ char *word = must_asprintf(" %s", name);

    for (const char *at = text; *name && (at = strstr(at, word)); at++) {
        if (!strchr("\r\n", at[strlen(word)]))
            continue;

        const char *line_end = memrchr(text, '\n', at - text);
        return strtoull(line_end ? line_end + 1 : text, NULL, 16);
    }
    return 0;
}

static void add_names(PerfKernel *kernel, const KernelSymbols *names, uint64_t shift,
                      bool with_modules)
{
    for (const KernelSymbol *from = names->items; from < names->items + names->n; from++) {
        const char *owner = names->strings + from->module;
        KernelSymbol symbol = { from->address + (*owner ? 0 : shift), .size = from->size };

        if (*owner && (shift || !with_modules))
            continue;
        symbol.rank = from->rank;
        symbol.name = add_string(kernel, names->strings + from->name);
        symbol.module = add_string(kernel, owner);
        VECTOR_PUSH(&kernel->symbols, symbol);
    }
}

static int read_names(PerfKernel *kernel, const char *path, bool with_modules, Error *error)
{
    _cleanup_vector_ Buffer packed = {};
    _cleanup_free_ char *text = NULL;
    KernelSymbols names;

    int r = read_file_at(AT_FDCWD, path, &text);
    if (r < 0)
        return error_set(error, r, "cannot read %s: %m", path);

    uint64_t anchor = find_anchor(text, kernel->anchor ?: "");
    if (kallsyms_pack(text, &packed) < 0 || kallsyms_view(packed.items, packed.n, &names) < 0)
        return error_set(error, -ENODATA,
                         "%s has no kernel addresses; copy /proc/kallsyms as root, on the machine "
                         "that was recorded",
                         path);

    add_names(kernel, &names,
              anchor && kernel->anchor_address ? kernel->anchor_address - anchor : 0, with_modules);
    kernel->has_names = true;
    return 0;
}

int perf_kernel_read_names(PerfKernel *kernel, const char *path, Error *error)
{
    return read_names(kernel, path, true, error);
}

static bool is_running_kernel(const FileIdentity *identity)
{
    _cleanup_close_ int fd = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
    _cleanup_free_ char *notes = NULL;
    size_t size = 0;

    return identity->build_id_size == sizeof identity->build_id && fd >= 0 &&
           read_all(fd, &notes, &size) == 0 &&
           memmem(notes, size, identity->build_id, identity->build_id_size);
}

void perf_kernel_read_own_names(PerfKernel *kernel, const FileIdentity *identity, time_t written)
{
    time_t booted = time(NULL) - (time_t)(clock_nsec(CLOCK_BOOTTIME) / NSEC_PER_SEC);
    Error ignored;

    if (is_running_kernel(identity))
        read_names(kernel, "/proc/kallsyms", written > booted, &ignored);
}

KernelSymbols perf_kernel_symbols(PerfKernel *kernel)
{
    /* An address belongs to the last symbol at or below it, so a module yields to its functions. */
    VECTOR_FOREACH(module, &kernel->modules)
        VECTOR_PUSH(&kernel->symbols, *module);
    kernel->modules.n = 0;
    VECTOR_SORT(&kernel->symbols, compare_addresses);
    return (KernelSymbols){ kernel->symbols.items, kernel->symbols.n,
                            (const char *)kernel->strings.items };
}
