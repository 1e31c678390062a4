#include "daemon/server/work.h"

#include "daemon/cluster/rounds.h"
#include "daemon/table/ops.h"

#define WIRE(name) SFP__WORK__KIND__##name

/* END is missing because it continues the operation of its BEGIN. */
static const struct {
    const op_class *class;
    unsigned kind;
} operations[] = {
    [WIRE(RESERVE)] = {&reserve_class, 0},
    [WIRE(READ)] = {&table_lookup_class, TABLE_READ},
    [WIRE(SET)] = {&table_lookup_class, TABLE_SET},
    [WIRE(ADD)] = {&table_lookup_class, TABLE_ADD},
    [WIRE(PUSH)] = {&table_lookup_class, TABLE_PUSH},
    [WIRE(CATCH_UP)] = {&table_sweep_class, TABLE_CATCH_UP},
    [WIRE(SHRINK)] = {&table_sweep_class, TABLE_SHRINK},
    [WIRE(CLEAR)] = {&table_sweep_class, TABLE_CLEAR},
    [WIRE(LIST)] = {&table_sweep_class, TABLE_LIST},
    [WIRE(ADD_TABLE)] = {&table_sweep_class, TABLE_ADD_TABLE},
    [WIRE(ADD_TO_DENSE)] = {&table_sweep_class, TABLE_ADD_TO_DENSE},
    [WIRE(SAVE)] = {&table_file_class, TABLE_SAVE},
    [WIRE(LOAD)] = {&table_file_class, TABLE_LOAD},
    [WIRE(EXPORT)] = {&table_file_class, TABLE_EXPORT},
    [WIRE(IMPORT)] = {&table_file_class, TABLE_IMPORT},
    [WIRE(KEYS)] = {&working_set_class, TABLE_KEYS},
    [WIRE(ADMIT)] = {&working_set_class, TABLE_ADMIT},
    [WIRE(BEGIN)] = {&working_set_class, TABLE_BEGIN},
    [WIRE(TAKE)] = {&round_class, ROUND_SEND},
    [WIRE(GIVE)] = {&round_class, ROUND_RECEIVE},
    [WIRE(EXPORT_PASS)] = {&export_class, 0},
};

static sf_result submit(daemon_context *daemon, const client *from, const Sfp__Work *work,
                        async_op **op, sf_error *error)
{
    bool is_end = work->kind == WIRE(END);
    SF_TRY(async_op_claim(daemon, from, work->tray, is_end, op, error));
    if (is_end)
        return working_set_end(*op, work->write, error);
    if ((size_t)work->kind >= SF_COUNT(operations) || !operations[work->kind].class)
        return sf_fail(error, SF_PROTOCOL, "slotfeedd " SF_VERSION " does not know this work");
    const Sfp__Counts *counts = work->counts;
    op_request request = {
        .daemon = daemon,
        .from = from,
        .kind = operations[work->kind].kind,
        .counts = {counts->keys, counts->numbers, counts->weights, counts->rows, counts->width},
        .pass = work->pass,
        .table = work->table,
        .other = work->other,
        .path = work->path,
        .amount = work->amount,
        .rank = work->rank,
        .world = work->world,
        .frozen = work->frozen,
        .split = work->split};
    return async_op_submit(*op, operations[work->kind].class, &request, error);
}

sf_result work_answer(daemon_context *daemon, const client *from, const Sfp__Work *work,
                      Sfp__Reply *reply, Sfp__Counts *counts, int *fd, sf_error *error)
{
    async_op *op = work->again ? async_op_find(daemon, from, work->tray) : NULL;
    if (!work->again) {
        SF_TRY(submit(daemon, from, work, &op, error));
        async_ops_advance(daemon);
    }
    if (!op)
        return sf_fail(error, SF_PROTOCOL, "there is no such shared buffer");
    op_reply done;
    if (!async_op_take_reply(op, &done)) {
        reply->id = 1;
        return sf_fail(error, SF_PENDING, "the work is under way");
    }
    counts->keys = done.counts.keys;
    counts->numbers = done.counts.numbers;
    counts->weights = done.counts.weights;
    counts->rows = done.counts.rows;
    counts->width = done.counts.width;
    reply->counts = counts;
    reply->id = done.is_open;
    reply->has_state_width = true;
    reply->state_width = done.state_width;
    *fd = done.fd;
    *error = done.outcome;
    return error->result;
}
