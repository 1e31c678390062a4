#include "daemon/core/log.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "runtime/workers.h"

#define QUEUE_BYTES (256 * SF_KIB)
#define FLUSH_NS SF_SECOND
#define FILE_WAIT_NS (250 * SF_MILLISECOND)

static bool is_quiet, is_journal, is_file, has_writer;

/* The writer reads the head of `text` without the lock, since others only append. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t filled, drained;
    pthread_t writer;
    bool is_closed;
    size_t used;
    uint64_t dropped; /* lines since it overflowed; it takes none until it has drained */
    char text[QUEUE_BYTES];
} queue;

static const char *prefix_for(const char *priority, const char *name)
{
    return is_journal ? priority : name;
}

/* Gives up on any error but a full pipe: there is nowhere to report it. */
static void write_all(const char *text, size_t length)
{
    while (length) {
        ssize_t written = write(STDERR_FILENO, text, length);
        if (written >= 0) {
            text += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return;
        }
    }
}

/* One line to a write, so that the lines of others who share the pipe fall between ours. */
static void write_lines(const char *text, size_t length)
{
    for (const char *end = text + length, *next; text < end; text = next) {
        next = (const char *)memchr(text, '\n', (size_t)(end - text)) + 1;
        write_all(text, (size_t)(next - text));
    }
}

static void queue_drop_count(void)
{
    queue.used =
        (size_t)snprintf(queue.text, sizeof queue.text,
                         "%sdropped %" PRIu64 " lines while standard error was not being read\n",
                         prefix_for(SD_WARNING, "slotfeedd: warning: "), queue.dropped);
    queue.dropped = 0;
}

static void *run_writer(void *unused)
{
    pthread_setname_np(pthread_self(), "slotfeed-log");
    pthread_mutex_lock(&queue.lock);
    for (;;) {
        while (!queue.used && !queue.is_closed)
            pthread_cond_wait(&queue.filled, &queue.lock);
        if (!queue.used)
            break;
        size_t taken = queue.used;
        pthread_mutex_unlock(&queue.lock);
        write_lines(queue.text, taken);
        pthread_mutex_lock(&queue.lock);
        queue.used -= taken;
        memmove(queue.text, queue.text + taken, queue.used);
        if (!queue.used && queue.dropped)
            queue_drop_count();
        if (!queue.used)
            pthread_cond_broadcast(&queue.drained);
    }
    pthread_mutex_unlock(&queue.lock);
    return NULL;
}

static bool start_writer(void)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&queue.drained, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_cond_init(&queue.filled, NULL);
    pthread_mutex_init(&queue.lock, NULL);
    return sf_thread_start(&queue.writer, run_writer, NULL) == 0;
}

void log_open(bool quiet)
{
    const char *journal = getenv("JOURNAL_STREAM");
    char ours[48] = "";
    struct stat file;
    if (fstat(STDERR_FILENO, &file) == 0) {
        snprintf(ours, sizeof ours, "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
        is_file = S_ISREG(file.st_mode);
    }
    is_journal = journal && strcmp(journal, ours) == 0;
    is_quiet = quiet;
    has_writer = start_writer();
}

/* The caller holds the lock. */
static void await_drained(uint64_t most_ns)
{
    uint64_t end = sf_now_ns() + most_ns;
    struct timespec deadline = {.tv_sec = (time_t)(end / SF_SECOND),
                                .tv_nsec = (long)(end % SF_SECOND)};
    while (queue.used && pthread_cond_timedwait(&queue.drained, &queue.lock, &deadline) == 0)
        continue;
}

void log_close(void)
{
    if (!has_writer)
        return;
    pthread_mutex_lock(&queue.lock);
    await_drained(FLUSH_NS);
    bool is_drained = !queue.used;
    queue.is_closed = true;
    pthread_cond_signal(&queue.filled);
    pthread_mutex_unlock(&queue.lock);
    if (is_drained) /* else it is stuck in a write, and ends with the process */
        pthread_join(queue.writer, NULL);
}

/* A file that keeps up has the line before the caller goes on, so that the line precedes the reply
 * and survives a crash. A disk that hangs costs one short wait. */
static void enqueue(const char *line, size_t length)
{
    pthread_mutex_lock(&queue.lock);
    bool keeps_up = !queue.used;
    if (queue.dropped || queue.used + length > sizeof queue.text) {
        queue.dropped++;
    } else {
        memcpy(queue.text + queue.used, line, length);
        queue.used += length;
        pthread_cond_signal(&queue.filled);
    }
    if (is_file && keeps_up)
        await_drained(FILE_WAIT_NS);
    pthread_mutex_unlock(&queue.lock);
}

SF_PRINTF(2, 0) static void log_line(const char *prefix, const char *format, va_list arguments)
{
    char raw[4096], escaped[4096], line[sizeof escaped + 32];
    vsnprintf(raw, sizeof raw, format, arguments);
    sf_escape(escaped, sizeof escaped, raw, strlen(raw));
    size_t length = (size_t)snprintf(line, sizeof line, "%s%s\n", prefix, escaped);
    if (has_writer)
        enqueue(line, length);
    else
        write_all(line, length);
}

#define DEFINE_LEVEL(name, priority, level, shown)                                                 \
    void name(const char *format, ...)                                                             \
    {                                                                                              \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        if (shown)                                                                                 \
            log_line(prefix_for(priority, "slotfeedd: " level), format, arguments);                \
        va_end(arguments);                                                                         \
    }

DEFINE_LEVEL(log_info, SD_INFO, "", !is_quiet)
DEFINE_LEVEL(log_warning, SD_WARNING, "warning: ", true)
DEFINE_LEVEL(log_error, SD_ERR, "error: ", !is_quiet)
