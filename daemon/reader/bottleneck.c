#include "daemon/reader/bottleneck.h"

#include "daemon/pass/describe.h"

#define SAMPLE_NS (5 * SF_SECOND)

/* A trainer that waits for more than a tenth of its time is faster than what feeds it. */
enum {
    WAITING_SHARE = 10
};

reader_times reader_clock_read(const reader_clock *clock, sf_batch_producer_counts counts)
{
    uint64_t elapsed = sf_now_ns() - clock->opened_ns;
    uint64_t waited = sf_min(counts.waited_ns, elapsed);
    uint64_t source = sf_min(counts.starved_ns, waited);
    return (reader_times){
        .trainer_ns = elapsed - waited, .pack_ns = waited - source, .source_ns = source};
}

static uint64_t sum(reader_times times)
{
    return times.trainer_ns + times.pack_ns + times.source_ns;
}

static uint64_t growth(uint64_t before, uint64_t after)
{
    return after - sf_min(before, after);
}

const char *bottleneck_of_reader(reader_clock *clock, reader_times now, pass *source)
{
    if (sum(now) - sum(clock->samples[1]) >= SAMPLE_NS) {
        clock->samples[0] = clock->samples[1];
        clock->samples[1] = now;
    }
    reader_times then = clock->samples[0];
    uint64_t packing = growth(then.pack_ns, now.pack_ns);
    uint64_t loading = growth(then.source_ns, now.source_ns);
    if ((packing + loading) * WAITING_SHARE <= sum(now) - sum(then))
        return "trainer";
    if (packing >= loading)
        return "pack";
    const char *name = bottleneck_of_load(pass_lock_stats(source));
    pass_unlock_stats(source);
    return name;
}
