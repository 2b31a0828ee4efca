/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "client/bench/benchmark.h"
#include "common/base/json.h"

/* NAMES has a name for each result. TITLE is that of their column. */
void benchmark_print(const Benchmark *benchmark, const Words *names, const char *title);

/* KEY is the member that has each result's name. */
json_object *benchmark_to_json(const Benchmark *benchmark, const Words *names, const char *key);
