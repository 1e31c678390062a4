/* The TFRecord container. Each record is
 *
 *     uint64 length | uint32 checksum of the length | data | uint32 checksum of the data
 *
 * and a checksum is a masked CRC32C. There is no marker to find the next record by, so a damaged
 * length ends the file, while damaged data costs one record. */
#pragma once

#include <string.h>

#include "source/chunk.h"

#define SF_TFRECORD_HEADER 12
#define SF_TFRECORD_TRAILER 4

extern const sf_framing sf_tfrecord_framing;

/* The data of the record at `at`. False unless all of the record lies before `end`. */
static inline bool sf_tfrecord_data(const char *at, const char *end, sf_line *data)
{
    uint64_t length;
    size_t left = (size_t)(end - at);
    if (left < SF_TFRECORD_HEADER + SF_TFRECORD_TRAILER)
        return false;
    memcpy(&length, at, sizeof length);
    if (length > left - SF_TFRECORD_HEADER - SF_TFRECORD_TRAILER)
        return false;
    *data = (sf_line){at + SF_TFRECORD_HEADER, at + SF_TFRECORD_HEADER + length};
    return true;
}

/* Each compares with the checksum that follows. */
bool sf_tfrecord_header_is_sound(const char *header);
bool sf_tfrecord_data_is_sound(sf_line data);
