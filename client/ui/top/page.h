/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What one screen of `top` lists. */
#pragma once

#include "client/analysis/histogram.h"

typedef struct PageRow {
    Costs costs;
    char *detail; /* its object, or its id */
    char *name;
    const char *role; /* under a function: "caller" or "callee" */
    bool is_function;
} PageRow;

typedef struct Page {
    Cost all;
    Costs focus;
    uint64_t lost;
    EventKind kind;
    char *event;
    VECTOR(PageRow) rows;
} Page;

typedef enum PageOrder {
    ORDER_SELF,
    ORDER_TOTAL,
    ORDER_NAME,
    N_ORDERS,
} PageOrder;

/* With a FUNCTION, the rows are its callers and callees. *RET needs page_done() in any case. */
int page_read(Selection *selection, HistogramKey key, PageOrder order, const char *function,
              Page *ret, Error *error);
void page_done(Page *page);
