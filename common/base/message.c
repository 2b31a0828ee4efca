/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/base/message.h"

#include <poll.h>
#include <sys/socket.h>

#include "common/base/io.h"

typedef union OneDescriptor {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} OneDescriptor;

int message_send(int socket, const void *message, size_t size, int pass_fd)
{
    struct iovec data = { (void *)message, size };
    struct msghdr header = { .msg_iov = &data, .msg_iovlen = 1 };
    OneDescriptor extra = { .space = {} };

    if (pass_fd >= 0) {
        extra.header.cmsg_len = CMSG_LEN(sizeof pass_fd);
        extra.header.cmsg_level = SOL_SOCKET;
        extra.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&extra.header), &pass_fd, sizeof pass_fd);
        header.msg_control = &extra;
        header.msg_controllen = sizeof extra;
    }
    return sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? negative_errno() : 0;
}

int message_send_blocking(int socket, const void *message, size_t size, int pass_fd)
{
    int r;

    while ((r = message_send(socket, message, size, pass_fd)) == -EAGAIN)
        poll(&(struct pollfd){ socket, POLLOUT, 0 }, 1, -1);
    return r;
}

/* Returns the first descriptor that came with a message, or -1, and closes the others. Padding
 * leaves room for a second one. */
static int take_descriptor(const struct msghdr *header)
{
    const struct cmsghdr *control = CMSG_FIRSTHDR(header);
    int fds[sizeof(OneDescriptor) / sizeof(int)] = { -1 };

    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
        return -1;

    size_t size = control->cmsg_len - CMSG_LEN(0);
    memcpy(fds, CMSG_DATA(control), size);
    for (size_t i = 1; i < size / sizeof(int); i++)
        closep(&fds[i]);
    return fds[0];
}

int message_receive(int socket, void *message, size_t size, int *ret_fd)
{
    OneDescriptor extra = { .space = {} };
    struct iovec data = { message, size };
    struct msghdr header = { .msg_iov = &data, .msg_iovlen = 1 };

    if (ret_fd) {
        header.msg_control = &extra;
        header.msg_controllen = sizeof extra;
    }

    /* A peer that closed without reading everything leaves this error ahead of its last
     * messages. */
    ssize_t n;
    do
        n = recvmsg(socket, &header, MSG_DONTWAIT | MSG_TRUNC | MSG_CMSG_CLOEXEC);
    while (n < 0 && errno == ECONNRESET);
    if (n < 0)
        return negative_errno();

    _cleanup_close_ int fd = take_descriptor(&header);
    if (n == 0)
        return 0;
    if ((size_t)n != size)
        return -EBADMSG;

    if (ret_fd)
        *ret_fd = TAKE_FD(fd);
    return 1;
}

int message_await(int socket, void *message, size_t size, int *ret_fd)
{
    int r;

    do
        poll(&(struct pollfd){ socket, POLLIN, 0 }, 1, -1);
    while ((r = message_receive(socket, message, size, ret_fd)) == -EAGAIN);
    return r;
}
