/* The input is pairs of an offset and a byte, which damage a good block. Whatever the validator
 * then passes must be safe to read. */
#include <string.h>

#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const texts[] = {"1 id 1 7 2 8 9\n1 ab 1 8 2 1 2",
                                        "1 id 1 7 0\n1 other 1 99999999999 3 1 2 3"};
    const char *text = texts[size % 2];
    sf_schema schema = schema_from((5 | 2 << 3) << 1);
    sf_block *block =
        parse_block(&schema, text, strlen(text), &(sf_format_spec){0}, &(sf_parse_stats){0});
    size_t bytes = block->bytes;
    for (size_t i = 0; i + 1 < size; i += 2)
        ((uint8_t *)block)[data[i] % bytes] = data[i + 1];

    sf_error error;
    bool valid = sf_block_validate(block, bytes, &schema, &error) == SF_OK;
    for (uint32_t row = 0; valid && row < block->records; row++) {
        const char *record = sf_block_record(block, row);
        size_t length = sf_record_convert(block, record, block, NULL);
        CHECK((size_t)(record - (char *)block) + length + SF_BLOCK_SLACK <= bytes);
    }
    free(block);
    sf_schema_free(&schema);
    return 0;
}
