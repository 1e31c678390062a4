/* Two bytes choose the slots. The rest is read as multislot-binary, and as a plug-in's parcels. */
#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    sf_schema schema = schema_from((uint16_t)(data[0] | data[1] << 8));
    for (sf_format format = SF_MULTISLOT_BINARY; format <= SF_PLUGIN; format++) {
        sf_parse_stats stats = {0};
        sf_error error;
        sf_block *block =
            parse_block(&schema, data + 2, size - 2, &(sf_format_spec){format}, &stats);
        CHECK(!block || sf_block_validate(block, block->bytes, &schema, &error) == SF_OK);
        free(block);
        sf_parse_stats_free(&stats);
    }
    sf_schema_free(&schema);
    return 0;
}
