/* libcurl has no call that looks a host up in a netrc file, and when it finds no entry it sends the
 * request all the same. So it makes one request into a socket pair, where we can see the result. */
#include "client/fleet/netrc.h"

#include <curl/curl.h>
#include <sys/socket.h>

#include "client/library.h"
#include "common/base/io.h"

#define CALL(...) LIBRARY_CALL(library, __VA_ARGS__)
#define SET(curl, option, value) CALL(curl_easy_setopt, curl, CURLOPT_##option, value)

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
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

static curl_socket_t hand_over_socket(void *fd, curlsocktype purpose, struct curl_sockaddr *address)
{
    return TAKE_FD(*(int *)fd);
}

static int skip_connecting(void *userdata, curl_socket_t fd, curlsocktype purpose)
{
    return CURL_SOCKOPT_ALREADY_CONNECTED;
}

/* Has libcurl write a request for HOST to FD, which it closes. */
static CURLcode write_request(void *library, const char *netrc, const char *host, int fd)
{
    _cleanup_close_ int unused_fd = fd;
    _cleanup_free_ char *url = must_asprintf("http://%s/", host);
    CURL *curl = CALL(curl_easy_init);

    if (!curl)
        out_of_memory();
    SET(curl, URL, url);
    SET(curl, NETRC, (long)CURL_NETRC_OPTIONAL);
    SET(curl, NETRC_FILE, netrc);
    SET(curl, TIMEOUT, REQUEST_SECONDS);

    /* The path is never opened. It keeps libcurl from resolving the host. */
    SET(curl, UNIX_SOCKET_PATH, "/dev/null");
    SET(curl, PROXY, "");
    SET(curl, OPENSOCKETFUNCTION, hand_over_socket);
    SET(curl, OPENSOCKETDATA, &unused_fd);
    SET(curl, SOCKOPTFUNCTION, skip_connecting);

    CURLcode code = CALL(curl_easy_perform, curl);
    CALL(curl_easy_cleanup, curl);
    return code;
}

/* Gives the request that libcurl would send, which is empty if it rejects the file. */
static int capture_request(void *library, int netrc_fd, const char *host, char **ret, Error *error)
{
    _cleanup_free_ char *netrc = must_asprintf("/proc/self/fd/%d", netrc_fd);
    int ends[2];

    if (access(netrc, R_OK) < 0)
        return error_set_errno(error, "--credentials needs /proc: %m; set $PROFD_FLEET_USER and "
                                      "$PROFD_FLEET_PASSWORD instead");
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set_errno(error, "cannot make a socket: %m");

    _cleanup_close_ int ours = ends[0];
    shutdown(ours, SHUT_WR);

    CURLcode code = write_request(library, netrc, host, ends[1]);
    if (code != CURLE_GOT_NOTHING && code != CURLE_READ_ERROR)
        return error_set(error, -EIO, "libcurl cannot use the credentials: %s",
                         CALL(curl_easy_strerror, code));

    int r = read_all(ours, ret, NULL);
    return r < 0 ? error_set(error, r, "cannot read from libcurl: %m") : 0;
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
