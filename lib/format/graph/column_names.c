#include "format/graph/column_names.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

static bool is_among(sf_line word, const char *words)
{
    sf_tokenizer list = {.rest = {words, strchr(words, '\0')}};
    for (sf_line known; sf_tokenizer_next(&list, &known);)
        if (known.end - known.start == word.end - word.start &&
            strncasecmp(known.start, word.start, (size_t)(word.end - word.start)) == 0)
            return true;
    return false;
}

static sf_name_kind kind_of_word(sf_line word)
{
    /* A knowledge graph's edge starts at its head, and graph theory's at its tail. */
    static const char *const words[] = {
        [SF_NAMES_ID] = "id ids idx index",
        [SF_NAMES_NODE] = "node nodes vertex user uid item iid entity head tail subject object "
                          "h u v j col",
        [SF_NAMES_SOURCE] = "source src from start origin sender",
        [SF_NAMES_TARGET] = "target tgt trg dst dest destination to end receiver",
        [SF_NAMES_ATTRIBUTE] = "relation relationship rel predicate type etype label edge eid "
                               "action unnamed layer time timestamp datetime ts date day year r",
        [SF_NAMES_WEIGHT] = "weight weights w rating score count value cost distance strength "
                            "similarity frequency probability",
    };
    for (sf_name_kind kind = SF_NAMES_ID; kind <= SF_NAMES_WEIGHT; kind++)
        if (is_among(word, words[kind]))
            return kind;
    return SF_NAMES_UNKNOWN;
}

/* Words of a later kind than `most` do not count. */
static sf_name_kind kind_of_name(sf_line name, sf_name_kind most, bool *is_known)
{
    sf_name_kind kind = name.start == name.end ? SF_NAMES_ATTRIBUTE : SF_NAMES_UNKNOWN;
    *is_known = true;
    for (const char *at = name.start; at < name.end;) {
        sf_line word = {at, at + 1};
        if (isalpha((unsigned char)*at++)) {
            while (at < name.end && isalpha((unsigned char)*at) &&
                   !(isupper((unsigned char)*at) && islower((unsigned char)at[-1])))
                word.end = ++at;
            sf_name_kind own = kind_of_word(word);
            *is_known &= own != SF_NAMES_UNKNOWN;
            kind = own > kind && own <= most ? own : kind;
        }
    }
    *is_known &= kind != SF_NAMES_UNKNOWN;
    return kind;
}

static size_t count_names(const sf_edge_header *header, sf_name_kind least, sf_name_kind most)
{
    size_t count = 0;
    for (size_t i = 0; i < sf_min(header->count, SF_MOST_EDGE_NAMES); i++)
        count += header->kinds[i] >= least && header->kinds[i] <= most;
    return count;
}

/* An edge has two ends. Where no other names are left for them, they are those that can be read so,
 * as in edge_src,edge_dst and v,w. */
static void find_ends(sf_edge_header *header)
{
    if (count_names(header, SF_NAMES_UNKNOWN, SF_NAMES_TARGET) >= 2)
        return;
    for (size_t i = 0; i < sf_min(header->count, SF_MOST_EDGE_NAMES); i++) {
        sf_name_kind kind = kind_of_name(header->names[i], SF_NAMES_TARGET, &(bool){0});
        if (header->kinds[i] == SF_NAMES_ATTRIBUTE && kind >= SF_NAMES_SOURCE)
            header->kinds[i] = kind;
        else if (i < 2 && is_among(header->names[i], "r w value"))
            header->kinds[i] = SF_NAMES_NODE;
    }
}

sf_edge_header sf_edge_header_of(sf_tokenizer cells)
{
    sf_edge_header header = {.delimiter = cells.delimiter};
    for (sf_line name; sf_tokenizer_next(&cells, &name); header.count++) {
        bool is_known;
        if (header.count >= SF_MOST_EDGE_NAMES)
            continue;
        header.names[header.count] = name;
        header.kinds[header.count] = kind_of_name(name, SF_NAMES_WEIGHT, &is_known);
        header.known += is_known;
    }
    find_ends(&header);
    sf_name_kind *kinds = header.kinds;
    bool is_directed = kinds[0] == SF_NAMES_SOURCE || kinds[0] == SF_NAMES_TARGET;
    if (kinds[0] == kinds[1] && (is_directed || kinds[2] == SF_NAMES_WEIGHT))
        kinds[0] = kinds[1] = SF_NAMES_NODE; /* as in end1,end2 and label1,label2,weight */
    if (sf_line_is(header.names[0], "v") && sf_line_is(header.names[1], "u"))
        kinds[0] = SF_NAMES_TARGET;
    if (kinds[1] == SF_NAMES_ATTRIBUTE && sf_line_is(header.names[2], "head"))
        kinds[2] = SF_NAMES_SOURCE;
    if (header.count > 2 && kinds[2] != SF_NAMES_WEIGHT && is_among(header.names[0], "id index"))
        kinds[0] = SF_NAMES_ATTRIBUTE;
    return header;
}

/* Between commas or tabs, one word alone is a name, whatever it is. */
static bool has_prose(sf_line name, char delimiter)
{
    if (delimiter && !sf_line_has(name, ' '))
        return false;
    sf_tokenizer words = {.rest = name};
    for (sf_line word; sf_tokenizer_next(&words, &word);)
        if (is_among(word, "list edges graph network data dataset file matrix table of the"))
            return true;
    return false;
}

bool sf_edge_header_is_title(const sf_edge_header *header, size_t columns)
{
    if (header->kinds[0] == SF_NAMES_TARGET)
        return false; /* to be wrong here would reverse every edge */
    if (!header->delimiter && header->count > sf_max(columns, 3))
        return header->known < header->count ||
               !count_names(header, SF_NAMES_ATTRIBUTE, SF_NAMES_ATTRIBUTE);
    if (!header->delimiter && header->kinds[0] == SF_NAMES_NODE &&
        sf_line_is(header->names[1], "to") && header->kinds[2] == SF_NAMES_NODE)
        return true;
    size_t ends = count_names(header, SF_NAMES_ID, SF_NAMES_TARGET);
    for (size_t i = 0; ends < 2 && i < sf_min(header->count, SF_MOST_EDGE_NAMES); i++)
        if (has_prose(header->names[i], header->delimiter))
            return true;
    return !header->delimiter && header->count != columns && !ends;
}

/* ---- Advice ---- */

typedef struct {
    char text[SF_MOST_EDGE_NAMES * 20];
} columns_text;

/* Gives `role` to the first free column whose name is of the kind. */
static bool assign(const sf_edge_header *header, const char **roles, const char *role,
                   sf_name_kind kind)
{
    for (size_t i = 0; i < sf_min(header->count, SF_MOST_EDGE_NAMES); i++) {
        sf_name_kind own = header->kinds[i] == SF_NAMES_ID ? SF_NAMES_NODE : header->kinds[i];
        if (!roles[i] && own == kind) {
            roles[i] = role;
            return true;
        }
    }
    return false;
}

static bool assign_end(const sf_edge_header *header, const char **roles, const char *role,
                       sf_name_kind kind)
{
    return assign(header, roles, role, kind) || assign(header, roles, role, SF_NAMES_NODE) ||
           assign(header, roles, role, SF_NAMES_UNKNOWN) ||
           assign(header, roles, role, SF_NAMES_ATTRIBUTE);
}

static columns_text likely_columns(const sf_edge_header *header)
{
    const char *roles[SF_MOST_EDGE_NAMES] = {0};
    size_t count = sf_min(header->count, SF_MOST_EDGE_NAMES);
    if (!assign_end(header, roles, "source", SF_NAMES_SOURCE) ||
        !assign_end(header, roles, "target", SF_NAMES_TARGET))
        return (columns_text){"[\"source\", \"target\", \"...\"]"};
    assign(header, roles, "weight", SF_NAMES_WEIGHT);
    columns_text out;
    char *at = out.text;
    for (size_t i = 0; i < count; i++)
        at += snprintf(at, sizeof out.text - (size_t)(at - out.text), "%s\"%s\"", i ? ", " : "[",
                       roles[i] ? roles[i] : "skip");
    snprintf(at, sizeof out.text - (size_t)(at - out.text), "%s]",
             count < header->count ? ", \"...\"" : "");
    return out;
}

/* ---- Judging ---- */

/* The first column whose name is at odds with its place, or SIZE_MAX. */
static size_t misplaced_column(const sf_edge_header *header, bool uses_weights)
{
    const sf_name_kind *kinds = header->kinds;
    /* Of two columns, either may be a label or a type: nothing else could be the node. */
    sf_name_kind no_node = header->count > 2 ? SF_NAMES_ATTRIBUTE : SF_NAMES_WEIGHT;
    if (kinds[0] == SF_NAMES_TARGET || kinds[0] >= no_node)
        return 0;
    if (kinds[1] == SF_NAMES_SOURCE || kinds[1] >= no_node)
        return 1;
    bool has_both_ends =
        (kinds[0] == SF_NAMES_SOURCE && kinds[1] == SF_NAMES_TARGET) ||
        (kinds[0] >= SF_NAMES_NODE && kinds[1] >= SF_NAMES_NODE && kinds[2] == SF_NAMES_ID);
    bool is_end = kinds[2] >= SF_NAMES_ID && kinds[2] <= SF_NAMES_TARGET;
    if (is_end ? uses_weights || !has_both_ends : kinds[2] == SF_NAMES_ATTRIBUTE && uses_weights)
        return 2;
    return header->count > 3 ? 3 : SIZE_MAX;
}

sf_result sf_edge_header_check(const sf_edge_header *header, bool uses_weights, sf_error *error)
{
    static const char *const positions[] = {"an id of a source", "an id of a target", "a weight",
                                            "within the first three columns"};
    size_t column = misplaced_column(header, uses_weights);
    if (column == SIZE_MAX)
        return SF_OK;
    return sf_fail(error, SF_DATA,
                   "'%.*s' is not %s: the columns are source, target and weight, unless the edge "
                   "type names them, as in \"columns\": %s",
                   SF_SHOWN(header->names[column]), positions[column], likely_columns(header).text);
}
