/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A client for profd's Varlink API, which docs/protocol.md describes. */
#pragma once

#include "common/base/vector.h"
#include "common/recording/info.h"
#include "common/varlink/protocol.h"

typedef struct Remote {
    const char *path;
    int fd;              /* -1 until the first call */
    int timeout_seconds; /* for each connect, send and receive; zero for none */
    Buffer input;
} Remote;

/* Whether CODE means wrong usage, as detected by either profctl or profd. */
static inline bool is_usage_error(int code)
{
    return code == -EINVAL || code == PROTOCOL_INVALID_ARGUMENT;
}

Remote remote_make(const char *path);
/* Ends the connection. A later call makes a new one. */
void remote_close(Remote *remote);

/* Sends a call, and connects first if necessary. METHOD is a method of io.profd.Profiler. FLAG is
 * "more", "upgrade" or NULL. */
int remote_send(Remote *remote, const char *method, json_object *parameters, const char *flag,
                Error *error);
/* Receives a reply, and stores its parameters in *RET. Returns 1 if more replies follow. An error
 * reply is returned as a ProtocolError, and a failure to talk to profd as a negative errno. */
int remote_receive(Remote *remote, json_object **ret, Error *error);
/* Receives and parses a reply of the form {"recording": ...}. */
int remote_receive_recording(Remote *remote, RecordingInfo *ret, Error *error);

/* These call a method whose only parameter is a recording's id. remote_call_id() also receives the
 * recording's metadata in reply. */
int remote_send_id(Remote *remote, const char *method, const char *id, const char *flag,
                   Error *error);
int remote_call_id(Remote *remote, const char *method, const char *id, RecordingInfo *ret,
                   Error *error);

typedef void RecordingVisitor(const RecordingInfo *info, void *userdata);
int remote_list(Remote *remote, json_object *filter, RecordingVisitor *visit, void *userdata,
                Error *error);

/* Returns a memfd that holds the recording's file, or a negative code. */
int remote_fetch(Remote *remote, const char *id, RecordingInfo *ret, Error *error);
