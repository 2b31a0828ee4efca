/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One indirect call, which goes to `often` three times out of four. */
static volatile unsigned long sink;

static void often(void)
{
    sink++;
}

static void seldom(void)
{
    sink = 1000000007 / (sink | 1);
}

int main(void)
{
    /* On the stack, which the emulator knows even if it is late. */
    void (*volatile targets[])(void) = { often, often, seldom, often };

    for (unsigned i = 0; i < 100000000; i++)
        targets[i % 4]();
    return 0;
}
