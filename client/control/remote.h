/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Calls profd over its socket. */
#pragma once

#include "common/base/vector.h"
#include "common/recording/info.h"
#include "common/varlink/protocol.h"

typedef struct Remote {
    const char *path;
    int fd;              /* -1 until the first call */
    int timeout_seconds; /* for each step of a call; zero for none */
    Buffer input;
} Remote;

/* Whether a failure is the user's mistake, whichever side found it. */
static inline bool is_usage_error(int code)
{
    return code == -EINVAL || code == PROTOCOL_INVALID_ARGUMENT;
}

Remote remote_make(const char *path);
/* Ends the connection. A later call makes a new one. */
void remote_close(Remote *remote);

/* METHOD is one of io.profd.Profiler. FLAG is "more", "upgrade" or NULL. */
int remote_send(Remote *remote, const char *method, json_object *parameters, const char *flag,
                Error *error);
/* Gives the reply's parameters. Returns 1 if more replies follow. An error of profd's is
 * returned as a ProtocolError, and a failure to talk to it as a negative errno. */
int remote_receive(Remote *remote, json_object **ret, Error *error);
/* For a reply of {"recording": ...}. */
int remote_receive_recording(Remote *remote, RecordingInfo *ret, Error *error);

/* For the methods that take just an id. */
int remote_send_id(Remote *remote, const char *method, const char *id, const char *flag,
                   Error *error);
int remote_call_id(Remote *remote, const char *method, const char *id, RecordingInfo *ret,
                   Error *error);

typedef void RecordingVisitor(const RecordingInfo *info, void *userdata);
int remote_list(Remote *remote, json_object *filter, RecordingVisitor *visit, void *userdata,
                Error *error);

/* Writes the recording's file to FD. */
int remote_fetch(Remote *remote, const char *id, int fd, RecordingInfo *ret, Error *error);
