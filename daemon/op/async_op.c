#include "daemon/op/async_op.h"

#include <stdlib.h>

#include "daemon/config/file.h"

enum {
    BUFFERS_PER_CONNECTION = 4 /* on average */
};

struct async_op {
    daemon_context *daemon;
    uint64_t client; /* 0 once it has left, and for the daemon's own work */
    uint32_t number;
    budget *budget; /* NULL for the daemon's own work */
    shm_buffer buffer;
    enum {
        IDLE,
        WAITING,
        RUNNING
    } status;
    bool is_open, is_discarded;

    /* Of the last request. */
    const op_class *class; /* NULL if none passed its check */
    void *state;
    config *config;
    pass_ref pass;
    uint32_t state_width;
    sf_error outcome;

    sf_phases phases;
    async_work work;
    TAILQ_ENTRY(async_op) link;
};

struct async_ops {
    TAILQ_HEAD(, async_op) queue; /* all operations, idle ones too */
    uint64_t update;
};

bool async_ops_open(daemon_context *daemon)
{
    daemon->async_ops = calloc(1, sizeof *daemon->async_ops);
    if (daemon->async_ops)
        TAILQ_INIT(&daemon->async_ops->queue);
    return daemon->async_ops;
}

void async_ops_close(daemon_context *daemon)
{
    free(daemon->async_ops);
}

bool async_ops_exist(const daemon_context *daemon)
{
    return !TAILQ_EMPTY(&daemon->async_ops->queue);
}

uint64_t async_ops_update_count(const daemon_context *daemon)
{
    return daemon->async_ops->update;
}

void *async_op_state(const async_op *self, const op_class *class)
{
    return self->class == class ? self->state : NULL;
}

shm_buffer *async_op_buffer(async_op *self)
{
    return &self->buffer;
}

bool async_op_is_running(const async_op *self)
{
    return self->status == RUNNING;
}

uint64_t async_op_client(const async_op *self)
{
    return self->client;
}

/* ---- Submitting ---- */

async_op *async_op_find(const daemon_context *daemon, const client *from, uint32_t number)
{
    async_op *each;
    TAILQ_FOREACH (each, &daemon->async_ops->queue, link)
        if (!each->is_discarded && each->client == from->id && each->number == number)
            break;
    return each;
}

static sf_result new_op(daemon_context *daemon, async_op **out, sf_error *error)
{
    async_op *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (async_op){.daemon = daemon};
    shm_buffer_init(&self->buffer);
    TAILQ_INSERT_HEAD(&daemon->async_ops->queue, self, link);
    *out = self;
    return SF_OK;
}

/* Each buffer may take a mapping and a descriptor, of which the process has only so many. */
static sf_result new_client_op(daemon_context *daemon, const client *from, uint32_t number,
                               async_op **out, sf_error *error)
{
    budget *user = from->budget;
    uint64_t most = SF_MAX_SHM_BUFFERS + BUFFERS_PER_CONNECTION * daemon->config->max_connections;
    if (!user->is_owners && user->async_ops >= most)
        return sf_fail(error, SF_LIMIT,
                       "uid %u has %zu working sets and calls at once, which is all that "
                       "max_connections allows",
                       user->uid, user->async_ops);
    SF_TRY(new_op(daemon, out, error));
    (*out)->client = from->id;
    (*out)->number = number;
    (*out)->budget = user;
    user->async_ops++;
    return SF_OK;
}

sf_result async_op_claim(daemon_context *daemon, const client *from, uint32_t number,
                         bool may_be_open, async_op **out, sf_error *error)
{
    if (number >= SF_MAX_SHM_BUFFERS)
        return sf_fail(error, SF_LIMIT, "a client may have %d working sets and calls at once",
                       SF_MAX_SHM_BUFFERS);
    *out = async_op_find(daemon, from, number);
    if (!*out)
        return new_client_op(daemon, from, number, out, error);
    if ((*out)->status != IDLE || ((*out)->is_open && !may_be_open))
        return sf_fail(error, SF_PROTOCOL, "the shared buffer is in use");
    return SF_OK;
}

static void enqueue(async_op *self, bool goes_first)
{
    struct async_ops *all = self->daemon->async_ops;
    TAILQ_REMOVE(&all->queue, self, link);
    if (goes_first)
        TAILQ_INSERT_HEAD(&all->queue, self, link);
    else
        TAILQ_INSERT_TAIL(&all->queue, self, link);
    self->status = WAITING;
}

void async_op_requeue(async_op *self)
{
    enqueue(self, false);
}

sf_result async_op_submit(async_op *self, const op_class *class, const op_request *request,
                          sf_error *error)
{
    op_setup setup = {0};
    free(self->state);
    self->class = NULL;
    self->state = calloc(1, class->state_bytes);
    if (!self->state)
        return sf_fail_memory(error);
    SF_TRY(class->check(self->state, self, request, &setup, error));
    self->class = class;
    self->config = config_reference(self->daemon->config);
    self->pass = (pass_ref){.role = setup.pins_pass ? PASS_PIN : PASS_USE};
    if (setup.pass)
        pass_ref_take(&self->pass, setup.pass);
    self->state_width = setup.state_width;
    self->buffer.pool = setup.pool;
    self->buffer.view.counts = request->counts;
    enqueue(self, setup.goes_first);
    return SF_OK;
}

sf_result async_op_submit_own(const op_class *class, const op_request *request, sf_error *error)
{
    async_op *self;
    SF_TRY(new_op(request->daemon, &self, error));
    self->is_discarded = true; /* so that it is freed once it is idle */
    return async_op_submit(self, class, request, error);
}

/* ---- Running ---- */

void async_op_complete(async_op *self, const sf_error *outcome)
{
    self->status = IDLE;
    self->outcome = *outcome;
    self->is_open = self->class->completed && self->class->completed(self->state, &self->outcome);
    if (self->is_open)
        return;
    pass_ref_drop(&self->pass);
    config_unreference(self->config);
    self->config = NULL;
}

static void on_work_done(async_work *work)
{
    async_op *self = SF_CONTAINER_OF(work, async_op, work);
    if (self->class->finished && self->class->finished(self->state, &self->phases.outcome))
        self->status = WAITING;
    else
        async_op_complete(self, &self->phases.outcome);
}

/* On a worker. */
static void on_phases_done(sf_phases *phases)
{
    async_op *self = SF_CONTAINER_OF(phases, async_op, phases);
    if (self->class->clean_up)
        self->class->clean_up(self->state, &phases->outcome);
    sf_workers_submit(phases->workers, &self->work.task);
}

static void try_to_start(async_op *self)
{
    daemon_context *daemon = self->daemon;
    op_work work = {0};
    sf_error error;
    sf_result result = self->class->may_start(self->state, &work, &error);
    if (result == SF_PENDING)
        return;
    if (result != SF_OK || !work.phases) {
        async_op_complete(self, result == SF_OK ? &(sf_error){0} : &error);
        return;
    }
    size_t lanes = work.lanes ? work.lanes : sf_workers_count(daemon->workers);
    self->status = RUNNING;
    self->phases = (sf_phases){.urgent = work.urgent};
    async_work_prepare(&self->work, &daemon->completion_queue, NULL, on_work_done);
    sf_phases_start(&self->phases, daemon->workers, lanes, work.phases, work.context,
                    on_phases_done);
}

bool async_op_take_reply(async_op *self, op_reply *reply)
{
    if (self->status != IDLE)
        return false;
    *reply = (op_reply){.counts = self->buffer.view.counts,
                        .state_width = self->state_width,
                        .is_open = self->is_open,
                        .fd = self->buffer.fd,
                        .outcome = self->outcome};
    self->buffer.fd = -1;
    return true;
}

/* ---- Discarding ---- */

void async_op_discard(async_op *self)
{
    const op_class *class = self->class;
    self->is_discarded = true;
    bool may_cancel = !class || !class->abandoned || class->abandoned(self->state);
    if (class && may_cancel && self->status == WAITING)
        async_op_complete(self, &(sf_error){SF_CANCELLED, "the work was discarded"});
}

void async_ops_discard_all(daemon_context *daemon, const client *leaving)
{
    async_op *each;
    TAILQ_FOREACH (each, &daemon->async_ops->queue, link) {
        if (each->client && each->client == leaving->id) {
            each->client = 0;
            async_op_discard(each);
        }
    }
}

static void free_buffer(async_work *work)
{
    shm_buffer_free(&SF_CONTAINER_OF(work, async_op, work)->buffer);
}

static void on_buffer_freed(async_work *work)
{
    async_op *self = SF_CONTAINER_OF(work, async_op, work);
    TAILQ_REMOVE(&self->daemon->async_ops->queue, self, link);
    if (self->budget)
        self->budget->async_ops--;
    free(self->state);
    free(self);
}

void async_ops_advance(daemon_context *daemon)
{
    async_op *each;
    daemon->async_ops->update++;
    TAILQ_FOREACH (each, &daemon->async_ops->queue, link) {
        if (each->status == WAITING)
            try_to_start(each);
        if (each->is_discarded && each->status == IDLE && !each->is_open) {
            each->status = RUNNING;
            async_work_run(&each->work, &daemon->completion_queue, free_buffer, on_buffer_freed);
        }
    }
}
