/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The data in a page, which payload.js reads. It is the base64 of a zlib stream, which holds a JSON
 * object, a NUL, and columns of unsigned LEB128 numbers:
 *
 *   for each frame   its function, its file and its line
 *   for each node    how many levels above the previous node's children it is, and its frame
 *   for each sample  how far its node is after the previous sample's, its thread, its microseconds
 *                    since that thread's start, its weight and its state
 *
 * Nodes are in preorder. Samples are sorted by event and node, and each event starts from node 0.
 * Functions, files, frames, nodes and threads count from 1. */
#pragma once

#include <stdio.h>

#include "client/analysis/sample-table.h"

/* Adds to JSON the members that describe the table, and writes the whole page. The table's samples
 * are of no use afterwards. */
void payload_write_page(json_object *json, SampleTable *table, const Names *names, FILE *stream);

/* Returns each function's index in the page, or zero if no frame of the table has it. The caller
 * frees the array. */
uint32_t *payload_number_functions(const SampleTable *table, const Names *names);
