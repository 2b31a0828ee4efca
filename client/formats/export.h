/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Exports selected recordings in one of the file formats. */
#pragma once

#include "client/formats/exporter.h"

typedef enum FormatTraits {
    FORMAT_IS_TEXT = 1 << 0,      /* so it may go to standard output */
    FORMAT_TAKES_GROUPS = 1 << 1, /* it supports --by, and needs only summed samples */
    FORMAT_TAKES_KALLSYMS = 1 << 2,
    FORMAT_HAS_ADDRESSES = 1 << 3, /* it works on addresses, not names, and may use branch stacks */
    FORMAT_FOR_COMPILER = 1 << 4,
    FORMAT_TAKES_SOURCES = 1 << 5,
} FormatTraits;

typedef struct ExportFormat {
    const char *name;
    const char *summary; /* for --help */
    Exporter *write;     /* NULL if profctl was built without its library */
    FormatTraits traits;
    OutputKind replaces;     /* the kind of file that it may overwrite */
    const char *suffixes[2]; /* of files that can be in no other format */
} ExportFormat;

/* Returns the format at INDEX in the table, or NULL past the last. */
const ExportFormat *export_format_at(size_t index);

/* Looks a format up by NAME, in any letter case. Returns NULL if it is unknown. */
const ExportFormat *export_format_find(const char *name);

/* Returns the format that a file's name implies, or NULL. */
const ExportFormat *export_format_of_file(const char *path);

/* Returns the names of the formats that have all of these TRAITS, as "a, b and c". The caller frees
 * the string. */
char *export_format_names(FormatTraits traits);

/* Writes SELECTION in FORMAT. An output file appears complete or not at all. DIAGNOSTICS may be
 * NULL. */
int export_run(const ExportFormat *format, const ExportSpec *spec, Selection *selection,
               Diagnostics *diagnostics, Error *error);

/* Fails with -EINVAL if the format cannot be made from a source that holds only sums. */
int export_check_sums(const ExportFormat *format, Error *error);
