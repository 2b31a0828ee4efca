/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/base/unit.h"

#include <ctype.h>
#include <systemd/sd-bus.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"

#define SERVICE "org.freedesktop.systemd1"
#define TIMEOUT_NSEC (5 * NSEC_PER_SEC)

static int keep_reply(sd_bus_message *reply, void *userdata, sd_bus_error *unused)
{
    *(sd_bus_message **)userdata = sd_bus_message_ref(reply);
    return 1;
}

/* A plain call would wait 90 s for a bus that accepts and then says nothing. */
static int ask(sd_bus *bus, const char *unit, sd_bus_message **ret)
{
    const char *kind = strrchr(unit, '.') + 1;
    _cleanup_free_ char *interface = must_asprintf(SERVICE ".%c%s", toupper(*kind), kind + 1);
    _cleanup_free_ char *path = NULL;
    uint64_t deadline = monotonic_nsec() + TIMEOUT_NSEC;

    int r = sd_bus_path_encode("/org/freedesktop/systemd1/unit", unit, &path);
    if (r >= 0)
        r = sd_bus_call_method_async(bus, NULL, SERVICE, path, "org.freedesktop.DBus.Properties",
                                     "Get", keep_reply, ret, "ss", interface, "ControlGroup");

    for (uint64_t now; r >= 0 && !*ret && (now = monotonic_nsec()) < deadline;)
        r = sd_bus_process(bus, NULL) ?: sd_bus_wait(bus, (deadline - now) / NSEC_PER_USEC);
    return *ret ? 0 : r < 0 ? r : -ETIMEDOUT;
}

int unit_find_cgroup(const char *unit, char **ret, Error *error)
{
    _cleanup_(sd_bus_close_unrefp) sd_bus *bus = NULL;
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
    const char *name = "";

    int r = sd_bus_open_system(&bus);
    if (r >= 0)
        r = ask(bus, unit, &reply);
    if (r < 0)
        return error_set(error, -EOPNOTSUPP,
                         "profd cannot ask systemd for %s over the system bus: %s; name its cgroup "
                         "with --cgroup",
                         unit, strerror(-r));

    const sd_bus_error *failure = sd_bus_message_get_error(reply);
    if (failure)
        return error_set(error, -ENOENT, "systemd does not know the unit %s: %s", unit,
                         failure->message ?: failure->name);
    if (sd_bus_message_read(reply, "v", "s", &name) < 0 || (!*name && !streq(unit, "-.slice")))
        return error_set(error, -ENOENT,
                         "the unit %s is not running, or there is none; see 'systemctl status %s'",
                         unit, unit);

    *ret = must_strdup(*name ? name : "/");
    return 0;
}
