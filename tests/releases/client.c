/* A user's program in C, which prints what it was served. It is compiled against each release's
 * headers, so it uses only what the first release has. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <slotfeed_rows.h>

static sf_error error;

static void need(sf_result result)
{
    if (result == SF_OK)
        return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

static void print_batch(const sf_batch *batch, const char *name)
{
    const sf_column *column = sf_batch_find(batch, name);
    const int64_t *ids = sf_values(batch, column);
    printf("%u of %u, epoch %" PRIu64 " at %" PRIu64 ":", batch->real, batch->size, batch->epoch,
           batch->position);
    for (int64_t i = 0; i < column->shape[0]; i++)
        printf(" %" PRId64, ids[i]);
    putchar('\n');
}

/* Part of an epoch, a seek as after a checkpoint, and the rest of another epoch. */
static void read_dataset(sf_client *client, const char *dataset, const char *column,
                         const char *phase)
{
    sf_reader_options options = {.struct_size = sizeof options,
                                 .dataset = dataset,
                                 .batch_size = 32,
                                 .rank = 1,
                                 .world = 2,
                                 .shuffle = true,
                                 .seed = 5,
                                 .tail = "pad",
                                 .phase = phase};
    sf_reader *reader;
    const sf_batch *batch;
    need(sf_reader_open(client, &options, &reader, &error));
    const sf_reader_info *info = sf_reader_get_info(reader);
    printf("%s: %" PRIu64 " records, %" PRIu64 " steps, fingerprint %" PRIx64 "\n", dataset,
           info->records, info->steps, info->fingerprint);
    need(sf_reader_next(reader, SF_FOREVER, &batch, &error));
    print_batch(batch, column);
    need(sf_reader_seek(reader, 4, batch->position, &error));
    sf_batch_release(batch);
    sf_result result;
    while ((result = sf_reader_next(reader, SF_FOREVER, &batch, &error)) == SF_OK) {
        print_batch(batch, column);
        sf_batch_release(batch);
    }
    need(result == SF_END ? SF_OK : result);
    sf_reader_close(reader);
}

static void train(sf_client *client)
{
    sf_load_options load = {.struct_size = sizeof load, .dataset = "ctr", .unlisted = true};
    sf_begin_options begin = {.struct_size = sizeof begin, .table = "scratch"};
    sf_progress progress;
    const sf_batch *set;
    need(sf_load(client, &load, &begin.pass, &error));
    need(sf_pass_wait(client, begin.pass, SF_FOREVER, &progress, &error));
    printf("%" PRIu64 " records in %" PRIu64 " files\n", progress.records, progress.total_files);
    need(sf_table_clear(client, "scratch", &error));
    need(sf_begin_pass(client, &begin, &set, &error));
    print_batch(set, "keys");
    *(float *)sf_values(set, sf_batch_find(set, "rows")) = 42;
    need(sf_end_pass(client, set, true, &error));
    sf_batch_release(set);
    need(sf_pass_drop(client, begin.pass, &error));

    const uint64_t keys[] = {0, UINT64_MAX};
    float rows[] = {1, 2, 3, 4, 5, 6};
    sf_rows which = {
        .struct_size = sizeof which, .table = "scratch", .keys = keys, .count = 2, .width = 3};
    need(sf_table_push(client, &which, rows, &error));
    need(sf_table_get(client, &which, rows, &error));
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        printf("%.4f\n", (double)rows[i]);
    need(sf_table_clear(client, "scratch", &error));
}

int main(int argc, char **argv)
{
    sf_client *client;
    need(sf_connect(argv[1], NULL, &client, &error));
    read_dataset(client, "ctr", "a", NULL);
    read_dataset(client, "stream", "b", NULL);
    read_dataset(client, "graph", "walk", "walks");
    train(client);
    printf("no such dataset: %d\n", sf_pass_find(client, "absent", &(uint64_t){0}, &error));
    sf_disconnect(client);
    return 0;
}
