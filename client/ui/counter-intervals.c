/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/counter-intervals.h"

#include <signal.h>
#include <sys/socket.h>

#include "client/ui/counters.h"
#include "client/util/format.h"
#include "common/base/io.h"
#include "common/base/log.h"

/* Readings are totals. If we miss one, the next interval is longer and nothing is lost. */
static void print_interval(const IntervalPrinter *intervals, CounterSet *set)
{
    uint64_t since = intervals->last.elapsed_usec;

    counter_set_compute_values(set, &intervals->last);
    if (intervals->prints_json) {
        _cleanup_json_ json_object *json = json_new_object();

        json_set_text(json, "id", format_id(intervals->info.id).text);
        json_set_number(json, "time", (double)set->elapsed_usec / 1e6);
        counters_to_json(json, set, since, 1);
        fprintf(intervals->stream, "%s\n", json_format(json));
    } else {
        counters_print_interval(intervals->stream, set, since);
    }
    fflush(intervals->stream);
}

static int ask(IntervalPrinter *intervals, Error *error)
{
    _cleanup_json_ json_object *parameters = json_new_object();

    json_set_text(parameters, "id", format_id(intervals->info.id).text);
    json_set_integer(parameters, "afterUsec", intervals->last.elapsed_usec);
    return remote_send(&intervals->remote, "Counts", parameters, NULL, error);
}

static void *follow(void *userdata)
{
    IntervalPrinter *intervals = userdata;
    Error error;

    do {
        _cleanup_json_ json_object *reply = NULL;
        CounterSet set;

        if (remote_receive(&intervals->remote, &reply, &error) < 0 ||
            !json_get_integer(reply, "timeUsec") ||
            counter_set_from_reply(reply, &intervals->info, &set, &error) < 0)
            break;

        print_interval(intervals, &set);
        counter_set_done(&intervals->last);
        intervals->last = set;
    } while (ask(intervals, &error) == 0);
    return NULL;
}

void interval_printer_start(IntervalPrinter *intervals, const char *socket,
                            const RecordingInfo *info)
{
    sigset_t all, before;
    Error error;

    intervals->remote = remote_make(socket);
    intervals->remote.timeout_seconds = 0;
    info_copy(&intervals->info, info);
    if (ask(intervals, &error) < 0) {
        log_warning("the intervals cannot be shown: %s", error.message);
        return;
    }

    /* Signals are for the thread that relays them to the command. */
    intervals->socket = fcntl(intervals->remote.fd, F_DUPFD_CLOEXEC, 0);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    intervals->is_running = pthread_create(&intervals->thread, NULL, follow, intervals) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void interval_printer_finish(IntervalPrinter *intervals, CounterSet *whole)
{
    if (!intervals->info.id)
        return;

    if (TAKE_VALUE(intervals->is_running, false)) {
        shutdown(intervals->socket, SHUT_RDWR);
        pthread_join(intervals->thread, NULL);
        closep(&intervals->socket);
    }

    if (whole && !whole->is_unread) {
        uint64_t elapsed = whole->elapsed_usec;

        /* Intervals count from the recording's start, not from its command's. */
        if (whole->rows.n > 0)
            whole->elapsed_usec = (uint64_t)whole->rows.items->time;
        if (whole->elapsed_usec > intervals->last.elapsed_usec)
            print_interval(intervals, whole);
        whole->elapsed_usec = elapsed;
    }
    remote_close(&intervals->remote);
    counter_set_done(&intervals->last);
    info_done(&intervals->info);
    intervals->info.id = 0;
}
