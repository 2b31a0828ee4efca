/* Finds the file behind each mapping, with the owner's rights, in the mapping process's root. */
#pragma once

#include "common/base/map.h"
#include "common/pipeline/mapped-file.h"
#include "common/pipeline/stream.h"

/* A zeroed one is ready. */
typedef struct Opener {
    Map files;   /* by a hash of path, identity and version */
    Map latest;  /* the last of those hashes for a path and build-id */
    Map parents; /* by pid */
    uint64_t uses;
} Opener;

/* Takes each record in turn. For a CLEAN_MMAP, returns a reference to its file. */
MappedFile *opener_take(Opener *opener, const CleanView *view);
