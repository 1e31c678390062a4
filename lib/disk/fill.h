/* Parses the files that a disk lacks into the cache. No block stays in memory, and each entry is
 * published when its file ends, so a killed load loses only the files that were open. */
#pragma once

#include "disk/disk.h"
#include "load/loader.h"

/* Set `disk`, and leave the rest zero but for the lock's initializer. */
typedef struct {
    sf_disk *disk;
    pthread_mutex_t lock; /* guards the sink's statistics */
    sf_sink sink;
    sf_loader *loader;
    sf_workers *workers;
    sf_task *done;
    sf_error outcome;
} sf_disk_fill;

/* Submits `done`, unless this fails. It may be started again after that. */
sf_result sf_disk_fill_start(sf_disk_fill *fill, const sf_resources *shared, sf_task *done,
                             sf_error *error);

/* From any thread. */
void sf_disk_fill_cancel(sf_disk_fill *fill);

/* Last, if the load has got so far: makes the statistics those of all files, and judges them as a
 * load of all would. */
sf_result sf_disk_fill_total(sf_disk_fill *fill, sf_error *error);

void sf_disk_fill_free(sf_disk_fill *fill);
