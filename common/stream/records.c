/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/stream/records.h"

#include <assert.h>

#include "common/base/bounds.h"
#include "common/base/cursor.h"

static_assert(sizeof(StreamRecord) == offsetof(StreamRecord, progress) + sizeof(StreamProgress),
              "uninitialized bytes must not leave the sampler");

size_t stream_record_begin(Buffer *out, const StreamRecord *record)
{
    size_t position = out->n;

    buffer_append(out, record, sizeof *record);
    return position;
}

void stream_record_end(Buffer *out, size_t position)
{
    size_t end = (out->n + 7) & ~(size_t)7;
    uint32_t size = (uint32_t)(end - position);

    VECTOR_EXTEND(out, end);
    memcpy(out->items + position + offsetof(StreamRecord, size), &size, sizeof size);
}

void stream_record_append(Buffer *out, const StreamRecord *record)
{
    stream_record_end(out, stream_record_begin(out, record));
}

void stream_record_append_text(Buffer *out, const StreamRecord *record, const char *text)
{
    size_t position = stream_record_begin(out, record);

    buffer_append_string(out, text);
    stream_record_end(out, position);
}

int stream_record_parse(const void *data, size_t size, StreamView *ret)
{
    StreamView view = {};
    const StreamSample *sample = &view.record.sample;

    if (size < sizeof view.record)
        return 0;
    memcpy(&view.record, data, sizeof view.record);
    if (view.record.size % 8 != 0 || view.record.size > STREAM_RECORD_SIZE_MAX)
        return -EBADMSG;
    if (size < view.record.size)
        return 0;

    Cursor payload = cursor_make(data, view.record.size);
    cursor_take(&payload, sizeof view.record);

    switch (view.record.type) {
    case STREAM_SAMPLE:
        view.kernel_frames = cursor_take_array(&payload, sample->n_kernel_frames, 8);
        view.user_chain = cursor_take_array(&payload, sample->n_user_chain, 8);
        view.registers = cursor_take_array(&payload, sample->n_registers, 8);
        view.runtime = cursor_take(&payload, sample->runtime_size);
        view.stack = sample->stack_position ? NULL : cursor_take(&payload, sample->stack_size);
        break;
    case STREAM_BRANCH_STACK:
        view.branches =
            cursor_take_array(&payload, view.record.branch_stack.n_branches, sizeof(StreamBranch));
        if (view.record.branch_stack.n_branches > LIMIT_BRANCHES)
            return -EBADMSG;
        break;
    case STREAM_MMAP:
        view.path = cursor_string(&payload);
        if (view.record.mmap.identity.build_id_size > sizeof view.record.mmap.identity.build_id)
            return -EBADMSG;
        break;
    case STREAM_KERNEL_SYMBOL:
        view.module = cursor_string(&payload);
        view.name = cursor_string(&payload);
        break;
    case STREAM_PATH:
        view.name = cursor_string(&payload);
        view.path = cursor_string(&payload);
        break;
    case STREAM_DIRECTORY:
        view.path = cursor_string(&payload);
        break;
    case STREAM_CGROUP:
    case STREAM_PROBLEM:
    case STREAM_SYSCALLS:
        view.name = cursor_string(&payload);
        break;
    case STREAM_ARGUMENTS:
        view.arguments = cursor_take(&payload, view.record.arguments_size);
        break;
    case STREAM_EXEC:
    case STREAM_RENAME:
    case STREAM_FOUND_PROCESS:
    case STREAM_FOUND_THREAD:
        view.record.name[TASK_NAME_SIZE - 1] = '\0';
        break;
    default:
        break;
    }
    if (payload.failed)
        return -EBADMSG;

    *ret = view;
    return (int)view.record.size;
}
