/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Times itself, and prints "NAME SECONDS" for each part of its work. */
#include <fcntl.h>
#include <linux/if_alg.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "work.h"

#define ROUNDS 20

double in_library(double seconds);

static double first, second, third;

KEEP static void inner(void)
{
    first += burn(0.025);
}

KEEP static void middle(void)
{
    second += burn(0.015);
    inner();
    NO_TAIL_CALL();
}

KEEP static void outer(void)
{
    third += burn(0.010);
    middle();
    NO_TAIL_CALL();
}

static void nested(char **arguments)
{
    for (int i = 0; i < ROUNDS; i++)
        outer();
    printf("inner %f\nmiddle %f\nouter %f\n", first, second, third);
}

KEEP static void recurse(int depth)
{
    if (depth > 0)
        recurse(depth - 1);
    else
        inner();
    if (depth % 50 == 0)
        second += burn(0.005);
}

static void recursion(char **arguments)
{
    for (int i = 0; i < ROUNDS; i++) {
        recurse(100);
        third += in_library(0.015);
    }
    printf("inner %f\nrecurse %f\nin_library %f\n", first, second, third);
}

KEEP static void *short_thread(void *unused)
{
    prctl(PR_SET_NAME, "short");
    printf("short_thread %f\n", burn(0.6));
    return NULL;
}

KEEP static void *long_thread(void *unused)
{
    prctl(PR_SET_NAME, "long");
    printf("long_thread %f\n", burn(1.5));
    return NULL;
}

KEEP static void threads(char **arguments)
{
    pthread_t one, other;

    pthread_create(&one, NULL, short_thread, NULL);
    pthread_create(&other, NULL, long_thread, NULL);
    printf("threads %f\n", burn(0.9));
    pthread_join(one, NULL);
    pthread_join(other, NULL);
}

KEEP static void read_random(int fd)
{
    static char buffer[1 << 18];
    double start = cpu_seconds();

    while (cpu_seconds() - start < 0.02)
        if (read(fd, buffer, sizeof buffer) < 0)
            abort();
    second += cpu_seconds() - start;
}

static void kernel(char **arguments)
{
    int fd = open("/dev/urandom", O_RDONLY);

    for (int i = 0; i < ROUNDS; i++) {
        inner();
        read_random(fd);
    }
    printf("inner %f\nread_random %f\n", first, second);
}

/* ALGORITHM: has the kernel hash, with code that is in a module. */
static void module(char **arguments)
{
    static char buffer[1 << 16];
    struct sockaddr_alg address = { .salg_family = AF_ALG, .salg_type = "hash" };
    int listener = socket(AF_ALG, SOCK_SEQPACKET, 0);

    snprintf((char *)address.salg_name, sizeof address.salg_name, "%s", arguments[0]);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) < 0)
        abort();

    int fd = accept(listener, NULL, NULL);
    for (double until = cpu_seconds() + 0.7; cpu_seconds() < until;)
        send(fd, buffer, sizeof buffer, MSG_MORE);
}

int main(int argc, char **argv)
{
    static const Mode modes[] = {
        MODE(nested), MODE(recursion), MODE(threads), MODE(kernel), MODE(module), {},
    };
    int status = run_mode(modes, argv);

    NO_TAIL_CALL();
    return status;
}
