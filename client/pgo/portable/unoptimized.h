/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "client/debuginfo/search.h"

/* Whether the debug info shows a build at -O0. The compiler's options may not be recorded, so this
 * goes by the variables: only unoptimized code keeps them all in its stack frames. */
bool is_unoptimized(DebugFiles *files);
