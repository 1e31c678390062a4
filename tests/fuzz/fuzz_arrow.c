/* One byte, and then Arrow frames, as a decoder or a client might send them. */
#include <string.h>

#include "format/arrow/frame.h"
#include "support.h"

#define COLUMNS 3
#define MOST_NULLS 4096

static const char datasets[] =
    "{\"datasets\": {"
    "\"frames\": {\"format\": \"parquet\", \"slots\": ["
    "  {\"name\": \"a\", \"modulo\": 7, \"default\": 1},"
    "  {\"name\": \"b\", \"type\": \"float\", \"shape\": [1], \"default\": 0},"
    "  {\"name\": \"h\", \"from\": \"c\", \"hash\": {\"function\": \"xxh32\", \"prefix\": \"p\"}},"
    "  {\"name\": \"l\", \"from\": \"a\", \"type\": \"float\", \"log\": true},"
    "  {\"name\": \"x\", \"from\": [\"a\", \"c\"], \"hash\": \"xxh3\", \"split\": \"|\"}]},"
    "\"keyed\": {\"like\": \"frames\", \"prefix\": [{\"name\": \"ins_id\", \"from\": \"b\"}]},"
    "\"plain\": {\"format\": \"parquet\", \"missing\": [\"-1\", \"nan\", \"ab\"], \"slots\": ["
    "  {\"name\": \"a\", \"default\": 0},"
    "  {\"name\": \"t\", \"from\": \"b\", \"unit\": \"s\"},"
    "  {\"name\": \"h\", \"from\": \"c\", \"hash\": \"farmhash\", \"modulo\": 9}]}"
    "}}";

/* Nulls take no bytes, so a short frame may hold millions. The daemon's pool bounds those, but
 * there is none here. */
static bool has_many_nulls(const uint8_t *data, size_t size)
{
    struct {
        sf_frame frame;
        sf_frame_column columns[COLUMNS];
    } head;
    for (size_t at = 1; at + sizeof head <= size; at += head.frame.bytes) {
        memcpy(&head, data + at, sizeof head);
        if (!sf_frame_size(&head.frame))
            break;
        for (size_t i = 0; head.frame.kind == SF_FRAME_ROWS && i < COLUMNS; i++)
            if (head.columns[i].type == SF_ARROW_NULL && head.columns[i].count > MOST_NULLS)
                return true;
    }
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct config *kept;
    if (!has_many_nulls(data, size))
        check_dataset(datasets, &kept, data, size);
    return 0;
}
