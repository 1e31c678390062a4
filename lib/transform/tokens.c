#include "transform/tokens.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define HEAD_BYTES (sizeof(uint64_t) + sizeof(uint32_t))

bool sf_token_is_number(const char *text, size_t bytes, uint64_t *number)
{
    bool is_negative = bytes && *text == '-';
    const char *at = text + is_negative, *end = text + bytes;
    if (at == end || (*at == '0' && bytes > 1))
        return false;
    uint64_t whole = 0;
    for (; at < end; at++) {
        unsigned digit = (unsigned)*at - '0';
        if (digit > 9 || __builtin_mul_overflow(whole, 10, &whole) ||
            __builtin_add_overflow(whole, digit, &whole))
            return false;
    }
    *number = is_negative ? -whole : whole;
    return !is_negative || whole <= 1ULL << 63;
}

uint64_t sf_token_key(const char *text, size_t bytes)
{
    uint64_t number;
    return sf_token_is_number(text, bytes, &number) ? number : XXH3_64bits(text, bytes);
}

/* The first entry is for SF_NO_TOKEN, and marks the cache as belonging to this appendix. */
bool sf_recent_tokens_prepare(sf_recent_tokens *recent, sf_bytes *appendix)
{
    size_t count = (size_t)1 << SF_RECENT_TOKEN_BITS;
    if (appendix->count)
        return true;
    if (!sf_vec_reserve(recent, count))
        return false;
    memset(recent->at, 0, count * sizeof *recent->at);
    return sf_appendix_add(appendix, SF_NO_TOKEN, "", 0);
}

bool sf_appendix_add(sf_bytes *appendix, uint64_t key, const char *text, size_t bytes)
{
    if (!sf_vec_reserve(appendix, HEAD_BYTES + bytes))
        return false;
    char *at = mempcpy(appendix->at + appendix->count, &key, sizeof key);
    memcpy(mempcpy(at, &(uint32_t){(uint32_t)bytes}, sizeof(uint32_t)), text, bytes);
    appendix->count += HEAD_BYTES + bytes;
    return true;
}

bool sf_appendix_next(sf_appendix_reader *reader)
{
    if ((size_t)(reader->end - reader->at) < HEAD_BYTES)
        return false;
    memcpy(&reader->key, reader->at, sizeof reader->key);
    memcpy(&reader->bytes, reader->at + sizeof reader->key, sizeof reader->bytes);
    reader->text = reader->at + HEAD_BYTES;
    reader->bytes = (uint32_t)sf_min(reader->bytes, (size_t)(reader->end - reader->text));
    reader->at = reader->text + reader->bytes;
    return true;
}
