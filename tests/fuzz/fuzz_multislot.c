/* Two bytes choose the slots. */
#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    sf_schema schema = schema_from((uint16_t)(data[0] | data[1] << 8));
    check_both_parsers(&schema, (sf_format_spec){0}, data + 2, size - 2);
    sf_schema_free(&schema);
    return 0;
}
