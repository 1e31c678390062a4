/* The simplest op_class: a client asks for a buffer, to fill before its real request. */
#include "daemon/auth/access.h"
#include "daemon/op/async_op.h"

static sf_result allocate(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_shm_view *view = context;
    return view->allocate(view, error);
}

static sf_result check(void *state, async_op *op, const op_request *request, op_setup *setup,
                       sf_error *error)
{
    const client *from = request->from;
    if (!access_may_reserve(request->daemon->config, &from->who))
        return sf_fail(error, SF_DENIED, "uid %u is not among the readers of any table",
                       from->who.uid);
    *(async_op **)state = op;
    setup->pool = from->budget->pool;
    return sf_shm_check(request->counts, error);
}

static sf_result may_start(void *state, op_work *work, sf_error *error)
{
    static const sf_phase phases[] = {{.work = allocate}, {0}};
    *work = (op_work){.phases = phases, .context = &async_op_buffer(*(async_op **)state)->view};
    return SF_OK;
}

const op_class reserve_class = {
    .state_bytes = sizeof(async_op *), .check = check, .may_start = may_start};
