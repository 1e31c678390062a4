#include "daemon/reader/bottleneck.h"

#define SAMPLE_NS (5 * SF_SECOND)

/* A trainer that waits for more than a tenth of its time is faster than what feeds it. */
enum {
    WAITING_SHARE = 10
};

const char *bottleneck_of_load(const sf_load_stats *load_stats)
{
    uint64_t command = sf_stopwatch_read(&load_stats->time, SF_LOAD_COMMAND);
    uint64_t parse = sf_stopwatch_read(&load_stats->time, SF_LOAD_PARSE);
    if (sf_stopwatch_read(&load_stats->time, SF_LOAD_QUEUED) > sf_max(command, parse))
        return "max_commands";
    return command > parse ? "command" : parse ? "parse" : NULL;
}

reader_times bottleneck_reader_times(const reader *self, sf_batch_producer_counts counts)
{
    uint64_t elapsed = sf_now_ns() - self->opened_ns, waited = sf_min(counts.waited_ns, elapsed);
    uint64_t source = sf_min(counts.starved_ns, waited);
    return (reader_times){elapsed - waited, waited - source, source};
}

static uint64_t sum(reader_times times)
{
    return times.trainer_ns + times.pack_ns + times.source_ns;
}

static uint64_t growth(uint64_t before, uint64_t after)
{
    return after - sf_min(before, after);
}

const char *bottleneck_of_reader(reader *self, reader_times now)
{
    if (sum(now) - sum(self->samples[1]) >= SAMPLE_NS) {
        self->samples[0] = self->samples[1];
        self->samples[1] = now;
    }
    reader_times then = self->samples[0];
    uint64_t pack = growth(then.pack_ns, now.pack_ns),
             source = growth(then.source_ns, now.source_ns);
    if ((pack + source) * WAITING_SHARE <= sum(now) - sum(then))
        return "trainer";
    if (pack >= source)
        return "pack";
    const char *stage = bottleneck_of_load(pass_lock_load_stats(self->pass, &(uint64_t){0}));
    pass_unlock_load_stats(self->pass);
    return stage;
}
