/* The events that a user may sample. None reveals another user's work or a kernel address. */
#pragma once

#include "common/base/error.h"

typedef struct EventSpec {
    char name[32]; /* with its modifier */
    uint32_t type;
    uint64_t config;
    bool is_clock; /* weights are nanoseconds */
    bool exclude_user, exclude_kernel;
} EventSpec;

/* NAME, NAME:u or NAME:k, in any letter case. */
int event_parse(const char *text, EventSpec *ret, Error *error);

/* Any event's, which the caller frees. */
char *event_name_of(uint32_t type, uint64_t config);
