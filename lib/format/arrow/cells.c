/* Every loop here runs down one column, and no null decides a branch. */
#include "format/arrow/cells.h"

#include <math.h>
#include <stdlib.h>

#include "base/number.h"

/* ---- Missing numbers ---- */

static bool add_word(sf_missing_numbers *self, const char *word)
{
    const char *end = strchr(word, '\0');
    double real;
    uint64_t id;
    if (word == end || sf_parse_double(word, end, &real) == SF_NUMBER_MALFORMED)
        return true;
    self->has_nan |= isnan(real);
    if (!isnan(real) && !sf_vec_push(&self->reals, real))
        return false;
    if (sf_parse_whole(word, end, '.', 64, &id) != SF_NUMBER_OK)
        return true;
    return (real < 0 || sf_vec_push(&self->unsigned_ids, id)) &&
           ((real >= 0 && id > INT64_MAX) || sf_vec_push(&self->signed_ids, id));
}

bool sf_missing_numbers_init(sf_missing_numbers *self, const sf_strings *words)
{
    *self = (sf_missing_numbers){0};
    for (size_t i = 0; i < words->count; i++)
        if (!add_word(self, words->at[i]))
            return false;
    return true;
}

void sf_missing_numbers_free(sf_missing_numbers *self)
{
    free(self->reals.at);
    free(self->signed_ids.at);
    free(self->unsigned_ids.at);
}

static bool may_be_missing(const sf_missing_numbers *self, const sf_cell_batch_column *column)
{
    return column->type == SF_REALS ? self->has_nan || self->reals.count
                                    : self->signed_ids.count || self->unsigned_ids.count;
}

SF_ALWAYS_INLINE void mark_missing(const sf_missing_numbers *self, sf_arrow_type type,
                                   const sf_cell *cells, size_t count, bool *restrict gaps)
{
    if (type < SF_ARROW_F32) {
        bool is_signed = type < SF_ARROW_U8;
        const uint64_t *ids = is_signed ? self->signed_ids.at : self->unsigned_ids.at;
        for (size_t n = is_signed ? self->signed_ids.count : self->unsigned_ids.count; n--;)
            for (size_t i = 0; i < count; i++)
                gaps[i] |= cells[i].whole == ids[n];
        return;
    }
    for (size_t i = 0; self->has_nan && i < count; i++)
        gaps[i] |= isnan(cells[i].real);
    for (size_t n = 0; n < self->reals.count; n++) {
        double real = type == SF_ARROW_F32 ? (float)self->reals.at[n] : self->reals.at[n];
        for (size_t i = 0; i < count; i++)
            gaps[i] |= cells[i].real == real;
    }
}

/* ---- Values ---- */

/* Some of one column's values. */
typedef struct {
    const sf_frame *frame;
    const sf_frame_column *column;
    size_t first, count;
} value_run;

/* Turns eight bits of validity into eight bools at once. `gaps` has room for whole eights. */
SF_ALWAYS_INLINE void read_nulls(value_run run, bool *restrict gaps)
{
    const uint8_t *validity = sf_frame_at(run.frame, run.column->validity_at);
    if (!validity) {
        memset(gaps, run.column->type == SF_ARROW_NULL, run.count);
        return;
    }
    size_t bit = run.first + run.column->first_bit;
    for (size_t i = 0; i < run.count; i += 8) {
        uint16_t pair; /* the chunk's margin may be read */
        memcpy(&pair, validity + (bit + i) / 8, sizeof pair);
        uint64_t nulls = (uint8_t) ~(pair >> bit % 8) * 0x0101010101010101ULL;
        nulls = ((nulls & 0x8040201008040201ULL) + 0x7F7F7F7F7F7F7F7FULL) >> 7;
        nulls &= 0x0101010101010101ULL;
        memcpy(gaps + i, &nulls, sizeof nulls);
    }
}

#define WIDEN(stored, member, wide)                                                                \
    for (size_t i = 0; i < run.count; i++)                                                         \
        cells[i].member = (wide)((const stored *)values)[i];                                       \
    break

/* Also fetches the next run, since there are more columns than the CPU has prefetch streams. */
SF_ALWAYS_INLINE const void *find_numbers(value_run run)
{
    size_t width = sf_arrow_width(run.column->type), bytes = run.count * width;
    const char *values = (const char *)run.frame + run.column->values_at + run.first * width;
    for (size_t at = 0; at < bytes; at += SF_CACHE_LINE)
        __builtin_prefetch(values + bytes + at, 0, 2);
    return values;
}

SF_ALWAYS_INLINE void read_numbers(value_run run, const void *values, sf_cell *restrict cells)
{
    switch ((sf_arrow_type)run.column->type) {
    case SF_ARROW_I8:
        WIDEN(int8_t, whole, uint64_t); // NOLINT(bugprone-signed-char-misuse,cert-str34-c)
    case SF_ARROW_I16: WIDEN(int16_t, whole, uint64_t);
    case SF_ARROW_I32: WIDEN(int32_t, whole, uint64_t);
    case SF_ARROW_U8: WIDEN(uint8_t, whole, uint64_t);
    case SF_ARROW_U16: WIDEN(uint16_t, whole, uint64_t);
    case SF_ARROW_U32: WIDEN(uint32_t, whole, uint64_t);
    case SF_ARROW_F32: WIDEN(float, real, double);
    case SF_ARROW_NULL: memset(cells, 0, run.count * sizeof *cells); break;
    default: WIDEN(uint64_t, whole, uint64_t);
    }
}

/* Tokens point into the frame, so no text is copied. */
SF_ALWAYS_INLINE void read_tokens(const char *text, value_run run, sf_cell *restrict cells)
{
    const uint32_t *offsets = sf_frame_at(run.frame, run.column->offsets_at);
    uint32_t shift = (uint32_t)((const char *)run.frame - text) + run.column->text_at - offsets[0];
    offsets += run.first;
    for (size_t i = 0; i < run.count; i++)
        cells[i].token = (sf_token){offsets[i] + shift - 1, offsets[i + 1] + shift};
    if (run.column->type != SF_ARROW_STRING)
        return;
    uint8_t has_spaces = 0;
    const uint8_t *end = (const uint8_t *)text + (uint32_t)(offsets[run.count] + shift);
    for (const uint8_t *at = (const uint8_t *)text + (uint32_t)(offsets[0] + shift); at < end; at++)
        has_spaces |= *at <= ' ';
    for (size_t i = 0; has_spaces && i < run.count; i++)
        sf_token_trim(text, &cells[i].token);
}

/* A null gets the last entry, which is empty. False if an index is beyond the dictionary. */
SF_ALWAYS_INLINE bool read_indices(value_run run, sf_cell_batch_column *column)
{
    const uint32_t *given = sf_frame_at(run.frame, run.column->values_at);
    const sf_cell *entries = column->dictionary.at;
    const bool *gaps = column->gaps.at;
    uint32_t *restrict indices = column->indices.at, null = run.column->entries, is_beyond = 0;
    for (size_t i = 0; i < run.count; i++) {
        uint32_t index = given[run.first + i];
        is_beyond |= (index >= null) & !gaps[i];
        indices[i] = (gaps[i] | (index > null)) ? null : index;
    }
    sf_cell *restrict cells = column->cells.at;
    for (size_t i = 0; i < run.count; i++)
        cells[i] = entries[indices[i]];
    return !is_beyond;
}

/* Leaves in `gaps` which cells are missing, and says whether any is. */
SF_ALWAYS_INLINE bool read_text(sf_cell_batch *batch, value_run run, sf_cell_batch_column *column)
{
    sf_cell *restrict cells = column->cells.at;
    bool *restrict gaps = column->gaps.at;
    read_nulls(run, gaps);
    if (!run.column->entries) {
        read_tokens(batch->text, run, cells);
        for (size_t i = 0; run.column->validity_at && i < run.count; i++)
            cells[i].token.after = gaps[i] ? cells[i].token.before + 1 : cells[i].token.after;
    } else if (!read_indices(run, column)) {
        for (size_t row = 0; row < batch->rows; row++)
            sf_cell_batch_reject(batch, row, "a dictionary's index near this row is damaged");
    }
    uint8_t has_gaps = 0;
    for (size_t i = 0; i < run.count; i++)
        has_gaps |= gaps[i] = cells[i].token.after - cells[i].token.before == 1;
    return has_gaps;
}

/* Likewise. A missing number becomes 0, which no transform's bulk path minds. */
SF_ALWAYS_INLINE bool read_typed(const sf_missing_numbers *missing, value_run run,
                                 sf_cell_batch_column *column)
{
    sf_cell *restrict cells = column->cells.at;
    bool *restrict gaps = column->gaps.at;
    bool is_full = !run.column->validity_at && run.column->type != SF_ARROW_NULL &&
                   !may_be_missing(missing, column);
    const void *values = find_numbers(run);
    if (is_full && sf_arrow_width(run.column->type) == sizeof(sf_cell))
        column->borrowed = values;
    else if (is_full && run.column->type == SF_ARROW_F32)
        column->float_bits = values;
    else
        read_numbers(run, values, cells);
    if (is_full)
        return false;
    read_nulls(run, gaps);
    mark_missing(missing, run.column->type, cells, run.count, gaps);
    const uint8_t *is_gap = (const uint8_t *)gaps;
    uint8_t has_gaps = 0;
    for (size_t i = 0; i < run.count; i++)
        has_gaps |= is_gap[i];
    for (size_t i = 0; has_gaps && i < run.count; i++)
        cells[i].whole &= (uint64_t)is_gap[i] - 1;
    return has_gaps;
}

/* ---- Rows ---- */

/* As in a CSV cell, an empty string alone is a missing cell, and no list. */
static void drop_lone_empties(sf_cell_batch_column *column, size_t rows)
{
    size_t kept = 0;
    for (size_t row = 0, nth = 0; row < rows; row++) {
        size_t end = nth + column->counts[row];
        if (column->counts[row] == 1 && column->gaps.at[nth]) {
            column->counts[row] = 0;
            nth = end;
        }
        for (; nth < end; nth++, kept++) {
            column->cells.at[kept] = column->cells.at[nth];
            if (column->dictionary.count)
                column->indices.at[kept] = column->indices.at[nth];
        }
    }
    column->cells.count = kept;
}

SF_ALWAYS_INLINE void fill_column(sf_cell_batch *batch, const sf_frame *frame, uint32_t first,
                                  const sf_missing_numbers *missing, size_t number)
{
    sf_cell_batch_column *column = &batch->columns[number];
    value_run run = {frame, &sf_frame_columns(frame)[number], first, batch->rows};
    const uint32_t *lists = sf_frame_at(frame, run.column->lists_at);
    if (lists) {
        run.first = lists[first] - lists[0];
        run.count = lists[first + batch->rows] - lists[first];
    }
    size_t room = run.count + SF_VECTOR_SLACK;
    if (!sf_vec_reserve(&column->cells, room) || !sf_vec_reserve(&column->gaps, room) ||
        (run.column->entries && !sf_vec_reserve(&column->indices, room))) {
        batch->failed = true;
        return;
    }
    bool is_text = column->type == SF_TOKENS;
    bool has_gaps = is_text ? read_text(batch, run, column) : read_typed(missing, run, column);
    column->cells.count = run.count;
    column->has_gaps = has_gaps;
    column->shape = lists ? SF_LISTS : has_gaps ? SF_SCALARS : SF_FULL_SCALARS;

    uint32_t *restrict counts = column->counts;
    const uint8_t *is_gap = (const uint8_t *)column->gaps.at;
    size_t rows = batch->rows;
    for (size_t row = 0; lists && row < rows; row++)
        counts[row] = lists[first + row + 1] - lists[first + row];
    for (size_t row = 0; !lists && has_gaps && row < rows; row++)
        counts[row] = is_gap[row] ^ 1U;
    if (lists && is_text && has_gaps)
        drop_lone_empties(column, rows);
}

SF_TARGET_CLONES void sf_arrow_cells_fill(sf_cell_batch *batch, const sf_frame *frame,
                                          uint32_t first, const sf_missing_numbers *missing)
{
    for (size_t number = 0; number < batch->mapping->input_columns.count; number++)
        fill_column(batch, frame, first, missing, number);
}

static void open_dictionary(sf_cell_batch *batch, value_run entries, sf_cell_batch_column *column)
{
    if (!sf_vec_reserve(&column->dictionary, entries.count + 1 + SF_VECTOR_SLACK)) {
        batch->failed = true;
        return;
    }
    read_tokens(batch->text, entries, column->dictionary.at);
    column->dictionary.at[entries.count].token = (sf_token){0, 1};
    column->dictionary.count = entries.count + 1;
}

void sf_arrow_cells_open(sf_cell_batch *batch, const sf_frame *frame)
{
    batch->dictionary_version++;
    for (size_t number = 0; number < batch->mapping->input_columns.count; number++) {
        const sf_frame_column *given = &sf_frame_columns(frame)[number];
        sf_cell_batch_column *column = &batch->columns[number];
        column->type = given->type >= SF_ARROW_STRING ? SF_TOKENS
                       : given->type >= SF_ARROW_F32  ? SF_REALS
                       : given->type >= SF_ARROW_U8   ? SF_UNSIGNED
                                                      : SF_SIGNED;
        column->unit = (sf_time_unit)given->unit;
        column->exact_bits = given->exact_bits;
        column->borrowed = NULL;
        column->float_bits = NULL;
        column->dictionary.count = 0;
        if (given->entries)
            open_dictionary(batch, (value_run){frame, given, 0, given->entries}, column);
    }
}
