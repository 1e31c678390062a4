#include "format/plugin/frames.h"

static const sf_block *block_in(const sf_parcel_header *parcel)
{
    return (const sf_block *)((const sf_bad_line *)(parcel + 1) + parcel->bad_lines);
}

static bool is_sound(const sf_parcel_header *parcel)
{
    return parcel->magic == SF_PARCEL_MAGIC &&
           parcel->bad_lines == sf_min(parcel->rejected, SF_BAD_LINES_KEPT) &&
           parcel->block_bytes <= UINT32_MAX &&
           (parcel->block_bytes == 0 || parcel->block_bytes >= sizeof(sf_block));
}

static size_t size_of(const sf_parcel_header *parcel)
{
    return sizeof *parcel + parcel->bad_lines * sizeof(sf_bad_line) +
           sf_round_up(parcel->block_bytes, 8);
}

/* A damaged header takes all that follows, so that parsing reports it. */
size_t sf_parcels_whole(const void *context, const char *data, size_t bytes, uint64_t *records)
{
    size_t whole = 0;
    while (bytes - whole >= sizeof(sf_parcel_header)) {
        const sf_parcel_header *parcel = (const sf_parcel_header *)(data + whole);
        if (!is_sound(parcel))
            return bytes;
        if (size_of(parcel) > bytes - whole)
            break;
        *records += parcel->block_bytes ? block_in(parcel)->records : 0;
        whole += size_of(parcel);
    }
    return whole;
}

void sf_parcels_bookmark(sf_chunk chunk, sf_bookmark *bookmark)
{
    for (size_t at = 0; at + sizeof(sf_parcel_header) <= chunk.bytes;) {
        const sf_parcel_header *parcel = (const sf_parcel_header *)(chunk.text + at);
        if (!is_sound(parcel))
            return;
        *bookmark = parcel->bookmark;
        at += size_of(parcel);
    }
}

static sf_result take_block(sf_intake *intake, const sf_parcel_header *parcel, sf_error *error)
{
    const sf_schema *schema = intake->written;
    const sf_block *block = block_in(parcel);
    SF_TRY(sf_block_validate(block, parcel->block_bytes, schema, error));
    if (block->records > SF_MAX_PARCEL_RECORDS)
        return sf_fail(error, SF_DATA, "a block is damaged: it has too many records");
    uint32_t row = intake->skip;
    for (; row < block->records && !sf_intake_stops_at(intake, (const char *)parcel); row++) {
        if (!sf_intake_wants(intake))
            continue;
        sf_record_spans(block, sf_block_record(block, row), schema->field_count, intake->spans);
        for (uint32_t i = 0; i < schema->fields[SF_FLOATS]; i++) {
            uint32_t field = schema->fields[SF_IDS] + i;
            SF_TRY(sf_check_span(schema->by_field[field], intake->spans[field], error));
        }
        if (!sf_intake_keep_spans(intake, intake->tally->lines + 1))
            return sf_fail_memory(error);
    }
    intake->skip = intake->rest ? row : 0;
    return SF_OK;
}

static bool take_counts(sf_tally *tally, const sf_parcel_header *parcel)
{
    sf_bad_line bad[SF_BAD_LINES_KEPT];
    memcpy(bad, parcel + 1, parcel->bad_lines * sizeof *bad);
    for (uint32_t i = 0; i < parcel->bad_lines; i++)
        bad[i].reason[sizeof bad->reason - 1] = '\0';
    return sf_tally_append(tally, &(sf_tally){parcel->bytes, parcel->lines, 0, parcel->blank,
                                              parcel->rejected, .bad = {bad, parcel->bad_lines}});
}

sf_result sf_parcels_parse(sf_intake *intake, sf_chunk chunk, sf_error *error)
{
    for (size_t at = 0; at < chunk.bytes;) {
        const sf_parcel_header *parcel = (const sf_parcel_header *)(chunk.text + at);
        if (chunk.bytes - at < sizeof *parcel || !is_sound(parcel) ||
            size_of(parcel) > chunk.bytes - at)
            return sf_fail(error, SF_DATA, "the plug-in's output is damaged");
        if (parcel->block_bytes)
            SF_TRY(take_block(intake, parcel, error));
        if (intake->rest)
            break;
        if (!take_counts(intake->tally, parcel))
            return sf_fail_memory(error);
        at += size_of(parcel);
    }
    return SF_OK;
}
