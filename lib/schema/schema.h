/* What a record holds. Slots are in line order. Those that are used become a block's fields,
 * which are ordered by kind and then as the slots are. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#define SF_MAX_SLOTS 32768
#define SF_MAX_DENSE_WIDTH (1 << 24)

typedef enum {
    SF_IDS,
    SF_FLOATS,
    SF_TEXT,
} sf_kind;
#define SF_KINDS 3

typedef struct {
    char name[SF_MAX_NAME];
    sf_kind kind;
    bool used;
    bool dense;
    bool non_finite; /* NaN and infinity are values, not errors */
    bool expand;     /* padded or made one-hot, to its width */
    bool computed;   /* from other slots; it is not in the files */
    uint32_t rank;
    uint32_t shape[SF_MAX_RANK - 1]; /* of one record; 0 is a dimension to infer */

    /* Derived. */
    bool inferred;
    uint32_t id_lists; /* the used lists of ids in a row that start with this one */
    uint32_t width; /* the values in a dense slot; if it is inferred, it has a multiple of them */
    uint32_t field;
} sf_slot;

static inline bool sf_slot_is_fixed(const sf_slot *slot)
{
    return slot->dense && !slot->inferred;
}

/* All zeros is an empty one. Add slots, finish, and then only read it. */
typedef struct {
    SF_VEC(sf_slot) slots;
    uint32_t fields[SF_KINDS];
    uint32_t field_count;
    const sf_slot **by_name, **by_field;
    size_t total_width; /* of the used slots, a list's being 1 */
    bool has_inferred;
    bool negative_is_empty; /* as a count */
} sf_schema;

/* `slot` has all but the name and the derived members. "C{1..26}" adds a run of slots. */
sf_result sf_schema_add(sf_schema *schema, const char *name, sf_slot slot, sf_error *error);
sf_result sf_schema_finish(sf_schema *schema, sf_error *error);
void sf_schema_free(sf_schema *schema);

const sf_slot *sf_schema_find(const sf_schema *schema, const char *name);

/* As the config spells it. */
const char *sf_kind_name(sf_kind kind);
