/* The packer for entries in host memory: the column writers fill the entry directly. */
#include <stdlib.h>

#include "pack/packer.h"

sf_result sf_pack_on_cpu(sf_packer *packer, void **lane, const sf_columns *columns,
                         sf_pack_task *task, uint32_t count, sf_task *done, sf_error *error)
{
    return sf_columns_fill(columns, NULL, task, task->data, error);
}

static void free_packer(sf_packer *packer)
{
    free(packer);
}

sf_packer *sf_cpu_packer(void)
{
    sf_packer *packer = malloc(sizeof *packer);
    if (packer)
        *packer =
            (sf_packer){.pack = sf_pack_on_cpu, .free = free_packer, .name = "cpu", .max_tasks = 1};
    return packer;
}
