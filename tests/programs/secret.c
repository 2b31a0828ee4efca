/* Installed setuid by the tests. Says when it has started, and then works. */
#include "work.h"

KEEP static void secret_work(void)
{
    burn(0.5);
}

int main(void)
{
    puts("started");
    fflush(stdout);
    secret_work();
    return 0;
}
