/* The input is an export, whose size and checksums are mended; or else it is records, for the first
 * export that opened. A call that succeeds gives a batch that holds its columns. */
#include <unistd.h>

#include "feature/export_file.h"
#include "feature/fit.h"
#include "slotfeed_transform.h"
#include "support.h"

static const char lines[] = "ann,7,7|8,2.5,30,1\nbob,,5,,,0\n";
static const char objects[] = "{\"item\": 8, \"cart\": [9, 18446744073709551615], \"label\": 1}";

static void mend(sf_export_header *image, size_t size)
{
    image->bytes = size;
    image->checksum = sf_export_checksum(image);
    if (sf_export_check(image, size, &(sf_error){0}) != SF_OK)
        return;
    sf_export_section section = sf_export_section_at(image, SF_EXPORT_FIT);
    sf_fit_header *fit = (sf_fit_header *)section.at;
    if (section.bytes >= sizeof *fit && section.at > (void *)(image + 1)) {
        fit->bytes = section.bytes;
        fit->checksum = sf_fit_checksum(fit);
    }
    image->checksum = sf_export_checksum(image);
}

static void check_batch(const sf_batch *batch)
{
    for (const sf_column *each = batch->columns; each < batch->columns + batch->column_count;
         each++) {
        const int64_t *offsets = sf_offsets(batch, each);
        CHECK(each->values_at <= batch->data_bytes);
        CHECK(!offsets || offsets[batch->size] == each->shape[0]);
    }
    sf_batch_release(batch);
}

static void apply(sf_transformer *transformer, const char *text, size_t bytes)
{
    const sf_batch *batch;
    if (sf_transform_text(transformer, text, bytes, &batch, &(sf_error){0}) == SF_OK)
        check_batch(batch);
    if (sf_transform_json(transformer, text, bytes, &batch, &(sf_error){0}) == SF_OK)
        check_batch(batch);
}

static sf_transformer *open_mended(const uint8_t *data, size_t size)
{
    sf_export_header *image = memcpy(malloc(size), data, size);
    mend(image, size);
    memory_file file = file_of(image, size);
    sf_transformer *opened = NULL;
    sf_transformer_open(file.path, NULL, &opened, &(sf_error){0});
    close(file.fd);
    free(image);
    return opened;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static sf_transformer *first;
    if (size < sizeof(sf_export_header) || memcmp(data, "SFEX", 4) != 0) {
        if (first)
            apply(first, (const char *)data, size);
        return 0;
    }
    sf_transformer *all = open_mended(data, size), *some = NULL;
    sf_transformer_options options = {.struct_size = sizeof options,
                                      .slots = (const char *[]){"cart.brand.size", "pair"},
                                      .slot_count = 2};
    if (all)
        sf_transformer_derive(all, &options, &some, &(sf_error){0});
    sf_transformer *both[] = {all, some};
    for (size_t i = 0; i < SF_COUNT(both) && both[i]; i++) {
        apply(both[i], lines, strlen(lines));
        apply(both[i], objects, strlen(objects));
    }
    sf_transformer_close(some);
    if (first)
        sf_transformer_close(all);
    else
        first = all;
    return 0;
}
