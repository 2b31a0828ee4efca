/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The log of who profiled what. In the journal each entry also has fields; profd(8) lists them. */
#pragma once

#include "common/recording/info.h"

typedef enum AuditKind {
    AUDIT_STARTED,
    AUDIT_ENDED,
    AUDIT_REFUSED,
    AUDIT_DELETED,
    AUDIT_REMOVED,
} AuditKind;

/* Sends the audit log and all other logging to the journal, if that is where stderr goes. */
void audit_init(void);

void audit(AuditKind kind, const RecordingInfo *info, const char *format, ...) _printf_(3, 4);
