/* The order is an LSD radix sort: by a 64-bit prefix of each token, and then by count and class.
 * Texts that agree in that prefix are then sorted by comparison. */
#include "feature/vocabulary.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "transform/tokens.h"

enum {
    NEGATIVE,
    NUMBER,
    TEXT,
    CLASS_BITS = 2,
    DIGIT_BITS = 11,
};

typedef struct {
    uint64_t words[2]; /* the prefix; then the count, inverted, above the class */
    uint64_t key;
    const char *text; /* its uint32 size lies before it, unless the class is NUMBER */
} candidate;

static uint64_t count_of(const candidate *token)
{
    return ~token->words[1] >> CLASS_BITS;
}

static unsigned class_of(const candidate *token)
{
    return token->words[1] & ((1U << CLASS_BITS) - 1);
}

static size_t bytes_of(const candidate *token)
{
    uint32_t bytes = 0;
    if (class_of(token) != NUMBER)
        memcpy(&bytes, token->text - sizeof bytes, sizeof bytes);
    return bytes;
}

static candidate candidate_of(const sf_token_table *texts, sf_key_entry counted)
{
    size_t bytes;
    uint64_t number;
    const char *text = sf_token_table_text(texts, counted.key, &bytes);
    unsigned token_class = !bytes                                     ? NUMBER
                           : sf_token_is_number(text, bytes, &number) ? NEGATIVE
                                                                      : TEXT;
    return (candidate){
        {counted.key, ~counted.value << CLASS_BITS | token_class}, counted.key, text};
}

/* Texts often begin alike, as in "user_17", so a prefix starts where they first differ. */
static void set_prefixes(candidate *tokens, size_t count)
{
    const candidate *first = NULL;
    size_t shared = 0;
    for (const candidate *each = tokens; each < tokens + count; each++) {
        if (class_of(each) != TEXT)
            continue;
        shared = first ? sf_min(shared, bytes_of(each)) : bytes_of(first = each);
        while (memcmp(first->text, each->text, shared) != 0)
            shared--;
    }
    for (candidate *each = tokens; first && each < tokens + count; each++) {
        uint64_t prefix = 0;
        if (class_of(each) != TEXT)
            continue;
        memcpy(&prefix, each->text + shared, sf_min(bytes_of(each) - shared, sizeof prefix));
        each->words[0] = __builtin_bswap64(prefix);
    }
}

static int compare_texts(const void *a, const void *b)
{
    size_t one = bytes_of(a), other = bytes_of(b);
    int order =
        memcmp(((const candidate *)a)->text, ((const candidate *)b)->text, sf_min(one, other));
    return order ? order : (one > other) - (one < other);
}

/* Returns whichever of the two arrays has the result. Bits in which no token differs are skipped.
 */
static candidate *sort(candidate *tokens, candidate *spare, size_t count)
{
    for (size_t word = 0; word < 2; word++) {
        uint64_t differing = 0;
        for (size_t i = 0; i < count; i++)
            differing |= tokens[i].words[word] ^ tokens[0].words[word];
        while (differing) {
            unsigned shift = (unsigned)__builtin_ctzll(differing);
            uint64_t mask = (1U << DIGIT_BITS) - 1;
            size_t starts[(1 << DIGIT_BITS) + 1] = {0};
            for (size_t i = 0; i < count; i++)
                starts[(tokens[i].words[word] >> shift & mask) + 1]++;
            for (size_t digit = 1; digit <= mask; digit++)
                starts[digit] += starts[digit - 1];
            for (size_t i = 0; i < count; i++)
                spare[starts[tokens[i].words[word] >> shift & mask]++] = tokens[i];
            candidate *sorted = spare;
            spare = tokens;
            tokens = sorted;
            differing &= ~(mask << shift);
        }
    }
    for (size_t first = 0, stop = 0; first < count; first = stop) {
        while (stop < count &&
               memcmp(tokens[stop].words, tokens[first].words, sizeof tokens->words) == 0)
            stop++;
        if (stop - first > 1)
            qsort(tokens + first, stop - first, sizeof *tokens, compare_texts);
    }
    return tokens;
}

/* With `tokens` NULL it only counts them. */
static size_t find_candidates(sf_vocabulary_source source, candidate *tokens)
{
    const sf_key_table *known =
        source.kept ? &source.earlier->ids[source.kept - source.earlier->entries] : NULL;
    size_t count = 0;
    for (size_t shard = 0; shard < source.counts->count; shard++) {
        const sf_key_table *table = &source.counts->shards[shard].table;
        const sf_key_entry *counted = sf_key_table_entries(table);
        for (const sf_key_entry *end = counted + sf_key_table_size(table); counted < end;
             counted++) {
            if (counted->value < source.settings->min_count || counted->key == SF_NO_TOKEN ||
                (known && sf_key_table_probe(known, counted->key)->value))
                continue;
            if (tokens)
                tokens[count] = candidate_of(source.texts, *counted);
            count++;
        }
    }
    return count;
}

static sf_fit_token token_at(sf_vocabulary_source source, const candidate *added, uint64_t nth)
{
    uint64_t kept = source.kept ? source.kept->count : 0;
    if (nth >= kept) {
        added += nth - kept;
        return (sf_fit_token){added->key, count_of(added), added->text, bytes_of(added)};
    }
    sf_fit_token token = sf_fit_token_at(source.earlier, source.kept, nth);
    token.count += sf_token_table_probe(source.counts, token.key)->value;
    return token;
}

static sf_result write_tokens(sf_vocabulary_source source, const candidate *added, uint64_t count,
                              sf_pool *pool, sf_region *data, uint64_t *bytes, sf_error *error)
{
    *bytes = 3 * count * sizeof(uint64_t);
    for (uint64_t i = 0; i < count; i++)
        *bytes += token_at(source, added, i).bytes;
    SF_TRY(sf_region_allocate(data, pool, SF_PASSES, *bytes, error));
    uint64_t *keys = data->at, *counts = keys + count, *ends = counts + count, end = 0;
    for (uint64_t i = 0; i < count; i++) {
        sf_fit_token token = token_at(source, added, i);
        memcpy((char *)(ends + count) + end, token.text, token.bytes);
        keys[i] = token.key;
        counts[i] = token.count;
        ends[i] = end += token.bytes;
    }
    return SF_OK;
}

sf_result sf_vocabulary_write(sf_vocabulary_source source, sf_pool *pool, sf_region *data,
                              uint64_t *bytes, uint64_t *count, sf_error *error)
{
    size_t found = find_candidates(source, NULL);
    uint64_t kept = source.kept ? source.kept->count : 0;
    *count = sf_max(kept, sf_min(kept + found, source.settings->max_size));
    if (*count > SF_MAX_TOKENS)
        return sf_fail(error, SF_LIMIT,
                       "%" PRIu64 " tokens are too many: set min_count or max_size", *count);
    sf_region scratch;
    SF_TRY(sf_region_allocate(&scratch, pool, SF_PASSES, 2 * found * sizeof(candidate), error));
    candidate *tokens = scratch.at;
    find_candidates(source, tokens);
    set_prefixes(tokens, found);
    tokens = sort(tokens, tokens + found, found);
    sf_result result = write_tokens(source, tokens, *count, pool, data, bytes, error);
    sf_region_free(&scratch);
    return result;
}
