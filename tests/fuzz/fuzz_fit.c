/* The input is a fit file, whose size and checksum are mended. All of one that opens can be read.
 */
#include "feature/fit.h"
#include "support.h"

static void read_entry(const sf_fit *fit, const sf_fit_entry *entry)
{
    CHECK(sf_fit_find(fit, entry->name));
    if (entry->kind != SF_STANDARDIZE)
        CHECK(sf_fit_max_id(fit, entry) <= entry->count + 1);
    for (uint64_t nth = 0; entry->kind == SF_VOCABULARY && nth < entry->count; nth++) {
        sf_fit_token token = sf_fit_token_at(fit, entry, nth);
        uint64_t id;
        CHECK(token.text + token.bytes <= (const char *)fit->header + fit->header->bytes);
        sf_key_table_look_up(&fit->ids[entry - fit->entries], &token.key, 1, UINT64_MAX, 0, &id);
        CHECK(id == nth + SF_FIRST_TOKEN_ID);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sf_fit_header *image = memcpy(malloc(size), data, size);
    if (size >= sizeof *image) {
        image->bytes = size;
        image->checksum = sf_fit_checksum(image);
    }
    sf_pool *pool = sf_pool_new(64 * SF_MIB, 0);
    sf_fit fit;
    if (sf_fit_open(&fit, image, size, pool, &(sf_error){0}) == SF_OK)
        for (size_t i = 0; i < fit.header->entries; i++)
            read_entry(&fit, &fit.entries[i]);
    sf_fit_close(&fit);
    CHECK(sf_pool_get_usage(pool).passes == 0);
    sf_pool_free(pool);
    free(image);
    return 0;
}
