#include "daemon/status/status.h"

#include <unistd.h>

#include "daemon/auth/access.h"
#include "daemon/core/to_json.h"
#include "daemon/pass/describe.h"
#include "daemon/pass/eviction.h"
#include "daemon/reader/reader.h"
#include "daemon/service/reload.h"
#include "daemon/table/tables.h"
#include "simd/simd.h"

static json_t *tables_describe(const daemon_context *daemon, const peer *who)
{
    const config *settings = daemon->config;
    json_t *tables = json_array();
    for (size_t i = 0; i < settings->tables.count; i++)
        if (access_to_table(&settings->tables.at[i], who))
            tables = json_appended(tables, table_to_json(daemon, &settings->tables.at[i]));
    return tables;
}

static json_t *memory_to_json(sf_pool *pool)
{
    sf_pool_usage usage = sf_pool_get_usage(pool);
    return OBJECT({"files", count_to_json(usage.files)}, {"buffers", count_to_json(usage.buffers)},
                  {"passes", count_to_json(usage.passes)}, {"tables", count_to_json(usage.tables)},
                  {"rings", count_to_json(usage.rings)}, {"streams", count_to_json(usage.streams)},
                  {"decoders", count_to_json(usage.decoders)},
                  {"recycled", count_to_json(usage.recycled)},
                  {"limit", count_to_json(usage.limit)},
                  {"recycle_limit", count_to_json(usage.recycle_limit)});
}

static json_t *budget_to_json(daemon_context *daemon, const budget *user)
{
    return OBJECT({"id", count_to_json(user->uid)},
                  {"bytes", count_to_json(budget_used(user->pool))},
                  {"limit", count_to_json(daemon->config->user_memory_limit)},
                  {"old_pass_bytes", count_to_json(eviction_kept_bytes(daemon, user))},
                  {"chunks", count_to_json(user->chunks)});
}

/* A user sees only that user's own budget, and the owner all. */
static json_t *budgets_to_json(daemon_context *daemon, const peer *who)
{
    json_t *all = json_array();
    const budget *each;
    BUDGET_FOREACH (each, daemon)
        if (!each->is_owners && (peer_is_owner(who) || who->uid == each->uid))
            all = json_appended(all, budget_to_json(daemon, each));
    return all;
}

json_t *status_of_daemon(daemon_context *daemon, const peer *who)
{
    json_t *status =
        OBJECT({"version", json_string(SF_VERSION)}, {"pid", json_integer(getpid())},
               {"socket", bytes_to_json(daemon->socket_address)},
               {"metrics", text_to_json(daemon->metrics_address)},
               {"uptime_seconds", json_real(sf_seconds_since(daemon->started_ns))},
               {"threads", count_to_json(daemon->config->threads)},
               {"parser", json_string(sf_simd_select(daemon->config->portable_parser)->name)},
               {"reloads", reload_describe(daemon, peer_is_owner(who))},
               {"memory", memory_to_json(daemon->pool)},
               {"connections", count_to_json(clients_count(daemon))},
               {"users", budgets_to_json(daemon, who)}, {"tables", tables_describe(daemon, who)});
    status = json_merged(status, passes_describe(daemon, who));
    return json_merged(status, readers_describe(daemon, who));
}
