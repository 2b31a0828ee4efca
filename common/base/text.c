/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/base/text.h"

#include <stdio.h>
#include <unictype.h>
#include <unistr.h>

#include "common/base/alloc.h"

void text_escape_into(char *out, const char *text)
{
    const uint8_t *at = (const uint8_t *)text, *end = at + strlen(text);

    while (at < end) {
        ucs4_t c;
        int length = u8_mbtoucr(&c, at, end - at);

        if (length > 0 && !uc_is_cntrl(c) && !uc_is_property_bidi_control(c)) {
            out = mempcpy(out, at, length);
            at += length;
        } else {
            out += sprintf(out, "\\x%02x", *at++);
        }
    }
    *out = '\0';
}

char *text_escape(const char *text)
{
    char *out = must_calloc(TEXT_ESCAPED_SIZE(strlen(text)), 1);

    text_escape_into(out, text);
    return out;
}

char *text_to_utf8(const char *text)
{
    const uint8_t *at = (const uint8_t *)text, *end = at + strlen(text);
    uint8_t *result = must_calloc(3 * (end - at) + 1, 1), *out = result;

    while (at < end) {
        ucs4_t c;
        at += u8_mbtouc(&c, at, end - at);
        out += u8_uctomb(out, c, 4);
    }
    return (char *)result;
}

bool text_is_utf8(const char *text, size_t length)
{
    return !u8_check((const uint8_t *)text, length);
}
