/* The slots of a record, in the order of the input line. The used slots become a block's fields,
 * which are ordered by kind and then by slot. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "schema/limits.h"

typedef enum {
    SF_IDS,
    SF_FLOATS,
    SF_TEXT,
} sf_kind;
#define SF_KINDS 3

typedef enum {
    SF_NOT_PADDED,
    SF_PAD_RIGHT,
    SF_PAD_LEFT,
} sf_pad_side;

typedef struct {
    char name[SF_MAX_NAME];
    sf_kind kind;
    bool used;
    bool dense;
    bool non_finite; /* NaN and infinity are values, not errors */
    bool expand;     /* padded or made one-hot, to its width */
    bool computed;   /* from other slots, and absent from the files */
    bool hidden;     /* in the records for a stage's or a step's sake, and never served */
    bool gathered;   /* at batch time, and in no record; see pack/columns.h */
    uint32_t
        place_width; /* of a list that is exploded or gathered: its values for each place; or 0 */
    sf_pad_side pad_side; /* of a gathered list that is served as dense, */
    bool is_mask;         /* or as whether each place has a value */
    uint32_t rank;
    uint32_t shape[SF_MAX_RANK - 1]; /* of one record; 0 is a dimension to infer */

    /* Set by sf_schema_add and sf_schema_finish. */
    bool inferred;     /* the shape has a 0 */
    uint32_t id_lists; /* how many consecutive slots, from this one, are used lists of ids */
    uint32_t width;    /* values in a dense slot; an inferred slot has a multiple of this */
    uint32_t field;
} sf_slot;

static inline bool sf_slot_is_served(const sf_slot *slot)
{
    return slot->used && !slot->hidden;
}

/* For messages. A slot that slotfeed adds is named "@NUMBER NAME", after what it is made from. */
const char *sf_slot_label(const sf_slot *slot);

static inline bool sf_slot_is_fixed(const sf_slot *slot)
{
    return slot->dense && !slot->inferred;
}

/* All zeros is an empty schema. Add slots and finish it; after that it is read-only. */
typedef struct {
    SF_VEC(sf_slot) slots;
    size_t derived; /* how many of the last slots have no place of their own in a line */
    uint32_t fields[SF_KINDS];
    uint32_t field_count;
    const sf_slot **by_name, **by_field;
    size_t total_width; /* of the used slots; a list counts as 1 */
    bool has_inferred;
    bool negative_is_empty; /* a negative count of values means none */
} sf_schema;

/* `slot` needs no name or derived members. The name "C{1..26}" adds 26 slots. */
sf_result sf_schema_add(sf_schema *schema, const char *name, sf_slot slot, sf_error *error);
sf_result sf_schema_finish(sf_schema *schema, sf_error *error);
void sf_schema_free(sf_schema *schema);

const sf_slot *sf_schema_find(const sf_schema *schema, const char *name);

/* The kind's name in the config. */
const char *sf_kind_name(sf_kind kind);
