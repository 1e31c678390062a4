#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

#define SPACES " \t\r\v\f"
#define NUL_STAND_IN '\2' /* strtok would stop at a real one; random text has none of these */

static bool naive_id(const char *token, uint64_t *id)
{
    char *end;
    errno = 0;
    *id = token[0] == '-' ? (uint64_t)strtoll(token, &end, 10) : strtoull(token, &end, 10);
    return end != token && !*end && !errno;
}

static bool naive_value(const sf_slot *slot, const char *token, flat_records *flat)
{
    uint64_t bits = 0;
    char *end;
    if (slot->kind == SF_TEXT) {
        flat->at[flat->count - 1] = strlen(token);
        for (; *token; token++)
            push(flat, *token == NUL_STAND_IN ? 0 : (unsigned char)*token);
        return true;
    }
    float value = strtof(token, &end);
    memcpy(&bits, &value, sizeof value);
    bool good = slot->kind == SF_IDS ? naive_id(token, &bits) : !*end && isfinite(value);
    push(flat, bits);
    return good;
}

static bool naive_line(const sf_schema *schema, char *line, flat_records *flat)
{
    char *rest, *token = strtok_r(line, SPACES, &rest);
    for (size_t i = 0; i < schema->slots.count; i++) {
        const sf_slot *slot = &schema->slots.at[i];
        uint64_t count;
        if (!token || token[0] == '-' || !naive_id(token, &count) ||
            ((slot->dense || slot->kind == SF_TEXT) && count != slot->width))
            return false;
        if (slot->used)
            push(flat, count);
        while (token = strtok_r(NULL, SPACES, &rest), count--)
            if (!token || (slot->used && !naive_value(slot, token, flat)))
                return false;
    }
    return !token;
}

flat_records naive_parse(const sf_schema *schema, const sf_bytes *text, sf_parse_stats *stats)
{
    flat_records flat = {0};
    char *copy = calloc(1, text->count + 1), *rest = copy;
    for (size_t i = 0; i < text->count; i++)
        copy[i] = (char)(text->at[i] ? text->at[i] : NUL_STAND_IN);
    while (rest && *rest) {
        char *line = strsep(&rest, "\n");
        size_t before = flat.count;
        line += strncmp(line, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
        stats->lines++;
        if (!line[strspn(line, SPACES)]) {
            stats->blank++;
        } else if (naive_line(schema, line, &flat)) {
            stats->records++;
        } else {
            flat.count = before;
            if (stats->rejected++ < SF_BAD_LINES_KEPT &&
                !sf_vec_push(&stats->bad, (sf_bad_line){.line = stats->lines}))
                abort();
        }
    }
    free(copy);
    return flat;
}

static void assert_same_stats(const sf_parse_stats *got, const sf_parse_stats *wanted)
{
    ck_assert_uint_eq(got->lines, wanted->lines);
    ck_assert_uint_eq(got->records, wanted->records);
    ck_assert_uint_eq(got->blank, wanted->blank);
    ck_assert_uint_eq(got->rejected, wanted->rejected);
    ck_assert_uint_eq(got->bad.count, wanted->bad.count);
    for (size_t i = 0; i < got->bad.count; i++)
        ck_assert_uint_eq(got->bad.at[i].line, wanted->bad.at[i].line);
}

uint64_t assert_load_is_naive(const sf_bytes *text, sf_load_spec spec, unsigned threads)
{
    sf_parse_stats stats = {0};
    flat_records wanted = naive_parse(spec.schema, text, &stats), got = {0};
    spec.max_bad_lines = UINT64_MAX;
    loaded *load = load_text(text, spec, threads);
    const sf_error *outcome = sf_memory_pass_outcome(load->contents);
    ck_assert_msg(outcome->result == SF_OK, "%s", outcome->message);
    assert_same_stats(sf_memory_pass_lock_stats(load->contents)->file_stats, &stats);
    sf_memory_pass_unlock_stats(load->contents);
    for (uint64_t record = 0; record < load->blocks->records; record++)
        flatten_record(spec.schema, load->blocks, record, &got);
    assert_same(&got, &wanted);

    uint64_t fingerprint = sf_blocks_fingerprint(load->blocks);
    unload(load);
    free(wanted.at);
    free(got.at);
    sf_parse_stats_free(&stats);
    return fingerprint;
}
