/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/base/confine.h"

#include "daemon/shared/machine.h"
#include "daemon/shared/sandbox.h"

/* The capabilities that profd needs to reach into recordings' directories, end helpers, read
 * kallsyms, open events and have large pipes. */
#define OWN "cap_chown,cap_dac_override,cap_kill,cap_syslog,cap_perfmon,cap_sys_resource=ep"
/* The capabilities that only helpers need, and get back at exec. */
#define HELPERS                                                                                    \
    "cap_setuid,cap_setgid,cap_sys_ptrace,cap_dac_read_search,cap_ipc_lock,cap_sys_nice=p"

int confine_daemon(bool *ret_keeps_sys_admin, Error *error)
{
    bool keeps = machine_demands_sys_admin();

    int r = sandbox_enter_daemon(keeps ? OWN " " HELPERS " cap_sys_admin=ep" : OWN " " HELPERS);
    if (r < 0)
        return error_set(error, r, "cannot drop the privileges that profd has no use for: %m");

    *ret_keeps_sys_admin = keeps;
    return 0;
}
