/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* POST requests to one server. Certificates are always verified, and no redirect is followed. */
#pragma once

#include <signal.h>

#include "common/base/error.h"
#include "common/base/vector.h"

typedef struct Http Http;

typedef struct HttpRequest {
    const char *const *parameters; /* each "name=value" and not yet escaped, up to a NULL */
    const void *body;
    size_t size;
    bool is_gzipped;
    const char *file_name; /* if not NULL, the body is sent as a form's file of this name */
    long silence_seconds;  /* give up after this long without data; 0 waits while the host lives */

    /* The request is given up when a signal handler sets this. It may be NULL. */
    const volatile sig_atomic_t *interrupted;

    /* Called with each piece of the reply. A negative return ends the request, and becomes its
     * result. */
    int (*receive)(long status, const void *data, size_t size, void *userdata);
    void *userdata;

    bool was_sent; /* set by http_post(): the server may have got the request */
} HttpRequest;

#ifdef HAVE_CURL

/* CREDENTIALS is a netrc file, or NULL. *RET_QUERY is what followed "?" in the URL, or NULL. */
int http_open(const char *url, const char *credentials, Http **ret, char **ret_query, Error *error);
void http_close(Http *http);

/* Returns the HTTP status, -EAGAIN if no complete reply came and a retry might get one, or -EINTR
 * if the request was interrupted. */
int http_post(Http *http, HttpRequest *request, Error *error);

#else

#define http_open(url, credentials, ret, ret_query, error)                                         \
    error_set(error, -EOPNOTSUPP, "this profctl was built without libcurl")
#define http_close(http) ((void)(http))
#define http_post(http, request, error) ((void)(request), -EOPNOTSUPP)

#endif
