/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/top/screen.h"

#include <curses.h>
#include <inttypes.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/signalfd.h>

#include "client/ui/top/page.h"
#include "client/util/format.h"
#include "client/util/terminal.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/text.h"

#define HEADER_LINES 4
#define DETAIL_WIDTH 18
#define KEY_ESCAPE 27
#define ESCAPE_DELAY_MSEC 50

static const struct {
    HistogramKey key;
    const char *detail, *name;
} groupings[] = {
    { HISTOGRAM_FUNCTION, "Object", "Function" },
    { HISTOGRAM_PROCESS, "PID", "Process" },
    { HISTOGRAM_THREAD, "TID", "Thread" },
    { HISTOGRAM_OBJECT, "", "Object" },
};

static const char *const order_names[N_ORDERS] = { "self", "total", "name" };

typedef struct Screen {
    RollingRecording *rolling;
    Page page;
    size_t grouping;
    PageOrder order;
    Texts trail; /* the functions that were entered, the last of them shown */
    size_t cursor, top;
    char *selected; /* the name under the cursor, once it has been moved */
    bool is_paused, quits;
} Screen;

/* Messages would tear the screen. */
static char last_message[256];

static void keep_message(int priority, const char *message)
{
    snprintf(last_message, sizeof last_message, "%s", message);
}

_printf_(3, 4) static void draw_line(int y, attr_t attributes, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *raw = must_vasprintf(format, arguments);
    va_end(arguments);

    _cleanup_free_ char *text = text_escape(raw), *line = text_cut(text, COLS);
    mvaddstr(y, 0, line);
    mvchgat(y, 0, -1, attributes, 0, NULL);
}

static const char *entered_function(const Screen *screen)
{
    return screen->trail.n > 0 ? screen->trail.items[screen->trail.n - 1] : NULL;
}

static double percent(const Screen *screen, uint64_t weight)
{
    return 100 * cost_share(weight, screen->page.all);
}

static void draw_header(const Screen *screen)
{
    const RollingRecording *rolling = screen->rolling;
    const Page *page = &screen->page;
    _cleanup_free_ char *target = format_target(&rolling->info);
    _cleanup_free_ char *busy =
        event_traits(page->kind)->unit == UNIT_NANOSECONDS &&
                !event_traits(page->kind)->is_traced && rolling->covered_usec > 0
            ? must_asprintf(", %.2f CPUs busy", (double)(page->all.weight - page->all.waiting) /
                                                    1e3 / (double)rolling->covered_usec)
            : NULL;

    draw_line(0, A_BOLD, "profctl top%s: %s",
              rolling->has_ended  ? " (ended)"
              : screen->is_paused ? " (paused)"
                                  : "",
              target);
    draw_line(1, A_NORMAL, "%" PRIu64 " samples of %s in the last %s%s, %" PRIu64 " lost",
              page->all.samples, page->event ?: rolling->info.event,
              format_duration(rolling->covered_usec).text, busy ?: "", page->lost);

    if (entered_function(screen))
        draw_line(2, A_BOLD, "%.2f%% total, %.2f%% self: %s",
                  percent(screen, page->focus.total.weight),
                  percent(screen, page->focus.self.weight), page->focus_title ?: "");
    else
        draw_line(2, A_NORMAL, "%s", last_message);
    draw_line(3, A_REVERSE, "%7s %8s %s %-*s %s", entered_function(screen) ? "" : "Self", "Total",
              event_traits(page->kind)->has_thread_states ? " Blocked  Preempted " : "",
              DETAIL_WIDTH, groupings[screen->grouping].detail, groupings[screen->grouping].name);
}

static void draw_row(const Screen *screen, int y, size_t index)
{
    const PageRow *row = &screen->page.rows.items[index];
    Cost total = row->costs.total;
    char self[16], waiting[32] = "";

    snprintf(self, sizeof self, "%.2f%%", percent(screen, row->costs.self.weight));
    if (event_traits(screen->page.kind)->has_thread_states)
        snprintf(waiting, sizeof waiting, "%7.2f%% %9.2f%% ",
                 percent(screen, total.waiting - total.preempted),
                 percent(screen, total.preempted));

    _cleanup_free_ char *figures = must_asprintf("%7s %7.2f%% %s %-*.*s ", row->role ?: self,
                                                 percent(screen, row->costs.total.weight), waiting,
                                                 DETAIL_WIDTH, DETAIL_WIDTH, row->detail);
    _cleanup_free_ char *title = text_escape(row->title);
    _cleanup_free_ char *fitted = text_fit(title, MAX(COLS - (int)strlen(figures), 0));
    draw_line(y, index == screen->cursor ? A_REVERSE | A_BOLD : A_NORMAL, "%s%s", figures, fitted);
}

static size_t count_visible_rows(void)
{
    return (size_t)MAX(LINES - HEADER_LINES - 1, 1);
}

static void draw(Screen *screen)
{
    size_t n = count_visible_rows();

    screen->top = MAX(MIN(screen->top, screen->cursor), MAX(screen->cursor + 1, n) - n);
    erase();
    draw_header(screen);
    for (size_t i = 0; i < n && screen->top + i < screen->page.rows.n; i++)
        draw_row(screen, HEADER_LINES + (int)i, screen->top + i);
    if (screen->page.rows.n == 0)
        draw_line(HEADER_LINES, A_NORMAL, "No samples%s.",
                  screen->rolling->covered_usec > USEC_PER_SEC ? " in this time" : " yet");

    if (entered_function(screen))
        draw_line(LINES - 1, A_REVERSE, "Enter go to   Left back   p pause   q quit");
    else
        draw_line(LINES - 1, A_REVERSE, "%ss sort: %s   g group   p pause   q quit",
                  screen->grouping == 0 ? "Enter callers   " : "", order_names[screen->order]);
    refresh();
}

/* The cursor stays with its row while the others move. */
static int read_page(Screen *screen, Error *error)
{
    Page *page = &screen->page;

    page_done(page);
    if (screen->rolling->selection.recordings.n == 0)
        return 0;

    int r = page_read(&screen->rolling->selection, groupings[screen->grouping].key, screen->order,
                      entered_function(screen), page, error);
    screen->cursor = MIN(screen->cursor, MAX(page->rows.n, 1) - 1);
    for (size_t i = 0; screen->selected && i < page->rows.n; i++)
        if (!streq(page->rows.items[screen->cursor].name, screen->selected) &&
            streq(page->rows.items[i].name, screen->selected))
            screen->cursor = i;
    return r;
}

/* Takes over SELECTED. */
static int turn_page(Screen *screen, char *selected, Error *error)
{
    free(screen->selected);
    screen->selected = selected;
    screen->cursor = screen->top = 0;
    return read_page(screen, error);
}

static void move_cursor(Screen *screen, int64_t rows)
{
    if (screen->page.rows.n == 0)
        return;

    screen->cursor =
        (size_t)MIN(MAX((int64_t)screen->cursor + rows, 0), (int64_t)screen->page.rows.n - 1);
    free(screen->selected);
    screen->selected = must_strdup(screen->page.rows.items[screen->cursor].name);
}

static int64_t rows_of_key(int key)
{
    int64_t page = (int64_t)count_visible_rows();

    return key == KEY_UP || key == 'k'     ? -1
           : key == KEY_DOWN || key == 'j' ? 1
           : key == KEY_PPAGE              ? -page
           : key == KEY_NPAGE              ? page
           : key == KEY_HOME               ? INT32_MIN
           : key == KEY_END                ? INT32_MAX
                                           : 0;
}

static int take_key(Screen *screen, int key, Error *error)
{
    const PageRow *row = screen->page.rows.n > 0 ? &screen->page.rows.items[screen->cursor] : NULL;
    bool enters = key == '\n' || key == KEY_ENTER || key == KEY_RIGHT;
    bool leaves = key == KEY_LEFT || key == KEY_BACKSPACE || key == KEY_ESCAPE;

    screen->quits |= key == 'q' || key == 'Q';
    screen->is_paused ^= key == 'p' || key == ' ';
    if (rows_of_key(key))
        move_cursor(screen, rows_of_key(key));
    if (leaves && screen->trail.n > 0)
        return turn_page(screen, screen->trail.items[--screen->trail.n], error);

    if (enters && row && row->is_function)
        VECTOR_PUSH(&screen->trail, must_strdup(row->name));
    else if (key == 's' && screen->trail.n == 0)
        screen->order = (screen->order + 1) % N_ORDERS;
    else if (key == 'g' && screen->trail.n == 0)
        screen->grouping = (screen->grouping + 1) % ELEMENTSOF(groupings);
    else
        return 0;
    return turn_page(screen, NULL, error);
}

static int loop(Screen *screen, int signal_fd, uint64_t interval, uint64_t end, Error *error)
{
    uint64_t next = monotonic_nsec() + MIN(interval, NSEC_PER_SEC);
    int r = 0;

    for (uint64_t now; r == 0 && !screen->quits && (now = monotonic_nsec()) < end;) {
        struct pollfd watches[] = { { STDIN_FILENO, POLLIN, 0 }, { signal_fd, POLLIN, 0 } };

        if (now >= next) {
            if (!screen->is_paused && !screen->rolling->has_ended)
                r = rolling_recording_refresh(screen->rolling, error) ?: read_page(screen, error);
            now = monotonic_nsec();
            next = now + interval;
        }
        draw(screen);

        poll(watches, ELEMENTSOF(watches),
             (int)MIN((MAX(MIN(next, end), now) - now) / NSEC_PER_MSEC + 1, INT32_MAX));
        screen->quits = watches[1].revents || (watches[0].revents & (POLLHUP | POLLERR));
        for (int key; r == 0 && !screen->quits && (key = getch()) != ERR;)
            r = take_key(screen, key, error);
    }
    return r;
}

int screen_run(RollingRecording *rolling, uint64_t interval_usec, uint64_t duration_usec,
               Error *error)
{
    Screen screen = { .rolling = rolling };
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    _cleanup_close_ int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);

    setlocale(LC_CTYPE, "");
    SCREEN *terminal = newterm(NULL, stdout, stdin);
    if (!terminal)
        return error_set(error, -ENOTTY, "the terminal type '%s' is unknown; set TERM",
                         getenv("TERM") ?: "");

    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MSEC);

    log_set_sink(keep_message);
    int r =
        loop(&screen, signal_fd, interval_usec * NSEC_PER_USEC,
             duration_usec ? monotonic_nsec() + duration_usec * NSEC_PER_USEC : UINT64_MAX, error);
    log_set_sink(log_to_terminal);
    endwin();
    delscreen(terminal);

    page_done(&screen.page);
    texts_free(&screen.trail);
    free(screen.selected);
    return r;
}
