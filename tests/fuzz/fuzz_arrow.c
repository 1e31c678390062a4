/* One byte, and then Arrow frames, as a decoder or a client might send them. */
#include "support.h"

static const char datasets[] =
    "{\"datasets\": {"
    "\"frames\": {\"format\": \"parquet\", \"slots\": ["
    "  {\"name\": \"a\", \"modulo\": 7, \"default\": 1},"
    "  {\"name\": \"b\", \"type\": \"float\", \"shape\": [1], \"default\": 0},"
    "  {\"name\": \"h\", \"from\": \"c\", \"hash\": {\"function\": \"xxh32\", \"prefix\": \"p\"}},"
    "  {\"name\": \"l\", \"from\": \"a\", \"type\": \"float\", \"log\": true},"
    "  {\"name\": \"x\", \"from\": [\"a\", \"c\"], \"hash\": \"xxh3\", \"split\": \"|\"}]},"
    "\"keyed\": {\"like\": \"frames\", \"prefix\": [{\"name\": \"ins_id\", \"from\": \"b\"}]},"
    "\"plain\": {\"format\": \"parquet\", \"missing\": [\"-1\", \"nan\", \"ab\"], \"slots\": ["
    "  {\"name\": \"a\", \"default\": 0},"
    "  {\"name\": \"t\", \"from\": \"b\", \"unit\": \"s\"},"
    "  {\"name\": \"h\", \"from\": \"c\", \"hash\": \"farmhash\", \"modulo\": 9}]}"
    "}}";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct config *kept;
    check_dataset(datasets, &kept, data, size);
    return 0;
}
