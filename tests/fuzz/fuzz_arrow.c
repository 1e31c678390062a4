/* What the Parquet reader's process might send, after one byte. */
#include "support.h"

static const char datasets[] =
    "{\"datasets\": {"
    "\"frames\": {\"format\": \"parquet\", \"prefix\": [{\"name\": \"ins_id\", \"from\": \"b\"}], "
    "\"slots\": ["
    "  {\"name\": \"a\", \"modulo\": 7, \"default\": 1},"
    "  {\"name\": \"b\", \"type\": \"float\", \"shape\": [1], \"default\": 0},"
    "  {\"name\": \"h\", \"from\": \"c\", \"hash\": {\"function\": \"xxh32\", \"prefix\": \"p\"}},"
    "  {\"name\": \"l\", \"from\": \"a\", \"type\": \"float\", \"log\": true},"
    "  {\"name\": \"x\", \"from\": [\"a\", \"c\"], \"hash\": \"xxh3\", \"split\": \"|\"}]}"
    "}}";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct config *kept;
    check_dataset(datasets, &kept, data, size);
    return 0;
}
