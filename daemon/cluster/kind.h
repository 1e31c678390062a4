/* The kind of pass that an exchange makes: this host's part of a pass that spans hosts. */
#pragma once

#include "daemon/kind/memory.h"
#include "exchange/exchange.h"

typedef struct {
    uint64_t total, least, most;
} host_counts;

typedef struct {
    memory_pass memory; /* its `parent` is the source, until all hosts have committed */
    uint32_t host;
    sf_exchange exchange;
    bool is_receiving;   /* rounds may come; after them the pass merges and groups */
    bool is_in_round;    /* an operation has the exchange */
    bool is_committed;   /* only then may it be read */
    uint64_t unfinished; /* a digest of how it was routed; 0 once all hosts have committed */
    host_counts records, groups, units[MAX_UNITS];
} cluster_pass;

extern const pass_kind kind_cluster;

/* NULL if the pass is of another kind. */
static inline cluster_pass *cluster_of(const pass *base)
{
    return base->kind == &kind_cluster ? SF_CONTAINER_OF(base, cluster_pass, memory.base) : NULL;
}
