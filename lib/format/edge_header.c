#include "format/edge_header.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

static sf_name_kind kind_of_word(sf_line word)
{
    /* A knowledge graph's edge starts at its head, and graph theory's at its tail. */
    static const char *const words[] = {
        [SF_NAMES_NODE] = "id ids idx index node nodes vertex user uid item iid entity head tail "
                          "subject object h",
        [SF_NAMES_SOURCE] = "source src u from start origin sender",
        [SF_NAMES_TARGET] = "target v tgt trg dst dest destination to end receiver",
        [SF_NAMES_ATTRIBUTE] = "relation relationship rel predicate type etype label edge eid "
                               "action unnamed layer time timestamp datetime ts date day year r",
        [SF_NAMES_WEIGHT] = "weight weights w rating score count value",
    };
    for (sf_name_kind kind = SF_NAMES_NODE; kind <= SF_NAMES_WEIGHT; kind++)
        for (sf_cutter list = {{words[kind], strchr(words[kind], '\0')}}; !list.ended;) {
            sf_line known = word;
            sf_cutter_take(&list, &known);
            if (known.end - known.start == word.end - word.start &&
                strncasecmp(known.start, word.start, (size_t)(word.end - word.start)) == 0)
                return kind;
        }
    return SF_NAMES_UNKNOWN;
}

static sf_name_kind kind_of_name(sf_line name, bool *is_known)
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
            kind = own > kind ? own : kind;
        }
    }
    *is_known &= kind != SF_NAMES_UNKNOWN;
    return kind;
}

sf_edge_header sf_edge_header_of(sf_cutter cells)
{
    sf_edge_header header = {0};
    for (sf_line name; sf_cutter_take(&cells, &name); header.count++) {
        bool is_known;
        if (header.count >= SF_MOST_EDGE_NAMES)
            continue;
        header.names[header.count] = name;
        header.kinds[header.count] = kind_of_name(name, &is_known);
        header.known += is_known;
    }
    sf_name_kind *kinds = header.kinds;
    if (kinds[0] == kinds[1] && (kinds[0] == SF_NAMES_SOURCE || kinds[0] == SF_NAMES_TARGET))
        kinds[0] = kinds[1] = SF_NAMES_NODE; /* as in v1,v2 */
    if (kinds[1] == SF_NAMES_ATTRIBUTE && sf_line_is(header.names[2], "head"))
        kinds[2] = SF_NAMES_SOURCE;
    if (header.count > 2 && kinds[2] != SF_NAMES_WEIGHT &&
        (sf_line_is(header.names[0], "id") || sf_line_is(header.names[0], "index")))
        kinds[0] = SF_NAMES_ATTRIBUTE;
    return header;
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
        if (!roles[i] && header->kinds[i] == kind) {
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
    bool has_both_ends = kinds[0] == SF_NAMES_SOURCE && kinds[1] == SF_NAMES_TARGET;
    bool is_end = kinds[2] >= SF_NAMES_NODE && kinds[2] <= SF_NAMES_TARGET;
    if (is_end ? uses_weights || !has_both_ends : kinds[2] == SF_NAMES_ATTRIBUTE && uses_weights)
        return 2;
    return header->count > 3 ? 3 : SIZE_MAX;
}

sf_result sf_edge_header_check(const sf_edge_header *header, bool uses_weights, sf_error *error)
{
    static const char *const places[] = {"an id of a source", "an id of a target", "a weight",
                                         "within the first three columns"};
    size_t column = misplaced_column(header, uses_weights);
    if (column == SIZE_MAX)
        return SF_OK;
    return sf_fail(error, SF_DATA,
                   "'%.*s' is not %s: the columns are source, target and weight, unless the edge "
                   "type names them, as in \"columns\": %s",
                   SF_SHOWN(header->names[column]), places[column], likely_columns(header).text);
}
