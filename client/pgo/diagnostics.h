/* Tells the user what a compiler's profile rests on, or why there can be none. */
#pragma once

#include "client/pgo/training.h"

/* -ESTALE if another build of it ran, and otherwise -ENOMSG. */
int training_explain_no_samples(const Training *training, const Program *program, Error *error);

/* Appends the busiest binaries to the message. Returns CODE. */
int training_list_sampled(Training *training, int code, Error *error);

/* On stderr, with a warning if it rests on little. */
void training_summarize(const Training *training);
