/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/base/audit.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/text.h"

static const char *const actions[] = {
    [AUDIT_STARTED] = "started", [AUDIT_ENDED] = "ended",     [AUDIT_REFUSED] = "refused",
    [AUDIT_DELETED] = "deleted", [AUDIT_REMOVED] = "removed",
};

static bool has_journal;

static void write_to_journal(int priority, const char *message)
{
    sd_journal_print(priority, "%s", message);
}

/* The variable is inherited, so it counts only if it names our own stderr. */
void audit_init(void)
{
    struct stat status;

    if (fstat(STDERR_FILENO, &status) < 0)
        return;

    _cleanup_free_ char *ours =
        must_asprintf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    has_journal = streq(getenv("JOURNAL_STREAM") ?: "", ours);
    if (has_journal)
        log_set_sink(write_to_journal);
}

void audit(AuditKind kind, const RecordingInfo *info, const char *format, ...)
{
    char text[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!has_journal) {
        log_info("%s", text);
        return;
    }

    _cleanup_free_ char *message = text_escape(text), *cgroup = text_escape(info->cgroup);
    _cleanup_free_ char *command = text_escape(json_format(info->command));
    _cleanup_free_ char *labels = text_escape(json_format(info->labels));
    sd_journal_send("MESSAGE=%s", message, "PRIORITY=%d",
                    kind == AUDIT_REFUSED ? LOG_NOTICE : LOG_INFO, "PROFD_ACTION=%s", actions[kind],
                    "PROFD_RECORDING=%" PRIu64, info->id, "PROFD_UID=%" PRIu64, info->owner,
                    "PROFD_ACCOUNT=%" PRIu64, info->account, "PROFD_SCOPE=%s", info->scope,
                    "PROFD_PID=%" PRIu64, info->pid, "PROFD_CGROUP=%s", cgroup, "PROFD_COMMAND=%s",
                    command, "PROFD_LABELS=%s", labels, "PROFD_STATE=%s",
                    recording_state_name(info->state), NULL);
}
