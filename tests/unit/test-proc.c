/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What profd reads in /proc, tried on this process. */
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/process.h"
#include "daemon/shared/mapped-path.h"
#include "tests/unit/unit.h"

static void a_status_agrees_with_the_system_calls_whatever_the_tasks_name(void **state)
{
    _cleanup_(task_status_done) TaskStatus status = {};

    assert_int_equal(prctl(PR_SET_NAME, "\nTgid:\t1\nPPid:1"), 0);
    assert_int_equal(task_status_read_at(AT_FDCWD, "/proc/self/status", &status), 0);
    assert_int_equal(status.tgid, getpid());
    assert_int_equal(status.parent, getppid());
    assert_int_equal(status.uids[ID_EFFECTIVE], geteuid());
    assert_int_equal(status.gids[ID_REAL], getgid());
    assert_int_equal(status.groups.n, getgroups(0, NULL));
    assert_true(status.data_bytes > 0);
}

#define IDS "Name:\tx\nTgid:\t7\nPPid:\t0\nUid:\t1\t2\t3\t4\nGid:\t5\t6\t7\t4294967295\n"

static void a_list_in_a_status_ends_with_its_line(void **state)
{
    _cleanup_(task_status_done) TaskStatus status = {};

    assert_int_equal(
        task_status_parse(IDS "Groups:\t \nNSpid:\t7\t1\nCapEff:\t00000000a0\n", &status), 0);
    assert_int_equal(status.uids[ID_FILE_SYSTEM], 4);
    assert_int_equal(status.gids[ID_FILE_SYSTEM], UINT32_MAX);
    assert_int_equal(status.groups.n, 0);
    assert_int_equal(status.namespace_pids.n, 2);
    assert_int_equal(status.namespace_pids.items[1], 1);
    assert_int_equal(status.effective_capabilities, 0xa0);
}

/* A missing uid must not read as root's. */
static void a_status_without_all_ids_is_refused(void **state)
{
    TaskStatus status;

    assert_int_equal(task_status_parse(IDS, &status), -EBADMSG);
    assert_int_equal(
        task_status_parse("\nTgid:\t7\nPPid:\t0\nUid:\t1\nGid:\t5\t6\t7\t8\nCapEff:\t0\n", &status),
        -EBADMSG);
}

static ino_t inode_of(int fd)
{
    struct stat status;

    assert_int_equal(fstat(fd, &status), 0);
    return status.st_ino;
}

static void a_deleted_file_is_found_by_its_name(void **state)
{
    _cleanup_close_ int other = memfd_create("data", MFD_CLOEXEC);
    _cleanup_close_ int wanted = memfd_create("code", MFD_CLOEXEC);
    MappedPath where = { PLACE_DESCRIPTORS, (uint32_t)getpid(), "/memfd:code" };
    _cleanup_close_ int found = mapped_path_open(&where);

    assert_true(other >= 0);
    assert_int_equal(inode_of(found), inode_of(wanted));
    strcpy(where.path, "/memfd:none");
    assert_int_equal(mapped_path_open(&where), -ENOENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_status_agrees_with_the_system_calls_whatever_the_tasks_name),
        cmocka_unit_test(a_list_in_a_status_ends_with_its_line),
        cmocka_unit_test(a_status_without_all_ids_is_refused),
        cmocka_unit_test(a_deleted_file_is_found_by_its_name),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
