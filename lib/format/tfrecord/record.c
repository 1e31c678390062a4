#include "format/tfrecord/record.h"

#include <isa-l/crc.h>

#define MASK_DELTA 0xA282EAD8U

_Static_assert(SF_MAX_LINE_BYTES <= INT32_MAX, "ISA-L takes a length as an int");
_Static_assert(SF_TFRECORD_HEADER <= SF_HEAD_BYTES, "is_plain sees a whole header");

/* ISA-L 2.30's AVX-512 kernel returns with the vector registers' upper halves in use. The next SSE
 * instruction, and the next AVX one after it, would each stall for longer than the checksum took.
 */
static void clear_upper_halves(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx"))
        __asm__ volatile("vzeroupper");
#endif
}

bool sf_tfrecord_data_is_sound(sf_line data)
{
    uint32_t stored;
    memcpy(&stored, data.end, sizeof stored);
    uint32_t crc = ~crc32_iscsi((uint8_t *)data.start, (int)(data.end - data.start), UINT32_MAX);
    clear_upper_halves();
    return stored == (crc >> 15 | crc << 17) + MASK_DELTA;
}

bool sf_tfrecord_header_is_sound(const char *header)
{
    return sf_tfrecord_data_is_sound((sf_line){header, header + sizeof(uint64_t)});
}

/* Hands a damaged length on, to be reported, rather than wait for so many bytes. */
static size_t whole_records(const void *context, const char *start, size_t bytes, uint64_t *records)
{
    const char *at = start, *end = start + bytes;
    for (sf_line data; sf_tfrecord_data(at, end, &data); at = data.end + SF_TFRECORD_TRAILER)
        ++*records;
    bool is_damaged = end - at >= SF_TFRECORD_HEADER && !sf_tfrecord_header_is_sound(at);
    return is_damaged ? bytes : (size_t)(at - start);
}

const sf_framing sf_tfrecord_framing = {
    .whole = whole_records,
    .is_binary = true,
    .is_plain = sf_tfrecord_header_is_sound,
};
