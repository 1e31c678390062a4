/* A token is a cell that is taken as a name: text, or a number. Records hold its 64-bit key. The
 * text that vocabularies need goes in the block's appendix, about once for each token, so a block
 * stands alone wherever it is cached or streamed. Keys and the appendix are stored formats. */
#pragma once

#include "base/vec.h"
#include "block/block.h"

/* The key of no text, which stands for a missing value. */
#define SF_NO_TOKEN 0x2D06800538D394C2ULL

/* Whether the text is a number as it is printed, from -2^63 to 2^64 - 1. A negative one wraps. */
bool sf_token_is_number(const char *text, size_t bytes, uint64_t *number);

/* That number, or else the text's XXH3. */
uint64_t sf_token_key(const char *text, size_t bytes);

/* ---- The appendix: for each token its key, the uint32 size of its text, and the text ---- */

#define SF_RECENT_TOKEN_BITS 15

/* A direct-mapped cache of the keys that an appendix has. A token that it forgets is added twice.
 */
typedef SF_VEC(uint64_t) sf_recent_tokens;

/* Call it before each use of `at`: a new block starts with none. False if memory ran out. */
bool sf_recent_tokens_prepare(sf_recent_tokens *recent, sf_bytes *appendix);

bool sf_appendix_add(sf_bytes *appendix, uint64_t key, const char *text, size_t bytes);

typedef struct {
    const char *at, *end; /* of the rest */
    uint64_t key;
    const char *text;
    uint32_t bytes;
} sf_appendix_reader;

static inline sf_appendix_reader sf_appendix_of(const sf_block *block)
{
    return (sf_appendix_reader){.at = sf_block_appendix(block),
                                .end = (const char *)block + block->bytes};
}

/* Moves to the next token. False at the end. */
bool sf_appendix_next(sf_appendix_reader *reader);
