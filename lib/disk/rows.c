#include "disk/rows.h"

static uint64_t first_record_of(const sf_disk *disk, size_t page)
{
    return sf_disk_before(disk, disk->splits->count)[page];
}

uint64_t sf_disk_rows_before(const sf_disk_rows *rows, size_t page)
{
    if (!rows->listed)
        return sf_disk_before(rows->disk, sf_set_of(rows->disk->splits, rows->split))[page];
    uint64_t record = first_record_of(rows->disk, page), count = 0;
    for (uint64_t span = rows->listed->count + 1; span > 1; span -= span / 2)
        count += sf_member(rows->listed, count + span / 2 - 1) < record ? span / 2 : 0;
    return count;
}

size_t sf_disk_rows_find(const sf_disk_rows *rows, uint64_t member)
{
    const sf_disk *disk = rows->disk;
    const uint64_t *before =
        sf_disk_before(disk, sf_set_of(disk->splits, rows->listed ? SF_NO_SPLIT : rows->split));
    uint64_t wanted = rows->listed ? sf_member(rows->listed, member) : member;
    size_t page = 0;
    for (size_t left = disk->total.pages; left > 1; left -= left / 2)
        page += before[page + left / 2] <= wanted ? left / 2 : 0;
    return page;
}

SF_TARGET_CLONES sf_result sf_disk_rows_mark(const sf_disk_rows *rows, size_t nth, uint8_t *marks,
                                             sf_error *error)
{
    sf_disk_page page = rows->disk->pages[nth];
    uint64_t first = sf_disk_rows_before(rows, nth), stop = sf_disk_rows_before(rows, nth + 1);
    uint32_t records = page.stored->records, count = 0;
    uint8_t split = rows->split;
    if (rows->listed) {
        memset(marks, 0, records);
        for (; first < stop; first++)
            marks[sf_member(rows->listed, first) - first_record_of(rows->disk, nth)] = 1;
        return SF_OK;
    }
    bool is_intact = sf_index_read_labels(&page.file->index, page.stored, marks);
    for (size_t row = 0; is_intact && row < records; row++)
        count += marks[row] = marks[row] == split;
    if (is_intact && count == stop - first)
        return SF_OK;
    return sf_disk_fail_damaged(rows->disk, page.file, "some labels fail their checksum", error);
}
