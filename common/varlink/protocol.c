/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/varlink/protocol.h"

static const struct {
    ProtocolError code;
    const char *name;
} errors[] = {
    { PROTOCOL_BAD_REQUEST, PROFD_INTERFACE ".BadRequest" },
    { PROTOCOL_INVALID_ARGUMENT, PROFD_INTERFACE ".InvalidArgument" },
    { PROTOCOL_NOT_FOUND, PROFD_INTERFACE ".NotFound" },
    { PROTOCOL_AMBIGUOUS, PROFD_INTERFACE ".Ambiguous" },
    { PROTOCOL_NO_SUCH_PROCESS, PROFD_INTERFACE ".NoSuchProcess" },
    { PROTOCOL_PERMISSION_DENIED, PROFD_INTERFACE ".PermissionDenied" },
    { PROTOCOL_LIMIT_EXCEEDED, PROFD_INTERFACE ".LimitExceeded" },
    { PROTOCOL_STILL_RUNNING, PROFD_INTERFACE ".StillRunning" },
    { PROTOCOL_NOT_RUNNING, PROFD_INTERFACE ".NotRunning" },
    { PROTOCOL_UNSUPPORTED, PROFD_INTERFACE ".Unsupported" },
};

const char *protocol_error_name(int code)
{
    ARRAY_FOREACH(known, errors)
        if (known->code == code)
            return known->name;
    return PROFD_INTERFACE ".Failed";
}

ProtocolError protocol_error_from_name(const char *name)
{
    ARRAY_FOREACH(known, errors)
        if (streq(known->name, name))
            return known->code;
    return PROTOCOL_FAILED;
}
