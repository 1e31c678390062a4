/* The input is a table's file in either format. One that loads must save and load again. */
#include <stdlib.h>
#include <unistd.h>

#include "support.h"
#include "table/file_op.h"

static const sf_row_table_spec spec = {
    .width = 2, .state_width = 1, .shards = 3, .source = -1, .capacity = SF_MAX_ROWS};

static sf_result run_list(const sf_phase *phase, sf_file_op *operation)
{
    sf_error error;
    for (; phase->work; phase++)
        for (size_t i = 0; i < (phase->count ? phase->count(operation) : 1); i++)
            SF_TRY(phase->work(operation, 0, i, &error));
    return SF_OK;
}

static sf_result run(const sf_phase *const *lists, sf_row_table **table, const char *path)
{
    sf_known_files known = {0};
    sf_file_op operation = {
        .table = table, .spec = &spec, .pool = (*table)->pool, .path = path, .known = &known};
    sf_result result = SF_OK;
    for (; *lists && result == SF_OK; lists++)
        result = run_list(*lists, &operation);
    sf_file_op_finish(&operation);
    free(known.at);
    return result;
}

static const sf_phase *const load[] = {sf_load_phases, NULL};
static const sf_phase *const import[] = {sf_import_phases, NULL};
static const sf_phase *const save[] = {sf_snapshot_phases, sf_save_phases, sf_publish_phases, NULL};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    memory_file file = file_of(data, size);
    sf_pool *pool = sf_pool_new(16 * SF_MIB, 0);
    sf_row_table *table = sf_row_table_new(pool, &spec);
    if (run(load, &table, file.path) == SF_OK || run(import, &table, file.path) == SF_OK) {
        uint32_t rows = table->rows;
        unlink("fuzzed.rows");
        CHECK(run(save, &table, "fuzzed.rows") == SF_OK);
        CHECK(run(load, &table, "fuzzed.rows") == SF_OK && table->rows == rows);
    } else {
        CHECK(table->rows == 0);
    }
    sf_row_table_free(table);
    CHECK(sf_pool_get_usage(pool).tables == 0);
    sf_pool_free(pool);
    close(file.fd);
    return 0;
}
