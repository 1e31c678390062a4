/* The first byte chooses a dataset. */
#include "support.h"

static const char datasets[] =
    "{\"datasets\": {"
    "\"pairs\": {\"format\": \"name:value\", \"slots\": ["
    "  {\"name\": \"a\", \"modulo\": 7, \"default\": 1},"
    "  {\"name\": \"b\", \"type\": \"float\", \"shape\": [1], \"default\": 0},"
    "  {\"name\": \"h\", \"from\": \"c\", \"hash\": {\"function\": \"xxh32\", \"prefix\": \"p\"}},"
    "  {\"name\": \"l\", \"from\": \"a\", \"type\": \"float\", \"log\": true},"
    "  {\"name\": \"x\", \"from\": [\"a\", \"c\"], \"hash\": \"xxh3\", \"split\": \"|\"}]},"
    "\"reversed\": {\"like\": \"pairs\", \"format\": \"value:name\", \"prefix\": [\"ins_id\"]},"
    "\"svm\": {\"format\": \"libsvm\", \"slots\": ["
    "  {\"name\": \"label\", \"shape\": [1]},"
    "  {\"name\": \"ids\", \"max_length\": 3},"
    "  {\"name\": \"weights\", \"type\": \"float\"}]},"
    "\"ffm\": {\"format\": \"libffm\", \"slots\": ["
    "  {\"name\": \"fields\"},"
    "  {\"name\": \"{0..2}\", \"buckets\": [0, 1]}]},"
    "\"multislot\": {\"prefix\": [\"ins_id\"], \"slots\": ["
    "  {\"name\": \"a\", \"max_id\": 99},"
    "  {\"name\": \"d\", \"shape\": [2], \"default\": [1, 2]}]}"
    "}}";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct config *kept;
    check_dataset(datasets, &kept, data, size);
    return 0;
}
