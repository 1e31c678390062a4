/* Two bytes choose the slots. The vector parser and the portable one must make the same block. */
#include <string.h>

#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    sf_schema schema = schema_from((uint16_t)(data[0] | data[1] << 8));
    sf_tally fast = {0}, portable = {0};
    sf_block *one = parse_block(&schema, data + 2, size - 2, &(sf_grammar){0}, &fast);
    sf_block *other =
        parse_block(&schema, data + 2, size - 2, &(sf_grammar){.portable = true}, &portable);
    CHECK(fast.lines == fast.records + fast.blank + fast.rejected);
    CHECK(memcmp(&fast, &portable, offsetof(sf_tally, bad)) == 0);
    if (one) {
        sf_error error;
        CHECK(sf_block_validate(one, one->bytes, &schema, &error) == SF_OK);
        CHECK(one->bytes == other->bytes && memcmp(one, other, one->bytes) == 0);
    }
    free(one);
    free(other);
    sf_tally_free(&fast);
    sf_tally_free(&portable);
    sf_schema_free(&schema);
    return 0;
}
