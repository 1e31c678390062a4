#include "pass/step.h"

static void free_records(sf_pass_data *data)
{
    sf_blocks_free(&data->blocks);
    data->groups = (sf_groups){0};
    for (size_t lane = 0; lane < data->lanes; lane++)
        sf_arena_list_free(&data->arenas[lane]);
    while (data->maps.count)
        sf_mapped_file_close(data->maps.at[--data->maps.count]);
}

sf_result sf_pass_data_replace(sf_pass_data *data, const sf_block *const *blocks, size_t count,
                               sf_error *error)
{
    free_records(data);
    for (size_t lane = 0; lane < data->lanes; lane++) {
        data->arenas[lane] = data->new_arenas[lane];
        data->new_arenas[lane] = (sf_arena_list){.pool = data->pool};
    }
    if (!count)
        return sf_blocks_init_empty(&data->blocks, data->spec->schema, error);
    return sf_blocks_init(&data->blocks, blocks, count, error);
}

void sf_pass_data_clear(sf_pass_data *data)
{
    free_records(data);
    for (size_t lane = 0; lane < data->lanes; lane++)
        sf_arena_list_free(&data->new_arenas[lane]);
}
