/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <pthread.h>

/* Starts a thread with a stack of STACK_BYTES. The thread is detached if RET is NULL. */
int thread_start(size_t stack_bytes, void *(*function)(void *), void *userdata, pthread_t *ret);
