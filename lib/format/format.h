/* The interface of a file format: one sf_format_ops, listed in registry.def.
 *
 *     file ── splits ──> parser ──> cell batch ──> record assembler ──> record writer ──> block
 *                           └──────────── without a mapping ─────────────────┘
 *
 * A file yields splits, which any workers parse in any order. Most formats only tokenize a split's
 * rows into a cell batch, and so get every slot's "from", "default", "hash" and so on. A format
 * whose values are final writes records itself. tests/extension/format.c is a small example. */
#pragma once

#include "transform/paddle_rules.h"
#include "transform/record_assembler.h"

typedef struct sf_format_ops sf_format_ops;

/* How a dataset's bytes become records. All zeros is the default format, with nothing added. */
typedef struct {
    const sf_format_ops *format; /* read it with sf_format_of */
    const void *options;         /* of the format's own type, or NULL */
    const sf_mapping *mapping;   /* NULL if rows are the slots in order, with final values */
    const sf_simd_ops *simd;     /* NULL for the fastest */
    sf_paddle_rules rules;       /* which grouping and routing follow too */
    bool omits_texts;            /* see sf_record_writer */
    sf_stages stages;
    uint64_t stages_digest; /* of the config keys that stages add; 0 if none is given */
} sf_format_spec;

/* One item of a slot's "from". */
typedef struct {
    const sf_schema *schema; /* the input schema */
    const sf_slot *slot;     /* the first of the slots that "from" is given for */
    const char *name;        /* NULL if the item is a number */
    uint32_t number;
    bool is_implicit;  /* there is no "from": `name` and `number` are both the slot's own */
    bool is_in_run;    /* the name came from a bare run, such as "{1..13}" */
    bool wants_floats; /* the slot has floats or buckets */
} sf_column_ref;

/* One of `count` equal shares of a file's row groups. */
typedef struct {
    int fd; /* borrowed; -1 for an object in a store */
    uint64_t number, count;
} sf_file_part;

/* A part of a file that can be parsed without the others. */
typedef struct {
    sf_chunk chunk;
    sf_file_part
        part; /* of a columnar file, in place of a chunk; its count is 0 if there is none */
    sf_sample sample;
    const void *header;  /* what the format learned at the top of the file, or NULL */
    size_t header_bytes; /* at the chunk's start, which hold no records */
    bool is_first;       /* in its file */
    size_t pattern;      /* the number of the pattern that listed its file */
    uint32_t skip;       /* see sf_record_writer */
} sf_file_split;

/* A file that is being read. It outlives the parsing of all its splits. */
typedef struct {
    const sf_format_spec *spec;
    const char *path;            /* or NULL */
    int fd;                      /* only for count_splits and read_split */
    uint64_t bytes;              /* likewise */
    uint64_t splits;             /* as count_splits said; 0 if it is read in order */
    size_t split_bytes;          /* the size to aim at */
    sf_growth_hook *growth_hook; /* for `state`; or NULL */
    void *state;                 /* the format's; NULL at first */
} sf_format_file;

/* Turns splits into records. One thread at a time uses a parser, for splits of any files. */
typedef struct {
    const sf_format_spec *spec;
    const sf_simd_ops *simd;
    sf_record_writer writer;
    sf_cell_batch *cells; /* these two only with a mapping */
    sf_record_assembler *assembler;
    void *state; /* the format's; NULL at first */
} sf_parser;

enum {
    /* Rows are the slots in order: "from" is refused, and only transforms call for a mapping. */
    SF_FORMAT_IN_ORDER = 1 << 0,
    /* Every row has one cell in each column, and `parse` fills the cell batch's grid. */
    SF_FORMAT_GRID = 1 << 1,
    /* Cells may be times, which have a unit. */
    SF_FORMAT_TYPED = 1 << 2,
    /* A row may start with label:weight, which looks like a feature. */
    SF_FORMAT_WEIGHTED_LABEL = 1 << 3,
    /* `parse` adds to the stats' `bytes`, since its splits are not the file's own text. */
    SF_FORMAT_COUNTS_BYTES = 1 << 4,
    /* A decoder turns each split into frames, and `parse` gets those; see load/decoding.h. */
    SF_FORMAT_DECODED = 1 << 5,
    /* Its numbered splits are parts, which the decoder reads itself, from a store too. A sampled
     * file is one part. */
    SF_FORMAT_COLUMNAR = 1 << 6,
};

/* Only `name`, `stored_id` and `parse` are required. */
struct sf_format_ops {
    const char *name;   /* the config's "format" */
    uint32_t stored_id; /* in streams' fingerprints: unique, and never changed */
    unsigned flags;

    /* Adds to the mapping the input column that `ref` means. `*column` may be SF_NOWHERE for an
     * unused slot. Without this op a format has no mapping. */
    sf_result (*resolve_column)(const void *options, sf_mapping *mapping, sf_column_ref ref,
                                uint32_t *column, sf_error *error);

    /* ---- A plain local file that is not sampled may be read by many threads at once ---- */

    /* Leaves `*count` at 0 to have the file read in order after all. */
    sf_result (*count_splits)(sf_format_file *file, uint64_t *count, sf_error *error);

    /* Puts the split's chunk in `text`, and says how many bytes of the file that took. */
    sf_result (*read_split)(const sf_format_file *file, uint64_t number, sf_chunk_buffer *text,
                            sf_file_split *split, uint64_t *stored_bytes, sf_error *error);

    /* ---- Any other is read in order, by one thread at a time ---- */

    /* Where its bytes may be cut into splits. By default, at any newline. */
    sf_framing (*framing)(const sf_format_spec *spec, const sf_schema *input_schema);

    /* Sees each split in turn, to set its header or refuse the file. A retried command starts over
     * with `is_first`, while earlier splits may still be in use. */
    sf_result (*read_header)(sf_format_file *file, sf_file_split *split, bool is_last,
                             sf_error *error);

    /* How often `parse` will call sf_record_writer_wants. By default, the framing's count, or with
     * no framing the lines that are not blank. */
    uint64_t (*count_records)(const sf_format_spec *spec, const sf_file_split *split);

    void (*close_file)(sf_format_file *file); /* only if `state` is set */

    /* What errors call the load's `plugin`, if that child process translates the files. */
    const char *process_name;

    /* ---- Parsing, on any worker ---- */

    bool (*parser_init)(sf_parser *parser); /* sets `state`; false if memory ran out */
    void (*parser_free)(sf_parser *parser); /* only if `state` is set */

    /* Counts every line in the writer's stats. A bad line is no failure. */
    sf_result (*parse)(sf_parser *parser, const sf_file_split *split, sf_error *error);
};

#define SF_MAX_FORMATS 32

/* The formats that a config may name, the default first, and then NULL. */
extern const sf_format_ops *const sf_formats[];

static inline const sf_format_ops *sf_format_of(const sf_format_spec *spec)
{
    return spec->format ? spec->format : sf_formats[0];
}
