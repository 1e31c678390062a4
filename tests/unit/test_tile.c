/* A block made of tiles must have the very bytes, and so the digest, of one made by record. */
#include <stdlib.h>

#include "block/tile.h"
#include "support.h"

enum {
    ROWS = 64,
    FIELDS = 40,
    COLUMNS = 2 * FIELDS,
    LONGEST = 40
};

typedef struct {
    sf_kind kind;
    uint32_t field, counts[ROWS];
    bool is_single;
    uint64_t values[ROWS * LONGEST + SF_TILE_SLACK];
} column;

typedef struct {
    uint64_t wide_in, lists_in; /* one id, or column, in so many; or 0 for none */
    bool is_doubled;            /* the first field has two columns */
} style;

static const size_t widths[SF_KINDS] = {[SF_IDS] = 8, [SF_FLOATS] = 4, [SF_TEXT] = 1};
static column columns[COLUMNS];

static bool one_in(random_state *random, uint64_t many)
{
    return many && !random_below(random, many);
}

static void fill(column *self, size_t rows, style how, random_state *random)
{
    self->is_single = !one_in(random, how.lists_in);
    size_t count = 0;
    for (size_t row = 0; row < rows; row++)
        count += self->counts[row] = self->is_single ? 1 : (uint32_t)random_below(random, LONGEST);
    for (size_t i = 0; i < count; i++)
        self->values[i] =
            random_next(random) >> (self->kind != SF_IDS || one_in(random, how.wide_in) ? 0 : 32);
}

static size_t make_columns(const sf_schema *schema, size_t rows, style how, random_state *random)
{
    size_t count = 0;
    for (uint32_t field = 0; field < schema->field_count; field++) {
        for (int nth = 0; nth <= (field == 0 && how.is_doubled); nth++) {
            columns[count].kind = schema->by_field[field]->kind;
            columns[count].field = field;
            fill(&columns[count++], rows, how, random);
        }
    }
    return count;
}

static void add_by_record(sf_builder *builder, const sf_schema *schema, size_t count, size_t rows)
{
    size_t taken[COLUMNS] = {0}, most = (size_t)COLUMNS * LONGEST;
    for (size_t row = 0; row < rows; row++) {
        sf_reservation to;
        ck_assert(sf_builder_reserve(builder, 1, most, most, &to));
        char *out[SF_KINDS] = {
            [SF_IDS] = (char *)to.ids, [SF_FLOATS] = (char *)to.floats, [SF_TEXT] = to.text};
        memset(to.lengths, 0, schema->field_count * sizeof *to.lengths);
        *to.totals = (sf_totals){0};
        for (size_t i = 0; i < count; i++) {
            const column *each = &columns[i];
            size_t bytes = each->counts[row] * widths[each->kind];
            out[each->kind] =
                mempcpy(out[each->kind], (const char *)each->values + taken[i], bytes);
            taken[i] += bytes;
            to.lengths[each->field] += each->counts[row];
            to.totals->of[each->kind] += each->counts[row];
        }
        sf_builder_commit(builder, 1);
    }
}

static void add_as_tile(sf_builder *builder, size_t count, size_t rows)
{
    sf_tile tile = {0};
    ck_assert(sf_tile_start(&tile, rows, count));
    for (const column *each = columns; each < columns + count; each++)
        sf_tile_add(&tile, each->kind, each->field, (const char *)each->values,
                    each->is_single ? NULL : each->counts);
    ck_assert(sf_builder_add_tile(builder, &tile));
    sf_tile_free(&tile);
}

static sf_block *seal(sf_builder *builder, int garbage)
{
    sf_error error;
    size_t bytes;
    MUST(sf_builder_measure(builder, &bytes, &error));
    sf_block *block = aligned_alloc(SF_CACHE_LINE, sf_round_up(bytes, SF_CACHE_LINE));
    ck_assert(block);
    sf_builder_seal(builder, memset(block, garbage, bytes));
    return block;
}

static style random_style(random_state *random)
{
    return (style){.wide_in = (const uint64_t[]){0, 0, 1, 20}[random_below(random, 4)],
                   .lists_in = one_in(random, 4) ? 3 : 0,
                   .is_doubled = one_in(random, 4)};
}

START_TEST(tiles_give_the_same_blocks_as_records)
{
    static const char *const schemas[] = {"i",       "fff",           "iif",
                                          "iiiiiff", "iiiiiiiifffff", "ittfiiii"};
    random_state random = {.seed = (uint64_t)_i};
    sf_schema schema = schema_of(schemas[(size_t)_i % SF_COUNT(schemas)]);
    sf_builder *plain = sf_builder_new(&schema, NULL), *tiled = sf_builder_new(&schema, NULL);
    for (int block = 0; block < 30; block++) {
        style how = random_style(&random);
        for (uint64_t tiles = 1 + random_below(&random, 5); tiles; tiles--) {
            size_t rows = 1 + random_below(&random, ROWS);
            size_t count = make_columns(&schema, rows, how, &random);
            add_by_record(plain, &schema, count, rows);
            if (one_in(&random, 8))
                add_by_record(tiled, &schema, count, rows);
            else
                add_as_tile(tiled, count, rows);
            ck_assert_uint_eq(sf_builder_bytes(tiled), sf_builder_bytes(plain));
            how = one_in(&random, 3) ? random_style(&random) : how;
        }
        sf_block *wanted = seal(plain, 0x55), *got = seal(tiled, 0xAA);
        ck_assert_uint_eq(got->digest, wanted->digest);
        ck_assert_uint_eq(got->bytes, wanted->bytes);
        ck_assert(memcmp(got, wanted, wanted->bytes) == 0);
        free(wanted);
        free(got);
    }
    sf_builder_free(plain);
    sf_builder_free(tiled);
    sf_schema_free(&schema);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, tiles_give_the_same_blocks_as_records, 0, 24);
}
