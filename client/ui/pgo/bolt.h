/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs BOLT on a binary that has been trained. */
#pragma once

#include "client/ui/pgo/train.h"

/* Returns the name of the installed llvm-bolt, or NULL. The caller frees it. */
char *bolt_find(void);

/* Replaces the binary at PATH, which TRAINER has recorded, with BOLT's version of it. BOLT's
 * profile is left at DATA_PATH, and its command line and output are appended to LOG_FD. */
int bolt_rewrite(const char *bolt, const Trainer *trainer, const char *path, const char *data_path,
                 int log_fd, Error *error);
