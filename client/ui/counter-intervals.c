/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/counter-intervals.h"

#include <signal.h>
#include <sys/socket.h>

#include "client/ui/counters.h"
#include "client/util/format.h"
#include "common/base/io.h"
#include "common/base/log.h"

/* Readings are totals. If we miss one, the next interval is longer and nothing is lost. */
static void print_interval(const Follower *follower, CounterSet *set)
{
    uint64_t since = follower->last.elapsed_usec;

    counter_set_compute_values(set, &follower->last);
    if (follower->prints_json) {
        _cleanup_json_ json_object *json = json_new_object();

        json_set_text(json, "id", format_id(follower->info.id).text);
        json_set_number(json, "time", (double)set->elapsed_usec / 1e6);
        counters_to_json(json, set, since, 1);
        fprintf(follower->stream, "%s\n", json_format(json));
    } else {
        counters_print_interval(follower->stream, set, since);
    }
    fflush(follower->stream);
}

static int ask(Follower *follower, Error *error)
{
    _cleanup_json_ json_object *parameters = json_new_object();

    json_set_text(parameters, "id", format_id(follower->info.id).text);
    json_set_integer(parameters, "afterUsec", follower->last.elapsed_usec);
    return remote_send(&follower->remote, "Counts", parameters, NULL, error);
}

static void *follow(void *userdata)
{
    Follower *follower = userdata;
    Error error;

    do {
        _cleanup_json_ json_object *reply = NULL;
        CounterSet set;

        if (remote_receive(&follower->remote, &reply, &error) < 0 ||
            !json_get_integer(reply, "timeUsec") ||
            counter_set_from_reply(reply, &follower->info, &set, &error) < 0)
            break;

        print_interval(follower, &set);
        counter_set_done(&follower->last);
        follower->last = set;
    } while (ask(follower, &error) == 0);
    return NULL;
}

void follower_start(Follower *follower, const char *socket, const RecordingInfo *info)
{
    sigset_t all, before;
    Error error;

    follower->remote = remote_make(socket);
    follower->remote.timeout_seconds = 0;
    info_copy(&follower->info, info);
    if (ask(follower, &error) < 0) {
        log_warning("the intervals cannot be shown: %s", error.message);
        return;
    }

    /* Signals are for the thread that relays them to the command. */
    follower->socket = fcntl(follower->remote.fd, F_DUPFD_CLOEXEC, 0);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    follower->is_running = pthread_create(&follower->thread, NULL, follow, follower) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void follower_finish(Follower *follower, CounterSet *whole)
{
    if (!follower->info.id)
        return;

    if (TAKE_VALUE(follower->is_running, false)) {
        shutdown(follower->socket, SHUT_RDWR);
        pthread_join(follower->thread, NULL);
        closep(&follower->socket);
    }

    /* Intervals count from the recording's start, not from its command's. */
    if (whole && whole->rows.n > 0) {
        uint64_t elapsed = TAKE_VALUE(whole->elapsed_usec, (uint64_t)whole->rows.items->time);

        if (whole->elapsed_usec > follower->last.elapsed_usec)
            print_interval(follower, whole);
        whole->elapsed_usec = elapsed;
    }
    remote_close(&follower->remote);
    counter_set_done(&follower->last);
    info_done(&follower->info);
    follower->info.id = 0;
}
