/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/run/supervisor.h"

#include "common/base/io.h"
#include "daemon/server/run/helper.h"

int supervisor_init(Supervisor *supervisor, Error *error)
{
    supervisor->symbols.fd = -1;
    supervisor->recorder_program = supervisor->opener_program = supervisor->emulator_program = -1;

    supervisor->sampler_program = helper_open_program("profd-sampler", error);
    if (supervisor->sampler_program < 0)
        return supervisor->sampler_program;
    supervisor->recorder_program = helper_open_program("profd-recorder", error);
    if (supervisor->recorder_program < 0)
        return supervisor->recorder_program;
    supervisor->opener_program = helper_open_program("profd-opener", error);
    if (supervisor->opener_program < 0)
        return supervisor->opener_program;

    supervisor->emulator_program = helper_open_program("profd-emulator", error);
    return 0;
}

void supervisor_done(Supervisor *supervisor)
{
    helpers_done();
    vector_free(&supervisor->observers);
    map_free(&supervisor->runs_by_id);
    map_free(&supervisor->accounts);
    closep(&supervisor->symbols.fd);
    closep(&supervisor->sampler_program);
    closep(&supervisor->recorder_program);
    closep(&supervisor->opener_program);
    closep(&supervisor->emulator_program);
}

void supervisor_observe(Supervisor *supervisor, RunObserver observer)
{
    VECTOR_PUSH(&supervisor->observers, observer);
}

void supervisor_notify(const Supervisor *supervisor, Run *run, RunEvent event)
{
    VECTOR_FOREACH(observer, &supervisor->observers)
        observer->notify(run, event, observer->userdata);
}

Run *supervisor_find_run(const Supervisor *supervisor, uint64_t id)
{
    return map_get_pointer(&supervisor->runs_by_id, id);
}
