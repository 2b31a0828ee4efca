/* The connections that wait for something to happen. connection.c implements it. */
#pragma once

#include <sys/queue.h>

typedef struct Connection Connection;
typedef LIST_HEAD(, Connection) Waiters;

/* Empties the list and resumes each. They may wait again. */
void waiters_wake(Waiters *waiters, void *subject);
