/* Decides whose samples the owner may see.
 *
 * A cgroup's event samples whatever runs there, setuid programs too. The inherited per-task event
 * does not: the kernel detaches it at such an exec, and emits EXIT. So the per-task stream vouches
 * for a task from its FORK or exec until its EXIT.
 *
 * A task that nothing vouches for is checked against /proc, as the owner. It may be detached, and
 * its next exec would then be silent in the per-task stream. The witness, the cgroup's own
 * sideband, still reports that exec, and ends the task's standing. Until then it stands in for that
 * stream.
 *
 * It fails closed: when sideband may have been lost, every task is forgotten. */
#pragma once

#include "common/pipeline/clean.h"
#include "daemon/sampler/proc.h"

/* A zeroed one is ready. */
typedef struct Voucher {
    bool awaits_exec; /* check nothing until the first exec: only the launcher runs before it */
    bool witness_has_gaps; /* it could miss an exec, so a check is worth nothing */
    TaskVector wanted;     /* tasks to check */

    /* Private. */
    Map tasks;     /* by pid and tid */
    Map processes; /* by pid */
    uint64_t blind_until;
} Voucher;

void voucher_done(Voucher *voucher);

/* Takes a record of the per-task stream. */
void voucher_observe(Voucher *voucher, const PerfRecord *record);

/* Takes one of the witness. Returns whether it is news that the per-task stream may not bring. */
bool voucher_witness(Voucher *voucher, const PerfRecord *record);

/* Adds a task that is not known to `wanted`. */
Visibility voucher_judge(Voucher *voucher, TaskId task, uint64_t time);

/* Forgets everyone, and learns nothing from records older than UNTIL. */
void voucher_revoke(Voucher *voucher, uint64_t until);

/* Whether a task in `wanted` is still in need of its check. */
bool voucher_is_waiting(const Voucher *voucher, TaskId task);
/* The task passed a check that ended at TIME. Returns whether its mappings are yet to be told. */
bool voucher_admit(Voucher *voucher, TaskId task, uint64_t time);

/* Forgets tasks that exited or failed their check before TIME. */
void voucher_sweep(Voucher *voucher, uint64_t time);
