/* What the names in an edge list's header say of its columns. A name is judged by its words, as in
 * FromNodeId or relation_type. */
#pragma once

#include "base/error.h"
#include "format/graph/cells.h"

#define SF_MOST_EDGE_NAMES 16

/* Where a name has words of several kinds, the latest kind here wins. */
typedef enum {
    SF_NAMES_UNKNOWN,
    SF_NAMES_ID, /* of a node or of anything else */
    SF_NAMES_NODE,
    SF_NAMES_SOURCE,
    SF_NAMES_TARGET,
    SF_NAMES_ATTRIBUTE, /* or a row's number, whose name is empty */
    SF_NAMES_WEIGHT,
} sf_name_kind;

typedef struct {
    size_t count; /* the arrays may stop short of it */
    sf_line names[SF_MOST_EDGE_NAMES];
    sf_name_kind kinds[SF_MOST_EDGE_NAMES];
    size_t known;   /* names that have only words of a known kind */
    char delimiter; /* or NUL, for names between spaces */
} sf_edge_header;

sf_edge_header sf_edge_header_of(sf_tokenizer cells);

/* Whether the line is prose, and names no columns. The edges below it have `columns` cells. */
bool sf_edge_header_is_title(const sf_edge_header *header, size_t columns);

/* Fails, with the "columns" that would fit, unless the names agree with source, target and weight.
 * An attribute may stand for a weight that is not used. */
sf_result sf_edge_header_check(const sf_edge_header *header, bool uses_weights, sf_error *error);
