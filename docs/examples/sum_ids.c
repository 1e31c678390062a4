/* Reads one shuffled epoch through libslotfeed, and sums a slot's ids.
 *
 *     cc sum_ids.c -I ../../lib/include -L ../../build/lib -lslotfeed -o sum_ids
 *     LD_LIBRARY_PATH=../../build/lib ./sum_ids ../../conf/slotfeed.sock ctr C1
 */
#include <inttypes.h>
#include <stdio.h>

#include <slotfeed.h>

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: sum_ids SOCKET DATASET SLOT\n", stderr);
        return 2;
    }
    sf_error error;
    sf_client *client = NULL;
    sf_reader *reader = NULL;
    const char *slots[] = {argv[3]};
    sf_reader_options options = {.struct_size = sizeof options,
                                 .dataset = argv[2],
                                 .shuffle = true,
                                 .slots = slots,
                                 .slot_count = 1};

    sf_result result = sf_connect(argv[1], NULL, &client, &error);
    if (result == SF_OK)
        result = sf_reader_open(client, &options, &reader, &error);

    uint64_t records = 0, sum = 0;
    const sf_batch *batch;
    while (result == SF_OK &&
           (result = sf_reader_next(reader, SF_FOREVER, &batch, &error)) == SF_OK) {
        const sf_column *column = sf_batch_find(batch, argv[3]);
        const uint64_t *ids = sf_values(batch, column);
        const int64_t *offsets = sf_offsets(batch, column);
        for (int64_t i = 0; column->type == SF_INT64 && offsets && i < offsets[batch->size]; i++)
            sum += ids[i];
        records += batch->size;
        sf_batch_release(batch);
    }
    sf_reader_close(reader);
    sf_disconnect(client);
    if (result != SF_END) {
        fprintf(stderr, "sum_ids: %s\n", error.message);
        return 1;
    }
    printf("%" PRIu64 " records, sum %" PRIu64 "\n", records, sum);
    return 0;
}
