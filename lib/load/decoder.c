#include "load/decoder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/socket.h"
#include "base/timer.h"
#include "source/python.h"

/* The packets on the socket; _decoder/channel.py is the other end. */
typedef enum {
    /* To the decoder. */
    INPUT,   /* with the descriptor of a job's input */
    JOB,     /* first, second: its word and text bytes; with its file's descriptor, if any */
    RELEASE, /* the oldest frame's buffer is free again */
    GRANT,   /* first: the memory that it may have in all */

    /* From it. */
    FRAME,  /* first, second: its bytes and rows; with the buffer's descriptor if that is new */
    DONE,   /* first: the memory that it keeps */
    FAILED, /* likewise, and the reason follows */
    ASK,    /* first: the memory that it needs in all */
    WISH,   /* likewise, but it only adds speed, and is answered at once */
} message_kind;

typedef struct {
    uint32_t kind, buffer;
    uint64_t first, second;
} message;

typedef struct {
    message head;
    char text[1024];
} packet;

/* ---- Memory ---- */

static sf_result set_charge(sf_decoder *self, uint64_t total, sf_error *error)
{
    if (total < self->charged)
        sf_pool_refund(self->pool, SF_DECODERS, self->charged - total);
    if (total > self->charged &&
        sf_pool_charge(self->pool, SF_DECODERS, total - self->charged, error) != SF_OK) {
        sf_error_within(error, "for the decoder");
        return error->result;
    }
    self->charged = total;
    return SF_OK;
}

sf_result sf_decoder_move(sf_decoder *self, sf_pool *pool, sf_error *error)
{
    uint64_t total = self->charged;
    if (pool == self->pool)
        return SF_OK;
    SF_TRY(set_charge(self, 0, error));
    self->pool = pool;
    return set_charge(self, total, error);
}

bool sf_decoder_is_affordable(sf_pool *pool, uint64_t bytes)
{
    sf_pool_usage usage = sf_pool_get_usage(pool);
    uint64_t quarter = usage.limit / 4;
    return usage.decoders + bytes <= quarter && sf_pool_room(pool) >= quarter + bytes;
}

/* ---- The process ---- */

sf_result sf_decoder_start(const char *python, const char *directory, sf_pool *pool,
                           sf_decoder **out, sf_error *error)
{
    sf_decoder *self = *out = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (sf_decoder){.python = python ? strdup(python) : NULL,
                         .directory = strdup(directory),
                         .pool = pool,
                         .socket = -1,
                         .timer = -1,
                         .ready = -1};
    if (!self->directory || (python && !self->python))
        return sf_fail_memory(error);
    SF_TRY(set_charge(self, SF_DECODER_BYTES, error));
    sf_python run = {.python = python,
                     .directory = self->directory,
                     .role = "decoder",
                     .arguments = (char *[]){"serve", NULL}};
    SF_TRY(sf_stack_python(run, &self->socket, &self->process, error));
    if ((self->timer = sf_timer_open()) < 0 || (self->ready = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        !sf_epoll_watch(self->ready, self->timer, EPOLLIN) ||
        !sf_epoll_watch(self->ready, self->socket, EPOLLIN) ||
        !sf_epoll_watch(self->ready, self->process->ready, EPOLLIN))
        return sf_fail_errno(error, "cannot watch the decoder");
    return SF_OK;
}

static void unmap(sf_decoder_buffer *buffer)
{
    if (buffer->at)
        munmap(buffer->at, buffer->bytes);
    *buffer = (sf_decoder_buffer){0};
}

void sf_decoder_close(sf_decoder *self)
{
    if (!self)
        return;
    sf_source_close(&self->process);
    sf_close(&self->socket);
    sf_close(&self->timer);
    sf_close(&self->ready);
    for (size_t i = 0; i < SF_COUNT(self->buffers); i++)
        unmap(&self->buffers[i]);
    sf_pool_refund(self->pool, SF_DECODERS, self->charged);
    free(self->python);
    free(self->directory);
    free(self);
}

/* SF_PENDING while it runs. What a library prints is dropped. */
static sf_result check_process(sf_decoder *self, sf_error *error)
{
    char printed[4096];
    size_t got;
    sf_result result = self->process->read(self->process, printed, sizeof printed, &got, error);
    if (result == SF_END)
        return sf_fail(error, SF_DATA, "the decoder exited before the file's end");
    return result == SF_OK ? SF_PENDING : result;
}

bool sf_decoder_is_alive(sf_decoder *self)
{
    sf_error ignored;
    char byte;
    return recv(self->socket, &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN &&
           check_process(self, &ignored) == SF_PENDING;
}

/* ---- Messages ---- */

/* The socket never fills, as few are unanswered. If the process has died, a read will say how. */
static sf_result tell(sf_decoder *self, message what, int passed, sf_error *error)
{
    if (self->socket < 0 || sf_send(self->socket, &what, sizeof what, passed) > 0 ||
        errno == EPIPE || errno == ECONNRESET)
        return SF_OK;
    return sf_fail_errno(error, "cannot write to the decoder");
}

sf_result sf_decoder_submit(sf_decoder *self, sf_decoder_job job, sf_error *error)
{
    self->is_busy = true;
    SF_TRY(tell(self, (message){.kind = INPUT}, job.input, error));
    return tell(self, (message){.kind = JOB, .first = job.word_bytes, .second = job.text_bytes},
                job.file, error);
}

static sf_result grant(sf_decoder *self, bool is_needed, sf_error *error)
{
    uint64_t total = sf_max(self->asked, self->charged);
    if (!is_needed && !sf_decoder_is_affordable(self->pool, total - self->charged))
        return sf_fail(error, SF_LIMIT, "there is no memory to spare for another decoder");
    SF_TRY(set_charge(self, total, error));
    self->asked = 0;
    return tell(self, (message){.kind = GRANT, .first = total}, -1, error);
}

/* Another decoder adds more speed, so a wish gets only a part of what is affordable. */
static sf_result answer_wish(sf_decoder *self, uint64_t total, sf_error *error)
{
    if (total > self->charged && total < UINT32_MAX &&
        sf_decoder_is_affordable(self->pool, 4 * (total - self->charged)))
        (void)set_charge(self, total, &(sf_error){0});
    SF_TRY(tell(self, (message){.kind = GRANT, .first = self->charged}, -1, error));
    return SF_PENDING;
}

static sf_result fail_damaged(sf_error *error)
{
    return sf_fail(error, SF_DATA, "the decoder's output is damaged");
}

/* The seal means that no read of it can raise SIGBUS. */
static sf_result map(sf_decoder_buffer *buffer, int fd, sf_error *error)
{
    struct stat status;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) != 0)
        return fail_damaged(error);
    unmap(buffer);
    char *at = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);
    if (at == MAP_FAILED)
        return sf_fail_errno(error, "cannot map the decoder's memory");
    *buffer = (sf_decoder_buffer){at, (size_t)status.st_size};
    return SF_OK;
}

static sf_result take_frame(sf_decoder *self, message head, int passed, sf_decoded_frame *frame,
                            sf_error *error)
{
    sf_decoder_buffer *buffer = &self->buffers[head.buffer % SF_COUNT(self->buffers)];
    if (passed >= 0)
        SF_TRY(map(buffer, passed, error));
    if (head.first > SF_MAX_LINE_BYTES || head.first + 2 * (size_t)SF_TEXT_MARGIN > buffer->bytes)
        return fail_damaged(error);
    *frame = (sf_decoded_frame){{buffer->at + SF_TEXT_MARGIN, head.first}, head.second};
    self->holds_frame = true;
    return SF_OK;
}

static sf_result handle(sf_decoder *self, const packet *got, int passed, sf_decoded_frame *frame,
                        sf_error *error)
{
    switch (got->head.kind) {
    case FRAME: return take_frame(self, got->head, passed, frame, error);
    case ASK: self->asked = sf_min(got->head.first, UINT64_MAX / 4); return SF_PENDING;
    case WISH: return answer_wish(self, got->head.first, error);
    case DONE:
    case FAILED:
        self->is_busy = false;
        SF_TRY(set_charge(self, sf_min(got->head.first, self->charged), error));
        return got->head.kind == DONE ? SF_END : sf_fail(error, SF_DATA, "%s", got->text);
    default: return fail_damaged(error);
    }
}

static sf_result receive(sf_decoder *self, sf_decoded_frame *frame, sf_error *error)
{
    packet got = {0};
    int passed = -1;
    ssize_t bytes = self->socket < 0 ? 0 : sf_receive(self->socket, &got, sizeof got - 1, &passed);
    if (bytes < 0 && errno != EAGAIN && errno != ECONNRESET)
        return sf_fail_errno(error, "cannot read from the decoder");
    if (bytes == 0 && self->socket >= 0) { /* its exit status is still to come */
        epoll_ctl(self->ready, EPOLL_CTL_DEL, self->socket, NULL);
        sf_close(&self->socket);
    }
    sf_result result =
        bytes > 0 ? handle(self, &got, passed, frame, error) : check_process(self, error);
    sf_close(&passed);
    return result;
}

sf_result sf_decoder_read(sf_decoder *self, bool is_needed, sf_decoded_frame *frame,
                          sf_error *error)
{
    if (self->holds_frame)
        SF_TRY(tell(self, (message){.kind = RELEASE}, -1, error));
    self->holds_frame = false;
    sf_result result = self->asked ? SF_PENDING : receive(self, frame, error);
    if (self->asked)
        SF_TRY(grant(self, is_needed, error));
    return result;
}

sf_result sf_decoder_watch(sf_decoder *self, uint64_t deadline, sf_workers *workers, sf_task *task,
                           sf_error *error)
{
    sf_timer_set(self->timer, deadline);
    return sf_workers_watch(workers, self->ready, task, error);
}

void sf_decoder_wake(sf_decoder *self)
{
    sf_timer_fire(self->timer);
}
