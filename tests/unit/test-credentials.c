/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/base/alloc.h"
#include "common/base/credentials.h"
#include "tests/unit/unit.h"

/* In these tests, a command line has '|' between its words. */
static char *masked(const char *line)
{
    _cleanup_free_ char *words = must_strdup(line);
    Buffer out = {};

    for (char *bar = words; (bar = strchr(bar, '|'));)
        *bar++ = '\0';
    mask_command_line(words, strlen(line) + 1, &out);

    for (size_t i = 0; i + 1 < out.n; i++)
        out.items[i] = out.items[i] ?: '|';
    return (char *)out.items;
}

static void assert_masks(const char *line, const char *expected)
{
    _cleanup_free_ char *once = masked(line), *twice = masked(once);

    assert_string_equal(once, expected);
    assert_string_equal(twice, expected);
}

static void credentials_are_masked_and_the_rest_is_kept(void **state)
{
    /* clang-format off */
    static const char *const cases[][2] = {
        { "up|--token=abc|file", "up|--token=***|file" },
        { "up|--password=two words|file", "up|--password=***|file" },
        { "up|--api-key|abc|file", "up|--api-key|***|file" },
        { "keytool|-storepass|abc|-list", "keytool|-storepass|***|-list" },
        { "env|GITHUB_TOKEN=abc|PGPASSWORD=x|DB_PASS=y|MYSQL_PWD=z|make", "env|GITHUB_TOKEN=***|PGPASSWORD=***|DB_PASS=***|MYSQL_PWD=***|make" },
        { "env|AWS_SECRET_ACCESS_KEY=/abc|STRIPE_KEY=abcdefgh", "env|AWS_SECRET_ACCESS_KEY=***|STRIPE_KEY=***" },
        { "java|-Dsonar.authToken=abc|-jar", "java|-Dsonar.authToken=***|-jar" },
        { "cc|-DAPI_SECRET=\"abc\"|a.c", "cc|-DAPI_SECRET=***|a.c" },
        { "docker|--build-arg=NPM_TOKEN=abc|.", "docker|--build-arg=NPM_TOKEN=***|." },
        { "npm|--//example.org/:_authToken=abc", "npm|--//example.org/:_authToken=***" },
        { "git|https://me:abc@example.org/a@b", "git|https://me:***@example.org/a@b" },
        { "psql|--url=postgres://me:a@b@db:5432/x", "psql|--url=postgres://me:***@db:5432/x" },
        { "cli|redis://:a/bc@db", "cli|redis://:***@db" },
        { "git|https://0123456789abcdef0123@example.org", "git|https://***@example.org" },
        { "curl|http://h/?a=1&access_token=abc&b=2", "curl|http://h/?a=1&access_token=***&b=2" },
        { "curl|-u|me:abc|--user=me:abc|x", "curl|-u|me:***|--user=me:***|x" },
        { "curl|-H|Authorization: Bearer abc|x", "curl|-H|Authorization: ***|x" },
        { "curl|-H|X-Api-Key:abc", "curl|-H|X-Api-Key:***" },
        { "git|-c|http.extraHeader=Authorization: Basic abc=|pull", "git|-c|http.extraHeader=Authorization: ***|pull" },
        { "curl|-d|{\"a\": 1, \"password\": \"b c\", \"d\": 2}", "curl|-d|{\"a\": 1, \"password\": *** \"d\": 2}" },
        { "openssl|-in|pass:abc", "openssl|-in|pass:***" },
        { "sh|-c|TOKEN=abc make && up --secret 'a b' x", "sh|-c|TOKEN=*** make && up --secret *** x" },
        { "sh|-c|curl -H \"Authorization: Bearer abc\" -u me:abc x", "sh|-c|curl -H \"Authorization: ***\" -u me:*** x" },
        { "sh|-c|A_TOKEN=a\\ b;B_TOKEN=\"c\\\" d\"e f", "sh|-c|A_TOKEN=***;B_TOKEN=*** f" },
        { "worker --token=abc --queue=high", "worker --token=*** --queue=high" },
        { "up|--token|-0123456789abcdef01234|--secret-string|abc", "up|--token|***|--secret-string|***" },
        { "env|SECRETKEY=a|DBPASS=b|APP_KEY=/a+bcdefgh=", "env|SECRETKEY=***|DBPASS=***|APP_KEY=***" },
        { "/usr/bin/curl|-fsSLu|me:abc|-ume:abc|-x|me:abc@proxy", "/usr/bin/curl|-fsSLu|me:***|-ume:***|-x|me:***" },
        { "curl|-u|0123456789abcdef0123:|-u|12345:abc", "curl|-u|***|-u|12345:***" },
        { "git|https://me@example.org:abc@host/a", "git|https://me@example.org:***@host/a" },
        { "sh|-c|x '--password' 'a b' \"--token\" \"c\" d", "sh|-c|x '--password' *** \"--token\" *** d" },
        { "sh|-c|curl -u \\\n me:abc --password \\\n\tabc x", "sh|-c|curl -u \\\n me:*** --password \\\n\t*** x" },
        { "x|{\"password\" : \"a\"}|password = 'a'|/password:a", "x|{\"password\" : ***|password = ***|/password:***" },
        { "sh|-c|# don't\nTOKEN='a b' c", "sh|-c|# don't\nTOKEN=***' c" },
        { "aws|configure|set|aws_secret_access_key|abc", "aws|configure|set|aws_secret_access_key|***" },
        { "docker|login|-u|me|-p|abc|example.org", "docker|login|-u|me|-p|***|example.org" },
        { "sshpass|-p|abc|ssh|-p|2222|host", "sshpass|-p|***|ssh|-p|2222|host" },
        { "mysql|-uroot|-pabc|db", "mysql|-uroot|-p***|db" },
        { "sshpass|-pabc|scp|-pr|a|b", "sshpass|-p***|scp|-pr|a|b" },
        { "curl|-H|Content-Type: a; charset=utf-8|-u|me:abc", "curl|-H|Content-Type: a; charset=utf-8|-u|me:***" },
        { "curl|https://example.org/login|-u|me:abc", "curl|https://example.org/login|-u|me:***" },
        { "mysql|-e|select 1;|-uroot|-pabc", "mysql|-e|select 1;|-uroot|-p***" },
        { "sh|-c|set -e\ncurl $(a; b) -u me:abc", "sh|-c|set -e\ncurl $(a; b) -u me:***" },
        { "x|-ldap-password|a|-forge-token|b|--use-token|c", "x|-ldap-password|***|-forge-token|***|--use-token|***" },
        { "curl|https://example.org/api/token=abc", "curl|https://example.org/api/token=***" },
        { "curl|-uapi-key:abc|-ubot.token@example.org:abc|-sume:abc", "curl|-uapi-key:***|-ubot.token@example.org:***|-sume:***" },
        { "sh|-c|curl -u'me:abc' -ume':abc' x", "sh|-c|curl -u'me:***' -ume':***' x" },
        { "docker|login|-pabc|-p=abc", "docker|login|-p***|-p***" },
        { "aws|configure|set|--profile|ci|aws_secret_access_key|abc", "aws|configure|set|--profile|ci|aws_secret_access_key|***" },
        { "sh|-c|docker login '-p' 'a b' x", "sh|-c|docker login '-p' *** x" },
        { "login|ghp_0123456789abcdefABCDEF", "login|***" },
    };
    /* clang-format on */

    ARRAY_FOREACH(one, cases)
        assert_masks((*one)[0], (*one)[1]);
}

static void ordinary_command_lines_are_unchanged(void **state)
{
    static const char *const lines[] = {
        "gcc|-c|token.c|-o|token.o|-DMAX_TOKENS=500|-DUSE_TOKEN=1|-Wl,-z,now|-u|main",
        "clang|-Rpass=inline|-fpass-plugin=x.so|--tokenizer=fast",
        "cmake|-DWITH_AUTH=ON|-DENABLE_PASSWORD=off|..",
        "up|--token-file=/run/token|--password-stdin|example.org|--no-password|db",
        "env|PWD=/home/me|OLDPWD=/tmp|CACHE_KEY=0123456789|make",
        "sort|--key=2|-u|names",
        "server|--key|/etc/ssl/server.key|--token|--verbose",
        "git|ssh://git@example.org:22/a|http://example.org:8080/a@b|http://[::1]:80/a@b",
        "docker|-u|1000:1000|image:tag",
        "gcc|-DHAVE_TOKEN|-c|x.c|-lsecret-1|-o|prog|-DUSE_KEY|src/main.c|-DMAX_TOKEN_LEN=256",
        "gcc|-ffile-prefix-map=/build/libsecret-0.20=.|-run-pass=greedy",
        "./configure|--disable-auth|CFLAGS=-O2|--with-password|CC=gcc",
        "sh|-c|./configure --disable-libsecret 2>&1\nmvn -DskipSig clean",
        "sh|-c|set -e\ngcc -I/usr/include/mysql -pthread token.c x",
        "rustc|--extern|jsonwebtoken=/target/libjsonwebtoken.rlib",
        "rsync|-u|host:/path|git@example.org:a/b|user-auth:2024.1.1",
        "sh|-c|set -e; curl -x proxy:3128 x; mkdir -p out",
        "gdb|token.c:12|Token::parse|src/secret.c:1234",
        "sh|-c|echo \"it's\" -u|||",
        "",
    };

    ARRAY_FOREACH(line, lines)
        assert_masks(*line, *line);
}

static void labels_are_masked_by_name_and_by_value(void **state)
{
    static const char *const cases[][3] = {
        { "token", "abc", "***" },
        { "repo", "https://ci:abc@example.org/a", "https://ci:***@example.org/a" },
        { "key", "0123456789", "0123456789" },
        { "pass", "stage1", "stage1" },
    };

    ARRAY_FOREACH(one, cases) {
        _cleanup_free_ char *value = mask_label((*one)[0], (*one)[1]);

        assert_string_equal(value, (*one)[2]);
    }
}

static void a_secret_is_masked_whatever_surrounds_it(void **state)
{
    /* clang-format off */
    static const char *const around[] = {
        "a", "-x", "b=c", "--token", "KEY=", "u://h", "-c", ":", "a; b", "it's", "u://h/login",
        "u://h/mysql", "u://h/ssh", "curl", "sshpass", "set", "-DA",
    };
    /* A program, and what follows it at some distance. */
    static const char *const forms[][2] = {
        { "a", "--token=hunter2" }, { "a", "A_SECRET=hunter2" }, { "a", "s://u:hunter2@h" },
        { "a", "--password|hunter2" }, { "a", "-password|hunter2" }, { "a", "-password=hunter2" },
        { "a", "-upload-token|hunter2" }, { "a", "-ldap-password|hunter2" },
        { "a", "s://h/token=hunter2" }, { "curl", "-u|me:hunter2" }, { "curl", "-ume:hunter2" },
        { "curl", "-uci-auth:hunter2" }, { "login", "-phunter2" }, { "mysql", "-phunter2" },
        { "login", "-p|hunter2" },
    };
    /* clang-format on */
    uint64_t seed = 1;

    for (int round = 0; round < 20000; round++) {
        const char *const *form = forms[random_below(&seed, ELEMENTSOF(forms))];
        const char *others[4];

        ARRAY_FOREACH(other, others)
            *other = around[random_below(&seed, ELEMENTSOF(around))];

        _cleanup_free_ char *line = must_asprintf("%s|--|%s|%s|%s|%s|%s", others[0], form[0],
                                                  others[1], others[2], form[1], others[3]);
        _cleanup_free_ char *result = masked(line);

        if (strstr(result, "hunter2"))
            fail_msg("%s became %s", line, result);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(credentials_are_masked_and_the_rest_is_kept),
        cmocka_unit_test(ordinary_command_lines_are_unchanged),
        cmocka_unit_test(labels_are_masked_by_name_and_by_value),
        cmocka_unit_test(a_secret_is_masked_whatever_surrounds_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
