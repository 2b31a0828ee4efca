/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes a selection in one of the file formats. */
#pragma once

#include "client/formats/exporter.h"

typedef enum FormatTraits {
    FORMAT_IS_TEXT = 1 << 0,      /* so it may go to standard output */
    FORMAT_TAKES_GROUPS = 1 << 1, /* it can keep hosts or labels apart, and needs only sums */
    FORMAT_TAKES_KALLSYMS = 1 << 2,
    FORMAT_HAS_ADDRESSES = 1 << 3, /* and no names; it may hold branch stacks */
    FORMAT_FOR_COMPILER = 1 << 4,
} FormatTraits;

typedef struct ExportFormat {
    const char *name;
    const char *summary; /* for --help */
    Exporter *write;     /* NULL if profctl was built without its library */
    FormatTraits traits;
    OutputKind replaces; /* the kind of file that it may overwrite */
} ExportFormat;

/* Returns NULL past the last. */
const ExportFormat *export_format_at(size_t index);

/* In any letter case. Returns NULL for an unknown name. */
const ExportFormat *export_format_find(const char *name);

/* As "a, b and c": the formats that have all of these traits. The caller frees it. */
char *export_format_names(FormatTraits traits);

/* The output appears whole or not at all. DIAGNOSTICS may be NULL. */
int export_run(const ExportFormat *format, const ExportSpec *spec, Selection *selection,
               Diagnostics *diagnostics, Error *error);

/* Fails with -EINVAL if the format cannot be made from a source that holds only sums. */
int export_check_sums(const ExportFormat *format, Error *error);
