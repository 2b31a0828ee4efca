/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/base/refusal.h"

int refusal_from_errno(int code)
{
    switch (code) {
    case -EINVAL:
        return PROTOCOL_INVALID_ARGUMENT;
    case -ENOENT:
        return PROTOCOL_NOT_FOUND;
    case -ESRCH:
        return PROTOCOL_NO_SUCH_PROCESS;
    case -EACCES:
        return PROTOCOL_PERMISSION_DENIED;
    case -E2BIG:
        return PROTOCOL_LIMIT_EXCEEDED;
    case -EOPNOTSUPP:
        return PROTOCOL_UNSUPPORTED;
    default:
        return code;
    }
}
