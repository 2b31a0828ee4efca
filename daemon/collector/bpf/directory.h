/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adds the current task's working directory to a runtime's state. Perl keeps a script's path as it
 * was typed, and a build has many a Makefile.PL. */
#pragma once

#include "daemon/collector/bpf/state.h"
#include "daemon/shared/runtime/texts.h"

#define DIRECTORY_DEPTH_MAX 64
#define FILE_NAME_BYTES 256

typedef struct DirectoryWalk {
    RuntimeWalk *walk;
    struct dentry *dentry, *root_dentry;
    struct vfsmount *mount, *root_mount;
} DirectoryWalk;

static __always_inline bool is_at_root(const DirectoryWalk *at)
{
    return at->dentry == at->root_dentry && at->mount == at->root_mount;
}

static long climb_directory(__u32 index, DirectoryWalk *at)
{
    struct vfsmount *visible = at->mount;
    struct dentry *dentry = at->dentry;
    RuntimeWalk *walk = at->walk;

    if (is_at_root(at))
        return 1;

    if (dentry == BPF_CORE_READ(visible, mnt_root)) {
        __u64 offset = bpf_core_field_offset(struct mount, mnt);
        struct mount *mount = (struct mount *)((char *)visible - offset);

        at->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
        at->mount = (struct vfsmount *)((char *)BPF_CORE_READ(mount, mnt_parent) + offset);
        return 0;
    }

    const unsigned char *name = BPF_CORE_READ(dentry, d_name.name);
    long size = bpf_probe_read_kernel_str(end_of_output(walk) + 1, FILE_NAME_BYTES, name);
    if (size <= 0 || !has_room(walk, 2 * sizeof(ScriptText) + size))
        return 1;
    end_bytes(walk, SCRIPT_DIRECTORY, size - 1, 0);
    at->dentry = BPF_CORE_READ(dentry, d_parent);
    return 0;
}

/* Outputs the directory's name and each ancestor's, and an empty name for the task's root. Outputs
 * nothing if it does not reach that root. Returns zero. */
GLOBAL_FUNCTION int add_working_directory(RuntimeWalk *walk)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct fs_struct *fs = BPF_CORE_READ(task, fs);
    DirectoryWalk at = { walk, BPF_CORE_READ(fs, pwd.dentry), BPF_CORE_READ(fs, root.dentry),
                         BPF_CORE_READ(fs, pwd.mnt), BPF_CORE_READ(fs, root.mnt) };

    if (!walk || !fs)
        return 0;

    __u32 n_words = walk->n_words;
    bpf_loop(DIRECTORY_DEPTH_MAX, climb_directory, &at, 0);
    if (is_at_root(&at) && has_room(walk, sizeof(ScriptText)))
        end_bytes(walk, SCRIPT_DIRECTORY, 0, 0);
    else
        walk->n_words = n_words;
    return 0;
}
