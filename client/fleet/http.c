/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/fleet/http.h"

#include <curl/curl.h>

#include "client/fleet/netrc.h"
#include "client/util/library.h"
#include "common/base/log.h"
#include "common/base/parse.h"

#define LIBRARY_NAME "libcurl.so.4"
#define CONNECT_SECONDS 10L
#define KEEPALIVE_SECONDS 30L

#define CALL(...) LIBRARY_CALL(library, __VA_ARGS__)
#define SET(http, option, value) CALL(curl_easy_setopt, (http)->curl, CURLOPT_##option, value)
static void *library;

struct Http {
    CURL *curl;
    CURLU *url;
    char *authorization; /* the header from a netrc file, or NULL */
    char detail[CURL_ERROR_SIZE];

    /* Of the current request. */
    const HttpRequest *request;
    int failure;
};

void http_close(Http *http)
{
    CALL(curl_easy_cleanup, http->curl);
    CALL(curl_url_cleanup, http->url);
    free(http->authorization);
    free(http);
}
DEFINE_CLEANUP(Http *, http_close)

/* NULL if the URL lacks it. */
static char *part_of(const Http *http, CURLUPart part)
{
    char *text = NULL;

    CALL(curl_url_get, http->url, part, &text, 0);
    char *copy = text ? must_strdup(text) : NULL;
    CALL(curl_free, text);
    return copy;
}

static bool is_loopback(const char *host)
{
    return streq(host, "localhost") || streq(host, "[::1]") ||
           (startswith(host, "127.") && !host[strspn(host, "0123456789.")]);
}

/* No message quotes the URL, in case it does hold a password. */
static int take_url(Http *http, const char *url, bool has_password, Error *error)
{
    /* If a password has a / or a #, libcurl takes its start for a host and a port. */
    if (strchr(url, '@'))
        return error_set(error, -EINVAL,
                         "--fleet: other users can see a command line; give credentials with "
                         "--credentials, or $PROFD_FLEET_USER and $PROFD_FLEET_PASSWORD");
    if (CALL(curl_url_set, http->url, CURLUPART_URL, url, 0) != CURLUE_OK)
        return error_set(error, -EINVAL, "--fleet takes a URL, such as https://fleet.example:8443");

    _cleanup_free_ char *scheme = part_of(http, CURLUPART_SCHEME);
    _cleanup_free_ char *host = part_of(http, CURLUPART_HOST);

    if (!scheme || !host || !(streq(scheme, "https") || streq(scheme, "http")))
        return error_set(error, -EINVAL, "--fleet: the URL must start with https:// or http://");
    if (has_password && streq(scheme, "http") && !is_loopback(host))
        log_warning("the password goes to %s unencrypted; use https://", host);
    return 0;
}

static int take_credentials(Http *http, const char *path, Error *error)
{
    const char *user = getenv_nonempty("PROFD_FLEET_USER"),
               *password = getenv_nonempty("PROFD_FLEET_PASSWORD");

    if (path) {
        _cleanup_free_ char *host = part_of(http, CURLUPART_HOST);

        return netrc_make_header(library, path, host, &http->authorization, error);
    }
    if (user || password) {
        SET(http, USERNAME, user ?: "default");
        SET(http, PASSWORD, password ?: "");
    }
    return 0;
}

static int is_interrupted(void *userdata, curl_off_t to_receive, curl_off_t received,
                          curl_off_t to_send, curl_off_t sent)
{
    const Http *http = userdata;

    return http->request->interrupted && *http->request->interrupted;
}

static size_t receive(char *data, size_t one, size_t size, void *userdata)
{
    Http *http = userdata;
    long status = 0;

    CALL(curl_easy_getinfo, http->curl, CURLINFO_RESPONSE_CODE, &status);
    http->failure = http->request->receive(status, data, size, http->request->userdata);
    return http->failure < 0 ? 0 : size;
}

int http_open(const char *url, const char *credentials, Http **ret, char **ret_query, Error *error)
{
    library = library ?: dlopen(LIBRARY_NAME, RTLD_NOW);
    if (!library)
        return error_set(error, -ENOENT, "--fleet needs libcurl: %s", dlerror());

    _cleanup_(http_closep) Http *http = NEW(Http);
    http->curl = CALL(curl_easy_init);
    http->url = CALL(curl_url);
    if (!http->curl || !http->url)
        out_of_memory();

    int r = take_url(http, url, credentials || getenv_nonempty("PROFD_FLEET_PASSWORD"), error)
                ?: take_credentials(http, credentials, error);
    if (r < 0)
        return r;

    if (getenv_nonempty("PROFD_FLEET_CA"))
        SET(http, CAINFO, getenv_nonempty("PROFD_FLEET_CA"));
    SET(http, CURLU, http->url);
    SET(http, USERAGENT, "profctl/" PACKAGE_VERSION);
    SET(http, ACCEPT_ENCODING, "gzip");
    SET(http, CONNECTTIMEOUT, CONNECT_SECONDS);
    SET(http, LOW_SPEED_LIMIT, 1L);
    SET(http, ERRORBUFFER, http->detail);
    SET(http, WRITEFUNCTION, receive);
    SET(http, WRITEDATA, http);
    SET(http, XFERINFOFUNCTION, is_interrupted);
    SET(http, XFERINFODATA, http);
    SET(http, NOPROGRESS, 0L);

    /* While a long query is silent, probes keep firewalls open and find a host that has died. */
    SET(http, TCP_KEEPALIVE, 1L);
    SET(http, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    SET(http, TCP_KEEPINTVL, KEEPALIVE_SECONDS);

    /* On a kept connection that has died, libcurl would send a request again by itself. If the
     * server had taken it the first time, its rows would be there twice. */
    SET(http, FORBID_REUSE, 1L);

    *ret_query = part_of(http, CURLUPART_QUERY);
    *ret = TAKE_PTR(http);
    return 0;
}

/* Returns the form, if it is one. */
static curl_mime *set_body(Http *http, const HttpRequest *request)
{
    if (!request->file_name) {
        SET(http, POSTFIELDSIZE_LARGE, (curl_off_t)request->size);
        SET(http, POSTFIELDS, request->body);
        return NULL;
    }

    curl_mime *form = CALL(curl_mime_init, http->curl);
    curl_mimepart *part = CALL(curl_mime_addpart, form);

    if (CALL(curl_mime_name, part, request->file_name) ||
        CALL(curl_mime_filename, part, request->file_name) ||
        CALL(curl_mime_data, part, request->body, request->size))
        out_of_memory();
    SET(http, MIMEPOST, form);
    return form;
}

static int explain(const Http *http, CURLcode code, Error *error)
{
    _cleanup_free_ char *host = part_of(http, CURLUPART_HOST);
    const char *detail = *http->detail ? http->detail : CALL(curl_easy_strerror, code);

    if (code == CURLE_ABORTED_BY_CALLBACK)
        return error_set(error, -EINTR, "interrupted");

    /* libcurl quotes a proxy's URL that it rejects, with any password in it. */
    if (startswith(detail, "Unsupported proxy"))
        return error_set(error, -EPROTONOSUPPORT,
                         "libcurl cannot use the proxy in $https_proxy, $http_proxy or $all_proxy");
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return error_set(error, -EKEYREJECTED,
                         "cannot verify %s: %s; $PROFD_FLEET_CA can name a file of certificates",
                         host, detail);
    return error_set(error, -EAGAIN, "no answer from the fleet at %s: %s", host, detail);
}

int http_post(Http *http, HttpRequest *request, Error *error)
{
    struct curl_slist *headers = CALL(curl_slist_append, NULL, "Expect:");
    curl_mime *form = set_body(http, request);
    long status = 0, bytes_sent = 0;

    if (http->authorization)
        headers = CALL(curl_slist_append, headers, http->authorization);
    if (request->is_gzipped)
        headers = CALL(curl_slist_append, headers, "Content-Encoding: gzip");
    if (!form)
        headers = CALL(curl_slist_append, headers, "Content-Type: application/octet-stream");

    CALL(curl_url_set, http->url, CURLUPART_QUERY, NULL, 0);
    for (const char *const *parameter = request->parameters; *parameter; parameter++)
        if (CALL(curl_url_set, http->url, CURLUPART_QUERY, *parameter,
                 CURLU_APPENDQUERY | CURLU_URLENCODE) != CURLUE_OK)
            out_of_memory();

    http->request = request;
    http->failure = 0;
    SET(http, HTTPHEADER, headers);
    SET(http, LOW_SPEED_TIME, request->silence_seconds);

    CURLcode code = CALL(curl_easy_perform, http->curl);
    CALL(curl_easy_getinfo, http->curl, CURLINFO_RESPONSE_CODE, &status);
    CALL(curl_easy_getinfo, http->curl, CURLINFO_REQUEST_SIZE, &bytes_sent);
    request->was_sent = bytes_sent > 0;

    SET(http, MIMEPOST, NULL);
    CALL(curl_mime_free, form);
    CALL(curl_slist_free_all, headers);
    if (http->failure < 0)
        return http->failure;
    return code == CURLE_OK ? (int)status : explain(http, code, error);
}
