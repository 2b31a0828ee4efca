/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Names of cgroups, as in /proc/PID/cgroup: "/system.slice/cron.service". Only version 2. */
#pragma once

#include "common/base/error.h"

/* The directory of the cgroup NAME. -ENOENT: version 2 is not mounted, or not that part of it. */
int cgroup_directory_of(const char *name, char **ret);

/* From a name or a directory, as people type them. It has no "..", and no slash at its end unless
 * it is "/". */
int cgroup_name_parse(const char *text, char **ret, Error *error);

/* Whether NAME is ANCESTOR or below it. */
bool cgroup_name_is_within(const char *name, const char *ancestor);

/* "cron" stands for "cron.service", as it does to systemctl. */
char *unit_name_complete(const char *text);

/* The system's unit that owns the cgroup, or NULL. */
char *cgroup_name_unit(const char *name);

/* UNIT may also be a slice, or a unit of a user's manager. */
bool cgroup_name_is_in_unit(const char *name, const char *unit);
