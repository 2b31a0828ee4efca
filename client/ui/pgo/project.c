/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/pgo/project.h"

#include "client/util/subprocess.h"
#include "common/base/io.h"

#define DEFAULT_FLAGS "-O2"
#define TIMED_SAMPLES 100

void project_init(Project *project, const ProjectCommands *commands, const TrainSpec *train)
{
    const char *c_flags = getenv("CFLAGS");

    if (!c_flags || !*c_flags)
        c_flags = DEFAULT_FLAGS;

    const char *cxx_flags = getenv("CXXFLAGS");
    *project = (Project){ *commands,
                          *train,
                          .c_flags = must_strdup(c_flags),
                          .cxx_flags = must_strdup(cxx_flags && *cxx_flags ? cxx_flags : c_flags),
                          .link_flags = must_strdup(getenv("LDFLAGS") ?: ""),
                          .log_fd = -1 };
    project->commands.bench = commands->bench ?: commands->train;
}

void project_done(Project *project)
{
    compiler_done(&project->compiler);
    free(project->work_directory);
    free(project->c_flags);
    free(project->cxx_flags);
    free(project->link_flags);
    free(project->log_path);
    closep(&project->log_fd);
}

int project_begin_log(Project *project, const char *name, Error *error)
{
    closep(&project->log_fd);
    free(project->log_path);
    project->log_path = must_asprintf("%s/%s.log", project->work_directory, name);
    project->log_fd =
        open(project->log_path, O_RDWR | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
    return project->log_fd < 0 ? error_set_errno(error, "cannot write %s: %m", project->log_path)
                               : 0;
}

static int explain_failure(const Project *project, const char *purpose, int wait_status,
                           Error *error)
{
    _cleanup_free_ char *last = read_last_line(project->log_fd);

    return error_set(error, -ECANCELED, "the %s command %s; %s ends with: %s", purpose,
                     format_wait_status(wait_status).text, project->log_path, last);
}

static int run(const Project *project, const char *purpose, const char *command, Error *error)
{
    dprintf(project->log_fd, "+ %s\n", command);

    int status = subprocess_run(WORDS_OF("/bin/sh", "-c", command), project->log_fd);
    if (status < 0)
        return error_set(error, status, "cannot run /bin/sh: %m");
    return status == 0 ? 0 : explain_failure(project, purpose, status, error);
}

static void set_flags(const Project *project, const char *name, const char *base, const char *first,
                      const char *second)
{
    _cleanup_free_ char *value = must_asprintf("%s%s%s%s%s", base, *base && *first ? " " : "",
                                               first, *second ? " " : "", second);

    setenv(name, value, true);
    dprintf(project->log_fd, "+ %s='%s'\n", name, value);
}

int project_build(const Project *project, const char *flags, Error *error)
{
    _cleanup_(texts_free) Texts words = {};
    _cleanup_free_ char *for_training = NULL;

    flags_for_training(&project->compiler, &words);
    int r = flags_join(&words, &for_training, error);
    if (r < 0)
        return r;

    set_flags(project, "CFLAGS", project->c_flags, for_training, flags);
    set_flags(project, "CXXFLAGS", project->cxx_flags, for_training, flags);
    set_flags(project, "LDFLAGS", project->link_flags,
              project->keeps_relocations ? FLAG_KEEP_RELOCATIONS : "", "");
    return run(project, "build", project->commands.build, error);
}

int project_test(const Project *project, Error *error)
{
    if (project->commands.test)
        return run(project, "test", project->commands.test, error);
    return run(project, "timed", project->commands.bench, error);
}

static int record(const Project *project, const char *purpose, const char *command, TrainSpec spec,
                  Trainer *trainer, Error *error)
{
    const char *script = "exec /bin/sh -c \"$0\" < /dev/null > /dev/null 2>> \"$1\"";

    spec.command = *WORDS_OF("/bin/sh", "-c", script, command, project->log_path);
    spec.ignores_input = true;
    dprintf(project->log_fd, "+ %s\n", command);

    int r = trainer_run(trainer, &spec, error);
    return r == -ECANCELED ? explain_failure(project, purpose, trainer->wait_status, error) : r;
}

int project_train(const Project *project, const char *output, Trainer *trainer, Error *error)
{
    TrainSpec spec = project->train;

    spec.output = output;
    return record(project, "training", project->commands.train, spec, trainer, error);
}

int project_sample_timed(const Project *project, Trainer *trainer, Error *error)
{
    TrainSpec spec = project->train;

    spec.output = "/dev/null";
    spec.min_samples = TIMED_SAMPLES;
    return record(project, "timed", project->commands.bench, spec, trainer, error);
}
