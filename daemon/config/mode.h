/* What the config knows of a kind of pass: its name, and what it can do. The rest of a kind is in
 * daemon/pass/pass_internal.h. Code asks for a capability, and never for a kind. */
#pragma once

#include "daemon/config/json.h"
#include "schema/schema.h"

struct config;
struct dataset_config;

typedef enum {
    HAS_SLOTS = 1 << 0, /* the dataset's keys give its slots, format, mode and cache */
    HAS_INDEX = 1 << 1, /* a record has a place in file order */
    HAS_KEYS = 1 << 2,
    HAS_CHUNKS = 1 << 3,
    CAN_GROUP = 1 << 4, /* merge_by_ins_id, page_views and input_type 1 */
    CAN_SHUFFLE_SLOTS = 1 << 5,
    CAN_EXCHANGE = 1 << 6, /* its passes start with a memory_pass */
    /* It reads its files again for each epoch, in memory that is charged to its readers. */
    REREADS_FILES = 1 << 7,
    HAS_EVENTS = 1 << 8,     /* all its records can be indexed: for histories and negatives */
    STAYS_IN_CACHE = 1 << 9, /* its records are read from there, a window at a time */
    CAN_BE_MIXED = 1 << 10,  /* its kind has `open_rows` */
    HAS_SOURCES = 1 << 11,   /* other datasets take the place of its files */
} capability;

typedef struct {
    const char *name;        /* as the key `mode` and the status spell it */
    const char *noun;        /* for messages: "a stream" */
    const char *selected_by; /* a dataset key that selects it, in place of `mode`; or NULL */
    unsigned capabilities;

    /* Only without HAS_SLOTS. `read_config` gives the dataset its files, schemas and format, and
     * may keep what it likes in the dataset's `mode_config`, even when it fails. */
    sf_result (*read_config)(const json_node *at, struct dataset_config *dataset, sf_error *error);
    /* Optional, once all datasets have been read. */
    sf_result (*link_config)(const json_node *at, const struct config *top,
                             struct dataset_config *dataset, sf_error *error);
    void (*free_config)(void *mode_config);
    /* Optional: the slot of the input schema that a served slot comes from, if names differ. */
    const sf_slot *(*input_slot)(const struct dataset_config *dataset, const sf_slot *served);
} dataset_mode;

/* NULL-ended, with the default first. daemon/kind/registry.c defines it. */
extern const dataset_mode *const dataset_modes[];

sf_result mode_read(const json_node *dataset, const dataset_mode **mode, sf_error *error);
/* Fails, with the reason, unless the mode has the capability. */
sf_result mode_require(const dataset_mode *mode, capability needed, sf_error *error);
