/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A grouping is a key for --by that puts whole recordings in groups: "host" or "label:NAME". */
#pragma once

#include <strings.h>

#include "common/recording/info.h"

#define LABEL_PREFIX "label:"

/* Returns the NAME of "label:NAME", or NULL for any other key. */
static inline const char *grouping_label(const char *by)
{
    size_t length = strlen(LABEL_PREFIX);

    return strncasecmp(by, LABEL_PREFIX, length) == 0 && by[length] ? by + length : NULL;
}

/* BY may be NULL. */
static inline bool is_grouping(const char *by)
{
    return by && (strcasecmp(by, "host") == 0 || grouping_label(by));
}

static inline const char *grouping_name(const char *by, const RecordingInfo *info)
{
    const char *label = grouping_label(by);
    const char *name = label ? json_get_text(info->labels, label, "") : info->host;

    return *name ? name : "[none]";
}
