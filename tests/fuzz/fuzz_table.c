/* The input is a table's file in either format. One that loads must save and load again. */
#include <unistd.h>

#include "rows/operation.h"
#include "support.h"

static const sf_table_spec spec = {2, 1, 3, .source = -1, .capacity = SF_MAX_ROWS};

static sf_result run(const sf_phase *phase, sf_table **table, const char *path)
{
    sf_operation operation = {table, &spec, .path = path};
    sf_error error;
    sf_result result = SF_OK;
    for (; phase->work && result == SF_OK; phase++)
        for (size_t i = 0; result == SF_OK && i < (phase->count ? phase->count(&operation) : 1);
             i++)
            result = phase->work(&operation, 0, i, &error);
    sf_operation_finish(&operation);
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    memory_file file = file_of(data, size);
    sf_pool *pool = sf_pool_new(16 * SF_MIB, 0);
    sf_table *table = sf_table_new(pool, &spec);
    if (run(sf_load_phases, &table, file.path) == SF_OK ||
        run(sf_import_phases, &table, file.path) == SF_OK) {
        uint32_t rows = table->rows;
        CHECK(run(sf_save_phases, &table, "fuzzed.rows") == SF_OK);
        CHECK(run(sf_load_phases, &table, "fuzzed.rows") == SF_OK && table->rows == rows);
    } else {
        CHECK(table->rows == 0);
    }
    sf_table_free(table);
    CHECK(sf_pool_get_usage(pool).tables == 0);
    sf_pool_free(pool);
    close(file.fd);
    return 0;
}
