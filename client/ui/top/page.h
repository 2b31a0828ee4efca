/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A page is the list of rows that `top` shows, before it is drawn. */
#pragma once

#include "client/analysis/histogram.h"

typedef struct PageRow {
    Costs costs;
    char *detail; /* a function's object, or a pid or tid */
    char *name;
    char *title;      /* the name as it is shown */
    const char *role; /* on a function's page: "caller" or "callee" */
    bool is_function;
} PageRow;

typedef struct Page {
    Cost all;
    Costs focus;
    char *focus_title;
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

/* Reads the selection into rows by KEY. If FUNCTION is not NULL, the rows are its callers and
 * callees instead, and `focus` is its own cost. *RET needs page_done() even after a failure. */
int page_read(Selection *selection, HistogramKey key, PageOrder order, const char *function,
              Page *ret, Error *error);
void page_done(Page *page);
