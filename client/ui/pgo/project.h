/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A project that `pgo optimize` builds, trains and tests by the user's shell commands. */
#pragma once

#include "client/pgo/portable/flags.h"
#include "client/ui/pgo/train.h"

#define FLAG_KEEP_RELOCATIONS "-Wl,--emit-relocs"

typedef struct ProjectCommands {
    const char *build, *train;
    const char *test;  /* may be NULL */
    const char *bench; /* NULL for the training command */
} ProjectCommands;

typedef struct Project {
    ProjectCommands commands;
    TrainSpec train; /* without a command or an output */
    Compiler compiler;
    char *work_directory;
    char *c_flags, *cxx_flags, *link_flags; /* the user's */
    bool keeps_relocations;                 /* as BOLT needs */

    /* The commands' output goes here. */
    char *log_path;
    int log_fd;
} Project;

void project_init(Project *project, const ProjectCommands *commands, const TrainSpec *train);
void project_done(Project *project);

/* Sends the output of the following commands to a new file in the work directory. */
int project_begin_log(Project *project, const char *name, Error *error);

/* Builds with the user's flags, those for training and then FLAGS. The commands that follow get
 * the same flags, in case they build more. A failed command gives -ECANCELED. */
int project_build(const Project *project, const char *flags, Error *error);

/* Runs the test command, or without one the timed command. */
int project_test(const Project *project, Error *error);

int project_train(const Project *project, const char *output, Trainer *trainer, Error *error);

/* Takes a few samples of the timed command, which show the binaries that it runs. */
int project_sample_timed(const Project *project, Trainer *trainer, Error *error);
