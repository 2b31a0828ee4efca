/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* libcurl has no call that looks a host up in a netrc file, and when it finds no entry it sends the
 * request all the same. So it makes one request to a socket of our own, and we note its header. */
#include "client/fleet/netrc.h"

#include <curl/curl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "client/util/library.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "common/base/vector.h"

#define CALL(...) LIBRARY_CALL(library, __VA_ARGS__)
#define SET(curl, option, value) CALL(curl_easy_setopt, curl, CURLOPT_##option, value)

#define HEADER_START "Authorization: Basic "
#define REQUEST_SECONDS 60L

/* Returns a copy of the file as libcurl expects it: without a byte order mark, and with each line
 * ended by a newline. The file is read once, so it can be a pipe. */
static int open_clean_copy(const char *path, Error *error)
{
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    _cleanup_free_ char *bytes = NULL;
    size_t size = 0;

    int r = fd < 0 ? negative_errno() : read_all(fd, &bytes, &size);
    if (r < 0)
        return error_set(error, -EIO, "cannot read the credentials in %s: %s", path, strerror(-r));
    if (strlen(bytes) != size)
        return error_set(error, -EILSEQ,
                         "%s has NUL bytes, as UTF-16 does; save the credentials as UTF-8", path);

    _cleanup_free_ char *text = must_asprintf("%s\n", startswith(bytes, BYTE_ORDER_MARK) ?: bytes);
    char *out = text;

    for (const char *at = text; *at; at++)
        if (*at != '\r')
            *out++ = *at;
        else if (at[1] != '\n')
            *out++ = '\n';

    r = sealed_file_create("netrc", text, out - text);
    return r < 0 ? error_set(error, r, "cannot hold the credentials in %s: %m", path) : r;
}

typedef struct Capture {
    int listener;
    struct sockaddr_un address; /* abstract, and chosen by the kernel */
    Buffer request;
} Capture;

static void capture_done(Capture *capture)
{
    closep(&capture->listener);
    vector_free(&capture->request);
}

static int capture_listen(Capture *capture)
{
    struct sockaddr *address = (struct sockaddr *)&capture->address;
    socklen_t size = sizeof capture->address;

    capture->address.sun_family = AF_UNIX;
    capture->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (capture->listener < 0 || bind(capture->listener, address, sizeof(sa_family_t)) < 0 ||
        listen(capture->listener, SOMAXCONN) < 0 ||
        getsockname(capture->listener, address, &size) < 0)
        return negative_errno();
    return 0;
}

/* libcurl calls this when it has sent a header. To close the listener ends its wait for a reply. */
static int note_header(CURL *curl, curl_infotype type, char *data, size_t size, void *userdata)
{
    Capture *capture = userdata;

    if (type == CURLINFO_HEADER_OUT) {
        buffer_append(&capture->request, data, size);
        closep(&capture->listener);
    }
    return 0;
}

static CURLcode send_request(void *library, const char *netrc, const char *host, Capture *capture)
{
    _cleanup_free_ char *url = must_asprintf("http://%s/", host);
    CURL *curl = CALL(curl_easy_init);

    if (!curl)
        out_of_memory();
    SET(curl, URL, url);
    SET(curl, PROXY, "");
    SET(curl, NETRC, (long)CURL_NETRC_REQUIRED); /* else libcurl 8 hides a syntax error */
    SET(curl, NETRC_FILE, netrc);
    SET(curl, TIMEOUT, REQUEST_SECONDS);
    SET(curl, DEBUGFUNCTION, note_header);
    SET(curl, DEBUGDATA, capture);
    SET(curl, VERBOSE, 1L);

    CURLcode code = SET(curl, ABSTRACT_UNIX_SOCKET, capture->address.sun_path + 1);
    if (code == CURLE_OK)
        code = CALL(curl_easy_perform, curl);
    CALL(curl_easy_cleanup, curl);
    return code;
}

/* Gives the request that libcurl would send, which is empty if it rejects the file. */
static int capture_request(void *library, int netrc_fd, const char *host, char **ret, Error *error)
{
    _cleanup_free_ char *netrc = must_asprintf("/proc/self/fd/%d", netrc_fd);
    _cleanup_(capture_done) Capture capture = { .listener = -1 };

    if (access(netrc, R_OK) < 0)
        return error_set_errno(error, "--credentials needs /proc: %m; set $PROFD_FLEET_USER and "
                                      "$PROFD_FLEET_PASSWORD instead");

    int r = capture_listen(&capture);
    if (r < 0)
        return error_set(error, r, "cannot make a socket: %m");

    CURLcode code = send_request(library, netrc, host, &capture);
    if (capture.request.n == 0 && code != CURLE_READ_ERROR)
        return error_set(error, -EIO, "libcurl cannot use the credentials: %s",
                         CALL(curl_easy_strerror, code));

    buffer_append_string(&capture.request, "");
    *ret = (char *)TAKE_PTR(capture.request.items);
    return 0;
}

/* BASE64 encodes "LOGIN:PASSWORD". These are the digits that a leading colon can become. */
static bool lacks_login(const char *base64)
{
    return base64[0] == 'O' && base64[1] >= 'g' && base64[1] <= 'v';
}

int netrc_make_header(void *library, const char *path, const char *host, char **ret, Error *error)
{
    _cleanup_close_ int fd = open_clean_copy(path, error);
    _cleanup_free_ char *request = NULL;

    int r = fd < 0 ? fd : capture_request(library, fd, host, &request, error);
    if (r < 0)
        return r;
    if (!*request)
        return error_set(error, -EBADMSG,
                         "libcurl finds a syntax error in %s, such as a quote that is not closed",
                         path);

    /* libcurl 7 takes "login default" in another machine's entry for the start of a default entry,
     * and then offers that machine's password without a login. */
    const char *header = strstr(request, HEADER_START);
    if (!header || lacks_login(header + strlen(HEADER_START)))
        return error_set(error, -ENOKEY, "%s has no line 'machine %s login USER password PASSWORD'",
                         path, host);

    *ret = MUST(strndup(header, strcspn(header, "\r\n")));
    return 0;
}
