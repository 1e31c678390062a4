/* One byte, and then records that each start with a length of one byte. This frames them with good
 * checksums, which a fuzzer would never find, unless the first byte is 0: then the rest is a file.
 */
#include <isa-l/crc.h>

#include "support.h"

static const char datasets[] =
    "{\"datasets\": {"
    "\"examples\": {\"format\": \"tfrecord\", \"slots\": ["
    "  {\"name\": \"a\", \"modulo\": 7, \"default\": 1},"
    "  {\"name\": \"b\", \"type\": \"float\"},"
    "  {\"name\": \"b.lengths\"},"
    "  {\"name\": \"h\", \"from\": \"c\", \"hash\": \"farmhash\"},"
    "  {\"name\": \"x\", \"from\": [\"a\", \"c\"], \"hash\": \"xxh32\", \"split\": \"|\"}]},"
    "\"keyed\": {\"like\": \"examples\", \"prefix\": [{\"name\": \"ins_id\", \"from\": \"c\"}]}"
    "}}";

static uint8_t *put_with_checksum(uint8_t *out, const void *data, size_t size)
{
    memcpy(out, data, size);
    uint32_t crc = ~crc32_iscsi(out, (int)size, UINT32_MAX);
    uint32_t masked = (crc >> 15 | crc << 17) + 0xA282EAD8U;
    return mempcpy(out + size, &masked, sizeof masked);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct config *kept;
    if (size == 0 || data[0] == 0) {
        check_dataset(datasets, &kept, data, size);
        return 0;
    }
    uint8_t *file = malloc(17 * size), *out = file;
    *out++ = data[0];
    for (size_t at = 1; at < size;) {
        uint64_t length = sf_min(data[at], size - at - 1);
        out = put_with_checksum(out, &length, sizeof length);
        out = put_with_checksum(out, data + at + 1, length);
        at += 1 + length;
    }
    check_dataset(datasets, &kept, file, (size_t)(out - file));
    free(file);
    return 0;
}
