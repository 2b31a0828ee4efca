/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the current task's working directory. Compilers and Perl keep a file's path as it was
 * typed, and a build has many a util.c and Makefile.PL. */
#pragma once

#include "daemon/collector/bpf/state.h"
#include "daemon/shared/runtime/texts.h"

#define DIRECTORY_DEPTH_MAX 64
#define FILE_NAME_BYTES 256

typedef struct DirectoryWalk {
    struct dentry *dentry, *root_dentry;
    struct vfsmount *mount, *root_mount;

    /* The output is one of these. */
    RuntimeWalk *walk;
    Scratch *scratch;
} DirectoryWalk;

static __always_inline DirectoryWalk start_at_working_directory(void)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct fs_struct *fs = BPF_CORE_READ(task, fs);

    return (DirectoryWalk){ BPF_CORE_READ(fs, pwd.dentry), BPF_CORE_READ(fs, root.dentry),
                            BPF_CORE_READ(fs, pwd.mnt), BPF_CORE_READ(fs, root.mnt) };
}

static __always_inline bool is_at_root(const DirectoryWalk *at)
{
    return at->dentry && at->dentry == at->root_dentry && at->mount == at->root_mount;
}

/* Moves from the top of a mount to its mount point. Returns false anywhere else. */
static __always_inline bool leave_mount(DirectoryWalk *at)
{
    struct vfsmount *visible = at->mount;
    __u64 offset = bpf_core_field_offset(struct mount, mnt);
    struct mount *mount = (struct mount *)((char *)visible - offset);

    if (at->dentry != BPF_CORE_READ(visible, mnt_root))
        return false;
    at->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
    at->mount = (struct vfsmount *)((char *)BPF_CORE_READ(mount, mnt_parent) + offset);
    return true;
}

/* Copies the directory's name, and returns its size with the NUL. */
static __always_inline long read_directory_name(const DirectoryWalk *at, void *to)
{
    struct dentry *dentry = at->dentry;

    return bpf_probe_read_kernel_str(to, FILE_NAME_BYTES, BPF_CORE_READ(dentry, d_name.name));
}

static __always_inline void go_to_parent(DirectoryWalk *at)
{
    struct dentry *dentry = at->dentry;

    at->dentry = BPF_CORE_READ(dentry, d_parent);
}

static long climb_for_runtime(__u32 index, DirectoryWalk *at)
{
    RuntimeWalk *walk = at->walk;

    if (is_at_root(at))
        return 1;
    if (leave_mount(at))
        return 0;

    long size = read_directory_name(at, end_of_output(walk) + 1);
    if (size <= 0 || !has_room(walk, 2 * sizeof(ScriptText) + size))
        return 1;
    end_bytes(walk, SCRIPT_DIRECTORY, size - 1, 0);
    go_to_parent(at);
    return 0;
}

/* Outputs the directory's name and each ancestor's, and an empty name for the task's root. Outputs
 * nothing if it does not reach that root. Returns zero. */
GLOBAL_FUNCTION int add_working_directory(RuntimeWalk *walk)
{
    DirectoryWalk at = start_at_working_directory();

    if (!walk)
        return 0;

    at.walk = walk;

    __u32 n_words = walk->n_words;
    bpf_loop(DIRECTORY_DEPTH_MAX, climb_for_runtime, &at, 0);
    if (is_at_root(&at) && has_room(walk, sizeof(ScriptText)))
        end_bytes(walk, SCRIPT_DIRECTORY, 0, 0);
    else
        walk->n_words = n_words;
    return 0;
}

static long climb_for_record(__u32 index, DirectoryWalk *at)
{
    Scratch *scratch = at->scratch;
    __u64 used = at_most(scratch->text_size, SCRATCH_TEXT_BYTES - FILE_NAME_BYTES);

    if (is_at_root(at) || used != scratch->text_size)
        return 1;
    if (leave_mount(at))
        return 0;

    long size = read_directory_name(at, &scratch->text[used]);
    if (size <= 0)
        return 1;
    scratch->text_size += size;
    go_to_parent(at);
    return 0;
}

/* Puts the payload of a RECORD_DIRECTORY into SCRATCH. Returns whether it reaches the task's root.
 */
GLOBAL_FUNCTION int read_working_directory(Scratch *scratch)
{
    DirectoryWalk at = start_at_working_directory();

    if (!scratch)
        return false;

    at.scratch = scratch;
    scratch->text_size = 0;
    bpf_loop(DIRECTORY_DEPTH_MAX, climb_for_record, &at, 0);
    return is_at_root(&at);
}
