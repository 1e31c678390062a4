/* serve EXPORT SLOT: prints the ids of a list slot for each line of standard input.
 *
 *     cc serve.c $(pkg-config --cflags --libs slotfeed-transform) */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <slotfeed_transform.h>

int main(int argc, char **argv)
{
    sf_error error = {.message = "usage: serve EXPORT SLOT"};
    sf_transformer *transformer;
    sf_transformer_options options = {
        .struct_size = sizeof options, .slots = (const char *const *)argv + 2, .slot_count = 1};
    if (argc != 3 || sf_transformer_open(argv[1], &options, &transformer, &error) != SF_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    for (char line[65536]; fgets(line, sizeof line, stdin);) {
        const sf_batch *batch;
        if (sf_transform_text(transformer, line, strlen(line), &batch, &error) != SF_OK) {
            puts(error.message);
            continue;
        }
        const sf_column *column = sf_batch_find(batch, argv[2]);
        const int64_t *ids = sf_values(batch, column);
        for (int64_t i = 0; column->type == SF_INT64 && i < column->shape[0]; i++)
            printf("%" PRId64 " ", ids[i]);
        putchar('\n');
        sf_batch_release(batch);
    }
    sf_transformer_close(transformer);
    return 0;
}
