/* The cache entries that a process has mapped. Readers trust a pass's blocks, so a mapped file must
 * not change. Each is held under a read lease (fcntl(2)): the kernel makes whoever would write to
 * it wait, and tells a thread here. That puts a private copy in the mapping's place or, if there is
 * no memory for one, pages whose use fails; see runtime/sigbus.h. All of it is thread-safe. */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "memory/pool.h"

typedef struct sf_maps sf_maps;

typedef struct sf_map {
    const char *base;
    size_t bytes;
    atomic_bool is_lost;

    sf_maps *maps;
    int fd; /* -1 once the lease is over */
    bool is_copy;
    LIST_ENTRY(sf_map) link;
} sf_map;

/* Copies are charged to `pool`. */
sf_result sf_maps_start(sf_pool *pool, sf_maps **maps, sf_error *error);

/* Once all are closed. It takes NULL. */
void sf_maps_stop(sf_maps *maps);

/* Maps a file that is open for reading alone. NULL if it had better be read: there are
 * too many, or no lease or address space is to be had. */
sf_map *sf_map_open(sf_maps *maps, int fd);

/* It takes NULL. */
void sf_map_close(sf_map *map);
