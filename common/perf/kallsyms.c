/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/perf/kallsyms.h"

#include <xxhash.h>

#include "common/base/cursor.h"
#include "common/base/map.h"
#include "common/unwind/arch.h"

#define SYMBOL_SIZE_MAX (256 * KIB)
#define PAGE_SIZE_MIN 4096

typedef VECTOR(KernelSymbol) SymbolVector;

/* "ADDRESS TYPE NAME", and "\t[MODULE]" for a module's. */
static void add_line(char *line, SymbolVector *symbols, Buffer *strings)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);

    if (!is_kernel_address(address) || strlen(rest) < 4 || !strchr("tTwW", rest[1]))
        return;
    rest += 3;

    const char *name = strsep(&rest, "\t"), *module = rest ?: "";
    /* BPF programs and trampolines come and go unnoticed, so their names would soon be wrong. */
    if (streq(module, "[bpf]") || startswith(module, "[__builtin__") || *name == '$')
        return;

    KernelSymbol symbol = { .address = address, .order = (uint32_t)symbols->n };
    const KernelSymbol *last = symbols->n > 0 ? &symbols->items[symbols->n - 1] : NULL;
    if (last && streq((char *)strings->items + last->module, module)) {
        symbol.module = last->module;
    } else {
        symbol.module = (uint32_t)strings->n;
        buffer_append_string(strings, module);
    }
    symbol.name = (uint32_t)strings->n;
    buffer_append_string(strings, name);
    VECTOR_PUSH(symbols, symbol);
}

/* The kernel lists the best of several aliases first. */
static int compare_symbols(const void *left, const void *right)
{
    const KernelSymbol *a = left, *b = right;

    return COMPARE(a->address, b->address) ?: COMPARE(a->order, b->order);
}

static void drop_aliases_and_measure(SymbolVector *symbols)
{
    size_t kept = 0;

    for (size_t i = 0, next = 0; i < symbols->n; i = next) {
        KernelSymbol symbol = symbols->items[i];

        while (next < symbols->n && symbols->items[next].address == symbol.address)
            next++;

        /* Sizes reach users, so none may be the distance from one module to another. */
        symbol.size = PAGE_SIZE_MIN - symbol.address % PAGE_SIZE_MIN;
        if (next < symbols->n && symbols->items[next].module == symbol.module &&
            symbols->items[next].address - symbol.address <= SYMBOL_SIZE_MAX)
            symbol.size = (uint32_t)(symbols->items[next].address - symbol.address);
        symbols->items[kept++] = symbol;
    }
    symbols->n = kept;
}

/* kallsyms does not name the files of static functions, and a recording may hold no address. */
static void rank_same_named(SymbolVector *symbols, const char *strings)
{
    _cleanup_(map_free) Map latest = {};

    VECTOR_FOREACH(symbol, symbols) {
        const char *module = strings + symbol->module, *name = strings + symbol->name;
        uint64_t key =
            XXH3_64bits_withSeed(name, strlen(name), XXH3_64bits(module, strlen(module)));
        KernelSymbol *earlier = map_get_pointer(&latest, key);

        symbol->rank = 0;
        if (earlier) {
            earlier->rank = MAX(earlier->rank, 1);
            symbol->rank = earlier->rank + 1;
        }
        map_put_pointer(&latest, key, symbol);
    }
}

int kallsyms_pack(char *text, Buffer *out)
{
    _cleanup_vector_ SymbolVector symbols = {};
    _cleanup_vector_ Buffer strings = {};

    for (char *line; (line = strsep(&text, "\r\n"));)
        add_line(line, &symbols, &strings);
    if (symbols.n == 0)
        return -EPERM;

    VECTOR_SORT(&symbols, compare_symbols);
    drop_aliases_and_measure(&symbols);
    rank_same_named(&symbols, (const char *)strings.items);

    uint64_t n = symbols.n;
    buffer_append(out, &n, sizeof n);
    buffer_append(out, symbols.items, n * sizeof *symbols.items);
    buffer_append(out, strings.items, strings.n);
    return 0;
}

int kallsyms_view(const void *packed, size_t size, KernelSymbols *ret)
{
    Cursor cursor = cursor_make(packed, size);
    uint64_t n = cursor_u64(&cursor);
    const KernelSymbol *items = cursor_take_array(&cursor, n, sizeof *items);

    if (cursor.failed)
        return -EBADMSG;
    *ret = (KernelSymbols){ items, n, (const char *)cursor.at };
    return 0;
}

const KernelSymbol *kallsyms_find(const KernelSymbols *symbols, uint64_t address)
{
    size_t after = VECTOR_UPPER_BOUND(symbols, address, address);
    if (after == 0)
        return NULL;

    const KernelSymbol *symbol = &symbols->items[after - 1];
    return address - symbol->address < symbol->size ? symbol : NULL;
}
