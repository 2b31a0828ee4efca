/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The methods of io.profd.Profiler.varlink and org.varlink.service. */
#pragma once

#include "daemon/server/api/connection.h"

typedef struct Method {
    const char *name;
    void (*handle)(Connection *connection, json_object *parameters);
    const VarlinkParameter *parameters; /* a call is checked against these before it is handled */
    bool is_urgent;                     /* it goes ahead of other calls, as a build waits for it */
} Method;

#define PARAMETERS(...) ((const VarlinkParameter[]){ __VA_ARGS__{} })

extern const Method method_start, method_stop, method_wait, method_show, method_delete,
    method_fetch, method_lend, method_list, method_status, method_pin, method_counts, method_events,
    method_pause, method_resume;

/* Finds the recording that PARAMETERS name. This is the one place that decides who may see a
 * recording. If it returns false, the call has been answered. */
bool find_recording(Connection *connection, json_object *parameters, RecordingInfo *ret);

/* Ends the call with the Varlink error ERROR, which has one parameter. */
void fail_with(Connection *connection, const char *error, const char *key, const char *value);

/* Ends the call with InvalidParameter. */
void fail_on_parameter(Connection *connection, const char *name);

/* Ends the call with an error for a catalog query that failed with CODE. */
void fail_on_catalog(Connection *connection, int code);

/* Ends the call with {"recording": INFO}. */
void reply_with_recording(Connection *connection, const RecordingInfo *info);

/* Brings INFO, which came from the catalog, up to date if its recording is running. */
void refresh_recording(const Server *server, RecordingInfo *info);
