#include "feature/export_file.h"

#include <inttypes.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

_Static_assert(sizeof(sf_export_header) == 32, "a stored format");

uint64_t sf_export_checksum(const sf_export_header *header)
{
    return XXH3_64bits(&header->bytes, header->bytes - offsetof(sf_export_header, bytes));
}

bool sf_export_add_array(sf_export_sections *sections, const sf_array *array)
{
    sf_export_section offsets = {array->offsets.at, array->offsets.count * sizeof(uint32_t)},
                      values = {array->values.at, sf_array_count(array) * array->value_bytes};
    return sf_vec_push(sections, offsets) && sf_vec_push(sections, values);
}

size_t sf_export_write(const sf_export_sections *sections, void *image)
{
    sf_export_header *header = image;
    size_t at = sizeof *header + sections->count * sizeof(sf_export_extent);
    for (size_t i = 0; i < sections->count; i++) {
        sf_export_section section = sections->at[i];
        if (image)
            ((sf_export_extent *)(header + 1))[i] = (sf_export_extent){at, section.bytes};
        if (image && section.bytes)
            memcpy((char *)image + at, section.at, section.bytes);
        at += sf_round_up(section.bytes, 8);
    }
    if (image) {
        *header = (sf_export_header){SF_EXPORT_MAGIC, SF_EXPORT_VERSION, 0, at, sections->count};
        header->checksum = sf_export_checksum(header);
    }
    return at;
}

sf_result sf_export_check(const void *image, size_t bytes, sf_error *error)
{
    const sf_export_header *header = image;
    if (bytes < sizeof *header || header->magic != SF_EXPORT_MAGIC)
        return sf_fail(error, SF_DATA, "it is not an export; `slotfeedctl export` makes one");
    if (header->version != SF_EXPORT_VERSION)
        return sf_fail(error, SF_DATA,
                       "the export has version %" PRIu32 ", and this slotfeed reads %d",
                       header->version, SF_EXPORT_VERSION);
    const sf_export_extent *extents = (const sf_export_extent *)(header + 1);
    bool is_sound = header->bytes == bytes && header->checksum == sf_export_checksum(header) &&
                    header->sections >= SF_EXPORT_ARRAYS &&
                    header->sections <= (bytes - sizeof *header) / sizeof *extents;
    for (size_t i = 0; is_sound && i < header->sections; i++)
        is_sound = extents[i].at % 8 == 0 && extents[i].at <= bytes &&
                   extents[i].bytes <= bytes - extents[i].at;
    return is_sound ? SF_OK : sf_fail(error, SF_DATA, "the export is damaged or cut off");
}

sf_export_section sf_export_section_at(const void *image, uint64_t number)
{
    const sf_export_header *header = image;
    sf_export_extent extent = ((const sf_export_extent *)(header + 1))[number];
    return (sf_export_section){(const char *)image + extent.at, extent.bytes};
}

bool sf_export_view_array(const void *image, uint64_t first, uint64_t rows, const sf_slot *slot,
                          sf_array *array)
{
    if (first >= ((const sf_export_header *)image)->sections - 1 || !rows || rows > UINT32_MAX)
        return false;
    sf_export_section offsets = sf_export_section_at(image, first),
                      values = sf_export_section_at(image, first + 1);
    size_t count = values.bytes / sf_value_bytes(slot->kind);
    *array = (sf_array){
        .rows = rows,
        .value_bytes = sf_value_bytes(slot->kind),
        .length = (uint32_t)(count / rows),
        .offsets = {.at = (uint32_t *)offsets.at, .count = offsets.bytes / sizeof(uint32_t)},
        .values = {.at = (char *)values.at, .count = values.bytes}};
    const uint32_t *starts = offsets.at;
    bool is_fixed = sf_slot_is_fixed(slot);
    if (!array->offsets.count)
        return count == sf_array_count(array) && (!is_fixed || array->length == slot->width);
    bool is_sound = array->offsets.count == rows + 1 && starts[0] == 0 && starts[rows] == count;
    for (size_t row = 0; is_sound && row < rows; row++)
        is_sound = starts[row] <= starts[row + 1] &&
                   (!is_fixed || starts[row + 1] - starts[row] == slot->width);
    return is_sound;
}
