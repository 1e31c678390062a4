/* The cache files that a process has mapped. Readers trust a pass's blocks, so a mapped file must
 * not change. Each is held under a read lease (fcntl(2)): the kernel makes whoever would write to
 * it wait, and signals a thread here. That thread puts a private copy in the mapping's place or, if
 * there is no memory for one, pages whose use fails; see runtime/sigbus.h. All of it is
 * thread-safe. */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "memory/pool.h"

typedef struct sf_mapped_files sf_mapped_files;

typedef struct sf_mapped_file {
    const char *base;
    size_t bytes;
    atomic_bool is_lost;

    sf_mapped_files *maps;
    int fd; /* -1 once the lease is over */
    bool is_copy;
    LIST_ENTRY(sf_mapped_file) link;
} sf_mapped_file;

/* Copies are charged to `pool`. */
sf_result sf_mapped_files_start(sf_pool *pool, sf_mapped_files **maps, sf_error *error);

/* Once all maps are closed. Accepts NULL. */
void sf_mapped_files_stop(sf_mapped_files *maps);

/* Maps a file that is open for reading alone. NULL if the caller should read it instead: there
 * are too many maps, or no lease or address space is available. */
sf_mapped_file *sf_mapped_file_open(sf_mapped_files *maps, int fd);

/* Accepts NULL. */
void sf_mapped_file_close(sf_mapped_file *map);
