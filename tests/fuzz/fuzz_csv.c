/* The first byte chooses a dataset. */
#include "support.h"

static const char datasets[] =
    "{\"datasets\": {"
    "\"header\": {\"format\": \"csv\", \"slots\": ["
    "  {\"name\": \"a\", \"modulo\": 7, \"default\": 1},"
    "  {\"name\": \"b\", \"type\": \"float\", \"shape\": [1], \"default\": 0},"
    "  {\"name\": \"h\", \"from\": \"c\", \"hash\": {\"function\": \"xxh32\", \"prefix\": \"p\"}},"
    "  {\"name\": \"l\", \"from\": \"a\", \"type\": \"float\", \"log\": true},"
    "  {\"name\": \"x\", \"from\": [\"a\", \"c\"], \"hash\": \"xxh3\", \"split\": \"|\"}]},"
    "\"none\": {\"like\": \"header\", \"columns\": [\"a\", \"b\", \"c\"], \"delimiter\": \"\\t\"},"
    "\"odd\": {\"like\": \"header\", \"delimiter\": \"::\", \"decimal\": \",\", \"missing\": "
    "\"NA\"},"
    "\"numbered\": {\"format\": \"csv\", \"prefix\": [\"content\"], \"slots\": ["
    "  {\"name\": \"n\", \"from\": \"{1..2}\", \"shape\": [2], \"parse\": \"hex\"}]},"
    "\"rest\": {\"like\": \"header\", \"columns\": [\"a\", \"b\", \"c...\"]},"
    "\"spaces\": {\"like\": \"rest\", \"delimiter\": \" \"}"
    "}}";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct config *kept;
    check_dataset(datasets, &kept, data, size);
    return 0;
}
