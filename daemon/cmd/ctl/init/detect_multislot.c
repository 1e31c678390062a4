#include "daemon/cmd/ctl/init/detect.h"
#include "daemon/cmd/ctl/init/slots.h"

static const char *const prefixes[] = {"ins_id", "content", "logkey"};

/* The line's count of slots, or 0 if it is not MultiSlot. Adds its values to `rows` unless that is
 * NULL. Only a prefix may be a word. */
static size_t scan_line(sf_line line, table *rows)
{
    size_t slot = 0;
    for (sf_line word = {0}; next_word(line, &word); slot++) {
        uint64_t count;
        if (sf_parse_id(word.start, word.end, &count) != SF_NUMBER_OK)
            return 0;
        bool may_be_prefix = count == 1 && slot < SF_COUNT(prefixes);
        for (; count; count--) {
            if (!next_word(line, &word))
                return 0;
            if (rows)
                table_put(rows, &rows->columns.at[slot], word);
            else if (!may_be_prefix && !is_number(word) && !is_among(word, " nan -nan "))
                return 0;
        }
    }
    return slot;
}

/* The count that most lines have, or 0 if none has a majority: the Boyer-Moore vote. */
static size_t usual_slots(const sample *from, size_t *counts)
{
    size_t candidate = 0, lead = 0, votes = 0;
    for (size_t i = 0; i < from->lines.count; i++) {
        counts[i] = scan_line(from->lines.at[i], NULL);
        candidate = lead ? candidate : counts[i];
        lead = counts[i] == candidate ? lead + 1 : lead - 1;
    }
    for (size_t i = 0; i < from->lines.count; i++)
        votes += counts[i] == candidate;
    bool is_enough = candidate > 1 ? 2 * votes > from->lines.count : votes == from->lines.count;
    return is_enough ? candidate : 0;
}

/* Small numbers in a table can pass for counts. */
static bool is_tab_separated_table(const sample *from)
{
    size_t tabs = count_bytes(from->lines.at[0], "\t");
    for (size_t i = 0; i < from->lines.count; i++)
        if (count_bytes(from->lines.at[i], "\t") != tabs || find(from->lines.at[i], ' '))
            return false;
    return true;
}

/* Declares each column's type, and returns how many of the first are prefixes. */
static size_t declare_types(table *rows)
{
    size_t texts = 0;
    for (size_t i = 0; i < rows->columns.count; i++) {
        column *each = &rows->columns.at[i];
        size_t words = 0, floats = 0;
        for (const cell *at = each->cells.at; at < each->cells.at + each->cells.count; at++) {
            value_kind kind = value_of(at->text, false).kind;
            words += kind == WORD || kind == TIME;
            floats += kind > WHOLE;
        }
        each->type = floats ? DECLARED_FLOATS : DECLARED_IDS;
        texts = 10 * words > rows->rows ? i + 1 : texts;
    }
    return texts;
}

static sf_result add_prefixes_and_slots(table *rows, guess *out, sf_error *error)
{
    size_t texts = declare_types(rows);
    if (texts == rows->columns.count || texts > SF_COUNT(prefixes))
        return SF_END;
    if (texts)
        set_key(out->dataset, "prefix", json_array());
    for (size_t i = 0; i < texts; i++) {
        append(json_object_get(out->dataset, "prefix"), json_string(prefixes[i]));
        append(out->choices, json_pack("{ss ss}", "name", prefixes[i], "choice", "a prefix"));
    }
    table slots = *rows;
    slots.columns.at += texts;
    slots.columns.count -= texts;
    slots.columns.at[0].may_be_label = true;
    return add_slots(&slots, out, error);
}

sf_result detect_multislot(const sample *from, guess *out, sf_error *error)
{
    if (!from->lines.count || is_tab_separated_table(from))
        return SF_END;
    size_t *counts = or_exit(calloc(from->lines.count, sizeof *counts));
    size_t slots = usual_slots(from, counts);
    table rows = {.is_literal = true, .is_in_order = true, .is_sparse = true};
    for (size_t i = 0; i < slots; i++)
        table_numbered(&rows, "slot", i);
    for (size_t i = 0; slots && i < from->lines.count; i++)
        if (counts[i] == slots && scan_line(from->lines.at[i], &rows))
            rows.rows++;
    sf_result result = slots ? add_prefixes_and_slots(&rows, out, error) : SF_END;
    table_free(&rows);
    free(counts);
    return result;
}
