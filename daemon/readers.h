/* Sets each reader's feed going, and clears up after it. In between, the loop has no part. */
#pragma once

#include "frame.h"
#include "pack/feed.h"
#include "packer.h"
#include "passes.h"
#include "plan/plan.h"

typedef struct reader {
    uint64_t id;
    pid_t pid;
    pass *pass;
    sf_plan plan;
    const char *packer_name;
    sf_feed *feed; /* NULL until its packer is ready */

    sf_feed_spec spec;
    sf_columns columns;
    bool on_gpu;
    sf_gpu_spec gpu;
    sf_error error;
    errand errand;
    struct reader *next;
} reader;

/* `*channel` is the client's end. What fails later, such as a GPU, is reported on that. */
sf_result reader_open(daemon_state *daemon, pid_t pid, const Sfp__Open *request,
                      Sfp__Opened *opened, int *channel, sf_error *error);
void readers_stop(daemon_state *daemon);
