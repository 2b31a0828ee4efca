/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Fits text to a terminal's width. All text here is UTF-8 without control characters. */
#pragma once

#include <stdio.h>

/* Returns zero if STREAM is no terminal, or one of unknown size. */
int terminal_columns(FILE *stream);

int text_columns(const char *text);

/* Returns the start of TEXT that fits COLUMNS. The caller frees it. */
char *text_cut(const char *text, int columns);

/* Returns TEXT in at most COLUMNS, with "..." for a part of its middle if it is wider. The end of a
 * name or a path says the most. The caller frees the result. */
char *text_fit(const char *text, int columns);

/* Prints TEXT and a line end, starting in column USED. Lines break between words to fit COLUMNS,
 * unless that is zero, and go on at INDENT. */
void print_wrapped(FILE *stream, const char *text, int used, int indent, int columns);

/* A LogSink for standard error that wraps messages on a terminal. */
void log_to_terminal(int priority, const char *message);
