/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/run/kernel-symbols.h"

#include <malloc.h>
#include <xxhash.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/perf/kallsyms.h"
#include "daemon/shared/machine.h"

/* Never zero. Of each module only the name and address count: its users come and go. */
static uint64_t take_fingerprint(void)
{
    uint64_t hash = (uint64_t)machine_sysctl("kernel/kptr_restrict");
    _cleanup_free_ char *modules = NULL;

    read_file_at(AT_FDCWD, "/proc/modules", &modules);
    for (char *rest = modules, *line; (line = strsep(&rest, "\n"));) {
        const char *address = strstr(line, " Live 0x") ?: "";

        hash = XXH3_64bits_withSeed(line, strcspn(line, " "), hash);
        hash = XXH3_64bits_withSeed(address, strlen(address), hash);
    }
    return hash << 1 | 1;
}

static int load(void)
{
    _cleanup_free_ char *text = NULL;
    _cleanup_vector_ Buffer packed = {};

    return read_file_at(AT_FDCWD, "/proc/kallsyms", &text)
               ?: kallsyms_pack(text, &packed)
               ?: sealed_file_create("kallsyms", packed.items, packed.n);
}

bool symbol_cache_refresh(SymbolCache *cache)
{
    uint64_t fingerprint = take_fingerprint();

    if (fingerprint == cache->fingerprint)
        return false;

    closep(&cache->fd);
    cache->fd = load();
    malloc_trim(0);
    cache->fingerprint = cache->fd == -EMFILE || cache->fd == -ENOMEM ? 0 : fingerprint;
    if (cache->fd < 0)
        log_info("kernel frames will have no names: %s",
                 cache->fd == -EPERM ? "/proc/kallsyms hides its addresses" : strerror(-cache->fd));
    return true;
}
