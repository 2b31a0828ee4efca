/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Credentials from a netrc file. libcurl is its only parser. */
#pragma once

#include "common/base/error.h"

/* Gives the header "Authorization: ..." that libcurl makes for HOST from the file at PATH. Fails
 * if it finds no login. LIBRARY is libcurl, from dlopen(). Nothing is sent to HOST. */
int netrc_make_header(void *library, const char *path, const char *host, char **ret, Error *error);
