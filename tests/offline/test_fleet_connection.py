# SPDX-License-Identifier: LGPL-2.1-or-later
"""How profctl logs in to a fleet, which settings it asks for, and how it gives a query up."""
import pathlib
import signal
import subprocess
import threading

import pytest

from mock_clickhouse import NEW_SETTINGS, HangUp, MockClickHouse, Refusal
from offline import BUILD
from recordings import Recording

OURS = "machine 127.0.0.1 login builder password s3cret\n"
OTHER = "machine other.example login stranger password s3cret-of-another\n"
OTHER_AS_DEFAULT_USER = "machine other.example login default password s3cret-of-another\n"
FALLBACK = "default login anonymous password guest\n"
NO_ENTRY = "has no line 'machine 127.0.0.1 login USER password PASSWORD'"


@pytest.fixture
def fleet():
    with MockClickHouse() as mock:
        yield mock


def recording():
    return Recording().add("prog;main", 3)


def logins(fleet):
    return {request.login for request in fleet.requests}


@pytest.mark.parametrize("text, login", [
    (OURS, "builder:s3cret"),
    (OURS.strip(), "builder:s3cret"),
    ("\ufeff" + OURS, "builder:s3cret"),
    ("\ufeff" + OURS + FALLBACK, "builder:s3cret"),
    ((OTHER + OURS).replace(" login", "\n\tlogin").replace("\n", "\r\n"), "builder:s3cret"),
    (("# The farm\n" + OTHER + OURS).replace("\n", "\r"), "builder:s3cret"),
    ("# " + OURS.replace("s3cret", "expired") + OURS.strip() + " # since May\n", "builder:s3cret"),
    ("MACHINE 127.0.0.1 LOGIN builder PASSWORD s3cret\n", "builder:s3cret"),
    ('machine "127.0.0.1" login "builder" password "#s3cret \\"é\\""\n', 'builder:#s3cret "é"'),
    ("machine 127.0.0.1 password s3cret login default\n", "default:s3cret"),
    (OURS + OTHER_AS_DEFAULT_USER, "builder:s3cret"),
    (OTHER + FALLBACK, "anonymous:guest"),
])
def test_a_netrc_file_gives_its_hosts_login_however_it_was_saved(profctl, fleet, text, login):
    (profctl.directory / "netrc").write_bytes(text.encode())
    result = profctl.run("list", fleet.option, "--credentials=netrc")
    assert logins(fleet) == {login}
    assert "s3cret" not in result.stdout + result.stderr


@pytest.mark.parametrize("content, cause", [
    (b"", NO_ENTRY),
    (OTHER.encode(), NO_ENTRY),
    (OTHER_AS_DEFAULT_USER.encode(), NO_ENTRY),
    (("# " + OURS).encode(), NO_ENTRY),
    (("# The default server\n" + OTHER).encode(), NO_ENTRY),
    (("machine 127.0.0.1\n" + OTHER).encode(), NO_ENTRY),
    (OURS.replace("login", "user").encode(), NO_ENTRY),
    (OURS.replace("s3cret", '"s3cret').encode(), "a quote that is not closed"),
    (OURS.encode("utf-16"), "save the credentials as UTF-8"),
    (None, "cannot read the credentials in netrc: No such file"),
])
def test_a_netrc_file_without_our_login_is_refused_before_any_request(profctl, fleet, content,
                                                                      cause):
    if content is not None:
        (profctl.directory / "netrc").write_bytes(content)
    message = profctl.error("list", fleet.option, "--credentials=netrc")
    assert cause in message and "s3cret" not in message
    assert fleet.requests == []


def test_an_earlier_machines_user_named_default_lends_no_password(profctl, fleet):
    """libcurl 7.88 goes on to our entry. 8.14 takes that user for a default entry, and stops."""
    result = profctl.run("list", fleet.option, "--credentials=/dev/stdin",
                         input=OTHER_AS_DEFAULT_USER + OURS, status=None)
    assert logins(fleet) == (set() if NO_ENTRY in result.stderr else {"builder:s3cret"})


def test_an_entry_without_a_password_borrows_none_from_another_machine(profctl, fleet):
    for other in OTHER, OTHER_AS_DEFAULT_USER:
        ours = "machine 127.0.0.1 login builder\n"
        for text in other + ours, ours + other:
            profctl.run("list", fleet.option, "--credentials=/dev/stdin", input=text, status=None)
    assert logins(fleet) <= {"builder:"}


def test_credentials_can_come_through_a_pipe(profctl, fleet):
    profctl("push", recording(), fleet.option, "--credentials=/dev/stdin", input=OURS)
    assert logins(fleet) == {"builder:s3cret"}


def test_a_refused_login_is_not_tried_again_and_names_the_file(profctl, fleet):
    def refuse(request):
        raise Refusal(500, "Code: 193, e.displayText() = Wrong password for user builder")

    fleet.before = refuse
    (profctl.directory / "netrc").write_text(OURS.replace("s3cret", "s3cret word"))
    message = profctl.error("push", recording(), fleet.option, "--credentials=netrc")
    assert "check netrc: a password needs double quotes" in message and "s3cret" not in message
    assert len(fleet.requests) == 1


def test_a_redirect_is_not_followed(profctl, fleet):
    def redirect(request):
        raise Refusal(307, "")

    fleet.before = redirect
    profctl.environment.update(PROFD_FLEET_USER="builder", PROFD_FLEET_PASSWORD="s3cret")
    assert "HTTP 307" in profctl.error("list", fleet.option)
    assert [request.login for request in fleet.requests] == ["builder:s3cret"]


@pytest.mark.parametrize("url", ["http://builder:s3cret@{}", "builder:s3cret@{}",
                                 "http://{}/s3cret@127.0.0.1", "http://{}?password=s3cret"])
def test_a_password_in_the_url_is_refused_and_not_shown(profctl, fleet, url):
    url = url.format(fleet.url.removeprefix("http://"))
    for command in "push", "list", "report":
        assert "s3cret" not in profctl.error(command, "--fleet", url, status=2)
    assert fleet.requests == []


@pytest.mark.parametrize("proxy", ["http://builder:s3cret@127.0.0.1:port",
                                   "gopher://builder:s3cret@127.0.0.1:1"])
def test_a_password_in_a_malformed_proxy_variable_is_not_shown(profctl, fleet, proxy):
    profctl.environment["http_proxy"] = proxy
    message = profctl.error("list", fleet.option)
    assert "$http_proxy" in message and "s3cret" not in message


def test_an_insert_is_acknowledged_only_once_it_is_stored(profctl, fleet):
    fleet.settings = NEW_SETTINGS | {"wait_for_async_insert": "0"}
    profctl("push", recording(), fleet.option)
    names = "wait_for_async_insert", "insert_distributed_sync", "readonly"
    assert {tuple(map(request.settings.get, names))
            for request in fleet.asked("INSERT")} == {("1", "1", "0")}


CUTTING_SETTINGS = [("result_overflow_mode", "break", "throw"), ("limit", "5", "0"),
                    ("skip_unavailable_shards", "1", "0"), ("use_query_cache", "1", "0"),
                    ("offset", "1", "0")]


@pytest.mark.parametrize("name, harmful, safe", CUTTING_SETTINGS)
def test_a_setting_that_cuts_answers_is_changed_or_else_named(profctl, fleet, name, harmful, safe):
    profctl("push", recording(), fleet.option)
    fleet.settings, fleet.requests = NEW_SETTINGS | {name: harmful}, []
    assert profctl.rows(fleet.option) == {"main": 3}
    assert {request.settings[name] for request in fleet.requests[1:]} == {safe}

    fleet.settings["readonly"] = "1"
    assert f"without {name}={safe}, so put that in" in profctl.error("list", fleet.option)


def test_a_read_only_account_is_asked_to_change_nothing(profctl, fleet):
    profctl("push", recording(), fleet.option)
    fleet.settings = NEW_SETTINGS | {"readonly": "1", "wait_for_async_insert": "0",
                                     "send_progress_in_http_headers": "1"}
    assert profctl.rows(fleet.option) == {"main": 3}


def test_a_server_that_can_is_told_to_end_a_query_whose_client_has_gone(profctl, fleet):
    fleet.settings = dict(NEW_SETTINGS)
    profctl("push", recording(), fleet.option)
    profctl("report", fleet.option)
    settings = fleet.asked("SELECT part")[0].settings
    assert (settings["cancel_http_readonly_queries_on_client_close"], settings["readonly"]) == (
        "1", "2")


@pytest.mark.parametrize("knows_syncing", [True, False])
def test_new_tables_sync_their_inserts_if_the_server_can(profctl, fleet, knows_syncing):
    created = []

    def create(request):
        if "fsync_after_insert" in request.sql and not knows_syncing:
            raise Refusal(500, "Code: 36, e.displayText() = Unknown setting fsync_after_insert")
        if request.sql.startswith("CREATE TABLE"):
            created.append("fsync_after_insert = 1" in request.sql)

    fleet.version, fleet.before = None, create
    assert profctl.json("push", recording(), fleet.option, "--retries=0")["pushed"] == 1
    assert created == 5 * [knows_syncing]


def killed_ids(fleet):
    return [request.sql.split("'")[1] for request in fleet.asked("KILL QUERY WHERE query_id = ")]


def fail_sums(profctl, fleet, failure):
    def fail(request):
        if request.sql.startswith("SELECT part"):
            raise failure

    profctl("push", recording(), fleet.option)
    fleet.before = fail


@pytest.mark.parametrize("failure", [HangUp(), Refusal(504, "Gateway Timeout")])
def test_a_query_whose_connection_fails_is_killed(profctl, fleet, failure):
    fail_sums(profctl, fleet, failure)
    profctl.error("report", fleet.option)
    assert killed_ids(fleet) == [fleet.asked("SELECT part")[0].id]


def test_a_query_that_the_server_ended_is_not_killed(profctl, fleet):
    fail_sums(profctl, fleet, Refusal(500, "Code: 241. Memory limit exceeded"))
    assert "Memory limit exceeded" in profctl.error("report", fleet.option)
    assert killed_ids(fleet) == []


def test_a_query_that_cannot_be_killed_is_named(profctl, fleet):
    def refuse(request):
        if request.sql.startswith("KILL"):
            raise Refusal(500, "Code: 497. Not enough privileges")
        raise HangUp

    fleet.before = refuse
    message = profctl.error("list", fleet.option)
    assert f"cannot kill the query {fleet.requests[0].id}, which may still be running" in message


@pytest.fixture
def waiting_report(profctl, fleet):
    """Starts a report, and returns its process and an event once the server holds its query. The
    answer comes when the event is set."""
    arrived, released, processes = threading.Event(), threading.Event(), []

    def hold(request):
        if request.sql.startswith("SELECT part"):
            arrived.set()
            released.wait()
            if processes[0].poll() is not None:
                raise HangUp

    def start(*wrapper):
        profctl("push", recording(), fleet.option)
        fleet.before = hold
        processes.append(subprocess.Popen(
            ["env", "--default-signal", *wrapper, BUILD / "client/profctl", "report", fleet.option],
            env=profctl.environment, stdout=subprocess.PIPE, text=True))
        assert arrived.wait(180)
        return processes[0], released

    yield start
    for process in processes:
        process.kill()
        process.wait()
        process.stdout.close()
    released.set()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_kills_the_query_and_then_profctl(fleet, waiting_report, number):
    process, _ = waiting_report()
    process.send_signal(number)
    assert process.wait() == -number
    assert killed_ids(fleet) == [fleet.asked("SELECT part")[0].id]


def test_an_ignored_signal_leaves_the_query_running(fleet, waiting_report):
    process, released = waiting_report("--ignore-signal=HUP")
    process.send_signal(signal.SIGHUP)
    released.set()
    assert "main" in process.communicate()[0]
    assert (process.returncode, killed_ids(fleet)) == (0, [])


def test_a_silent_connection_is_kept_alive(fleet, waiting_report):
    retransmission_timer, keepalive_timer = "01", "02"
    waiting_report()
    ends = [f"0100007F:{port:04X}" for port in (fleet.requests[-1].client_port,
                                                fleet.server.server_port)]
    timers = []
    while timers in ([], [retransmission_timer]):
        lines = map(str.split, pathlib.Path("/proc/net/tcp").read_text().splitlines())
        timers = [fields[5][:2] for fields in lines if fields[1:3] == ends][:1]
    assert timers == [keepalive_timer]
