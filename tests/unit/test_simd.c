/* Each kernel of each level against its scalar definition. Arrays have exactly the room that
 * simd.h promises, so that ASan sees a kernel take more. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/number.h"
#include "simd/simd.h"
#include "source/chunk.h"
#include "support.h"

enum {
    ROUNDS = 3000,
    MOST_TOKENS = 150,
};

typedef void token_writer(sf_bytes *text, random_state *random, unsigned longest);

typedef struct {
    char *memory, *text; /* the second lies a margin into the first */
    uint32_t end;        /* of the text, where it has a newline */
    size_t count;
    sf_token tokens[MOST_TOKENS], given[MOST_TOKENS + SF_VECTOR_SLACK];
} sample;

static void append_some_of(sf_bytes *text, random_state *random, const char *letters, size_t count)
{
    while (count--)
        append(text, "%c", letters[random_below(random, strlen(letters))]);
}

/* In half of the samples, one byte is replaced by any of `damage`. */
static sample sample_of(random_state *random, token_writer *write, const char *damage)
{
    sample made = {.count = 1 + random_below(random, random_below(random, 2) ? 20 : MOST_TOKENS)};
    unsigned longest = 1 + (unsigned)random_below(random, 20);
    sf_bytes text = {0};
    append(&text, " ");
    for (size_t i = 0; i < made.count; i++) {
        made.tokens[i].before = (uint32_t)text.count - 1;
        write(&text, random, longest);
        made.tokens[i].after = made.end = (uint32_t)text.count;
        append(&text, i + 1 < made.count ? " " : "\n");
    }
    if (made.end > 1 && random_below(random, 2))
        text.at[1 + random_below(random, made.end - 1)] =
            damage[random_below(random, strlen(damage))];
    made.memory = malloc(text.count + 2 * SF_TEXT_MARGIN);
    memset(made.memory, "9 ,."[random_below(random, 4)], text.count + 2 * SF_TEXT_MARGIN);
    made.text = memcpy(made.memory + SF_TEXT_MARGIN, text.at, text.count);
    memcpy(made.given, made.tokens, sizeof made.tokens);
    free(text.at);
    return made;
}

static const char *start_of(const sample *of, size_t nth)
{
    return of->text + of->tokens[nth].before + 1;
}

static const char *end_of(const sample *of, size_t nth)
{
    return of->text + of->tokens[nth].after;
}

static void write_word(sf_bytes *text, random_state *random, unsigned longest)
{
    append_some_of(text, random, "0123456789abcdef\x80\xA0\xFF", 1 + random_below(random, longest));
}

static void write_cell(sf_bytes *text, random_state *random, unsigned longest)
{
    append_some_of(text, random, "0123456789abcdef\x80\xA0\xFF", random_below(random, longest));
}

static void write_id(sf_bytes *text, random_state *random, unsigned longest)
{
    if (longest < 20)
        append_some_of(text, random, "0123456789", random_below(random, longest + 1));
    else /* around 2^64, sometimes with leading zeros */
        append(text, "%0*d%016llu", (int)random_below(random, 12),
               random_below(random, 200) ? 1843 + (int)random_below(random, 2) : 1845,
               6744073709551616ULL - random_below(random, 200));
}

static void write_real(sf_bytes *text, random_state *random, unsigned longest)
{
    if (longest == 20) {
        append_random_float(text, random);
        return;
    }
    append_some_of(text, random, "-", random_below(random, 4) == 0);
    append_some_of(text, random, "0123456789", 1 + random_below(random, (longest + 1) / 2));
    append_some_of(text, random, ".", random_below(random, 4) != 0);
    append_some_of(text, random, "0123456789", random_below(random, longest));
}

/* What the two splitters share. `count` is 0 if the kernel must decline. */
static void assert_positions(const uint32_t *got, size_t got_count, const uint32_t *wanted,
                             size_t count)
{
    ck_assert_uint_eq(got_count, count);
    ck_assert(!count || memcmp(got, wanted, (count + 1) * sizeof *got) == 0);
}

START_TEST(words_are_split_at_white_space)
{
    random_state random = {.seed = 1};
    for (int round = 0; round < ROUNDS; round++) {
        sample line = sample_of(&random, write_word, " \t\r\v\f\x01\x1F)");
        uint32_t wanted[2 * MOST_TOKENS] = {0};
        uint32_t *got = malloc((line.end / 2 + SF_VECTOR_SLACK) * sizeof *got);
        size_t count = 0;
        bool is_adjacent = false;
        for (uint32_t at = 1; at <= line.end; at++) {
            if (strchr(" \t\n\v\f\r", line.text[at])) {
                is_adjacent |= count && wanted[count] == at - 1;
                wanted[++count] = at;
            }
        }
        assert_positions(got, sf_simd_level((size_t)_i)->split_words(line.text, 1, line.end, got),
                         wanted, is_adjacent ? 0 : count);
        free(got);
        free(line.memory);
    }
}
END_TEST

START_TEST(cells_are_split_at_delimiters_outside_quotes)
{
    random_state random = {.seed = 2};
    for (int round = 0; round < ROUNDS; round++) {
        sample line = sample_of(&random, write_cell, "\"\t\r\x01!,");
        char delimiter = ",\t "[round % 3];
        uint32_t wanted[2 * MOST_TOKENS] = {0};
        uint32_t *got = malloc((line.end + SF_VECTOR_SLACK) * sizeof *got);
        size_t count = 0;
        sf_row_marks marks = {0}, found;
        for (uint32_t at = 1; at < line.end; at++) {
            char *byte = &line.text[at];
            if (*byte == ' ' && (round % 2 || random_below(&random, 8)))
                *byte = delimiter;
            if (*byte == '0' && round % 4 == 0)
                *byte = '"';
            if (*byte == delimiter && marks.quotes % 2 == 0) {
                wanted[++count] = at;
                continue;
            }
            marks.quotes += *byte == '"';
            marks.has_spaces |= *byte == ' ';
            marks.has_controls |= (unsigned char)*byte < ' ';
        }
        wanted[++count] = line.end;
        const sf_simd_ops *simd = sf_simd_level((size_t)_i);
        assert_positions(got, simd->split_cells(line.text, 1, line.end, delimiter, got, &found),
                         wanted, count);
        ck_assert_uint_eq(found.quotes, marks.quotes);
        ck_assert(found.has_spaces == marks.has_spaces && found.has_controls == marks.has_controls);
        free(got);
        free(line.memory);
    }
}
END_TEST

START_TEST(ids_equal_the_scalar_parser_s)
{
    random_state random = {.seed = 3};
    for (int round = 0; round < ROUNDS; round++) {
        sample line = sample_of(&random, write_id, "-+./:a\xB0");
        uint64_t wanted[MOST_TOKENS] = {0}, got[MOST_TOKENS + SF_VECTOR_SLACK];
        bool is_good = true, has_minus = false, has_negative = false;
        for (size_t i = 0; i < line.count; i++) {
            const char *start = start_of(&line, i), *end = end_of(&line, i);
            has_minus |= start < end && *start == '-';
            is_good &= start == end || sf_parse_id(start, end, &wanted[i]) == SF_NUMBER_OK;
        }
        ck_assert(sf_simd_level((size_t)_i)
                      ->parse_ids(line.text, line.given, line.count, got, &has_negative) ==
                  is_good);
        ck_assert(!is_good || memcmp(got, wanted, line.count * sizeof *got) == 0);
        ck_assert(!is_good || has_negative == has_minus);
        free(line.memory);
    }
}
END_TEST

START_TEST(reals_equal_the_scalar_parser_s_bit_for_bit)
{
    const sf_simd_ops *simd = sf_simd_level((size_t)_i);
    random_state random = {.seed = 4};
    for (int round = 0; round < ROUNDS; round++) {
        sample line = sample_of(&random, write_real, "-+./:ea\xB0");
        float floats[MOST_TOKENS + SF_VECTOR_SLACK], narrow;
        double doubles[MOST_TOKENS + SF_VECTOR_SLACK], wide;
        bool has_floats = simd->parse_floats(line.text, line.given, line.count, floats),
             has_doubles = simd->parse_doubles(line.text, line.given, line.count, doubles);
        bool are_floats = true, are_doubles = true, are_equal = true;
        for (size_t i = 0; i < line.count; i++) {
            const char *start = start_of(&line, i), *end = end_of(&line, i);
            are_floats &= sf_parse_float(start, end, &narrow) == SF_NUMBER_OK;
            are_doubles &= sf_parse_double(start, end, &wide) == SF_NUMBER_OK;
            are_equal &=
                !has_floats || (floats[i] == narrow && !signbit(floats[i]) == !signbit(narrow));
            are_equal &=
                !has_doubles || (doubles[i] == wide && !signbit(doubles[i]) == !signbit(wide));
        }
        ck_assert_msg(has_floats == are_floats && has_doubles == are_doubles && are_equal, "%.*s",
                      (int)line.end, line.text);
        free(line.memory);
    }
}
END_TEST

START_TEST(short_keys_hash_as_the_library_has_it)
{
    random_state random = {.seed = 5};
    for (int round = 0; round < ROUNDS; round++) {
        sample line = sample_of(&random, write_cell, "x");
        char key[64] = "prefix-of-a-slot";
        sf_short_hash hash = {.prefix = "prefix-of-a-slot",
                              .prefix_bytes = (uint32_t)random_below(&random, round % 8 ? 4 : 17),
                              .seed = (uint32_t)random_next(&random),
                              .modulo = random_next(&random) >> (30 + random_below(&random, 34))};
        uint64_t wanted[MOST_TOKENS], got[MOST_TOKENS + SF_VECTOR_SLACK];
        bool are_short = true;
        for (size_t i = 0; i < line.count; i++) {
            size_t bytes = (size_t)(end_of(&line, i) - start_of(&line, i));
            memcpy(key + hash.prefix_bytes, start_of(&line, i), bytes);
            are_short &= hash.prefix_bytes + bytes < 16;
            wanted[i] = XXH32(key, hash.prefix_bytes + bytes, hash.seed);
            wanted[i] = hash.modulo ? wanted[i] % hash.modulo : wanted[i];
        }
        ck_assert(sf_simd_level((size_t)_i)->xxh32(line.text, line.given, line.count, &hash, got) ==
                  are_short);
        ck_assert(!are_short || memcmp(got, wanted, line.count * sizeof *got) == 0);
        free(line.memory);
    }
}
END_TEST

START_TEST(words_are_transposed_into_columns)
{
    random_state random = {.seed = 6};
    uint32_t words[SF_TRANSPOSED_ROWS][6];
    const char *records[SF_TRANSPOSED_ROWS];
    for (size_t row = 0; row < SF_TRANSPOSED_ROWS; row++) {
        records[row] = (const char *)words[row * 7 % SF_TRANSPOSED_ROWS];
        for (size_t i = 0; i < 6; i++)
            words[row][i] = (uint32_t)random_next(&random);
    }
    for (size_t bytes = 4; bytes <= 8; bytes += 4) {
        char *columns[4];
        for (size_t i = 0; i < 4; i++)
            columns[i] = malloc(SF_TRANSPOSED_ROWS * bytes);
        sf_simd_level((size_t)_i)->transpose(records, 8, columns, bytes == 8);
        for (size_t i = 0; i < 4; i++) {
            for (size_t row = 0; row < SF_TRANSPOSED_ROWS; row++) {
                uint64_t got = 0;
                memcpy(&got, columns[i] + row * bytes, bytes);
                ck_assert_uint_eq(got, ((const uint32_t *)records[row])[2 + i]);
            }
            free(columns[i]);
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    const sf_simd_ops *simd;
    for (int level = 0; (simd = sf_simd_level((size_t)level)); level++) {
        if (simd->split_words)
            tcase_add_loop_test(tests, words_are_split_at_white_space, level, level + 1);
        if (simd->split_cells)
            tcase_add_loop_test(tests, cells_are_split_at_delimiters_outside_quotes, level,
                                level + 1);
        if (simd->parse_ids) {
            tcase_add_loop_test(tests, ids_equal_the_scalar_parser_s, level, level + 1);
            tcase_add_loop_test(tests, reals_equal_the_scalar_parser_s_bit_for_bit, level,
                                level + 1);
        }
        if (simd->transpose)
            tcase_add_loop_test(tests, words_are_transposed_into_columns, level, level + 1);
        if (simd->xxh32)
            tcase_add_loop_test(tests, short_keys_hash_as_the_library_has_it, level, level + 1);
    }
}
