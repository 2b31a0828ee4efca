/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/base/account.h"

#include "common/base/alloc.h"

Account *account_get(Map *accounts, uid_t uid)
{
    Account *account = map_get_pointer(accounts, uid);

    if (!account) {
        account = NEW(Account);
        account->uid = uid;
        map_put_pointer(accounts, uid, account);
    }
    return account;
}

void account_release(Map *accounts, Account *account)
{
    if (account->connections == 0 && account->running == 0) {
        map_remove(accounts, account->uid);
        free(account);
    }
}
