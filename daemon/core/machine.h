/* What the config's defaults take the machine to offer. It is looked up once, before there are
 * workers, so a reload's defaults stay the same. */
#pragma once

#include "base/core.h"

typedef struct {
    uint64_t cpus;
    uint64_t memory; /* that the daemon may take for itself */
} machine;

/* A private daemon shares its memory with the trainer that started it. */
void machine_survey(bool is_private);

machine machine_get(void);
