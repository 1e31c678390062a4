/* transform EXPORT FILE LINES: prints the CPU time that a record takes, in nanoseconds, when the
 * file goes through sf_transform_text that many lines at a time. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "slotfeed_transform.h"

static double cpu_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static sf_result measure(sf_transformer *transformer, const char *text, long lines, sf_error *error)
{
    double records = 0, start = cpu_nanoseconds();
    for (const char *end = text; *text; text = end) {
        for (long i = 0; i < lines && *end; i++)
            end = strchr(end, '\n') + 1;
        const sf_batch *batch;
        if (sf_transform_text(transformer, text, (size_t)(end - text), &batch, error) != SF_OK)
            return error->result;
        records += batch->size;
        sf_batch_release(batch);
    }
    printf("%.0f\n", (cpu_nanoseconds() - start) / records);
    return SF_OK;
}

int main(int argc, char **argv)
{
    sf_error error = {.message = "usage: transform EXPORT FILE LINES"};
    sf_transformer *transformer = NULL;
    FILE *file = argc == 4 ? fopen(argv[2], "r") : NULL;
    char *text = NULL;
    bool is_done = file && getdelim(&text, &(size_t){0}, '\0', file) > 0 &&
                   sf_transformer_open(argv[1], NULL, &transformer, &error) == SF_OK &&
                   measure(transformer, text, strtol(argv[3], NULL, 10), &error) == SF_OK;
    if (!is_done)
        fprintf(stderr, "%s\n", error.message);
    if (file)
        fclose(file);
    free(text);
    sf_transformer_close(transformer);
    return !is_done;
}
