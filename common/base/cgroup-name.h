/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Names of cgroups, as in /proc/PID/cgroup: "/system.slice/cron.service". Only cgroup v2 is
 * supported. */
#pragma once

#include "common/base/error.h"

/* Finds the directory of the cgroup NAME. Returns -ENOENT if cgroup v2, or that part of its
 * hierarchy, is not mounted. */
int cgroup_directory_of(const char *name, char **ret);

/* Makes a cgroup name from a name or a directory, as people type them. The result has no "..", and
 * no trailing slash unless it is "/". */
int cgroup_name_parse(const char *text, char **ret, Error *error);

/* Whether NAME is ANCESTOR or below it. */
bool cgroup_name_is_within(const char *name, const char *ancestor);

/* Completes a unit's name as systemctl does: "cron" becomes "cron.service". */
char *unit_name_complete(const char *text);

/* Returns the system unit that owns the cgroup NAME, or NULL. */
char *cgroup_name_unit(const char *name);

/* Whether the cgroup NAME is in UNIT, which may also be a slice or a unit of a user's manager. */
bool cgroup_name_is_in_unit(const char *name, const char *unit);
