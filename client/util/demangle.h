/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* libiberty's cplus_demangle(), whose header distributions keep in different places. */
#pragma once

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* Fedora */
#endif
