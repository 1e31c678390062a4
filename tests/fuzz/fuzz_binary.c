/* Two bytes choose the slots. The rest is read in each format that has no mapping. */
#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    sf_schema schema = schema_from((uint16_t)(data[0] | data[1] << 8));
    for (const sf_format_ops *const *format = sf_formats; *format; format++) {
        if ((*format)->resolve_column)
            continue;
        sf_parse_stats stats = {0};
        sf_error error;
        sf_block *block =
            parse_block(&schema, data + 2, size - 2, &(sf_format_spec){.format = *format}, &stats);
        CHECK(!block || sf_block_validate(block, block->bytes, &schema, &error) == SF_OK);
        free(block);
        sf_parse_stats_free(&stats);
    }
    sf_schema_free(&schema);
    return 0;
}
