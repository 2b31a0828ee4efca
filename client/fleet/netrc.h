/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads credentials from a netrc file. The parsing is left entirely to libcurl. */
#pragma once

#include "common/base/error.h"

/* Stores in *RET the header "Authorization: ..." that libcurl makes for HOST from the file at PATH.
 * Fails if it finds no login. LIBRARY is libcurl, from dlopen(). Nothing is sent to HOST. */
int netrc_make_header(void *library, const char *path, const char *host, char **ret, Error *error);
