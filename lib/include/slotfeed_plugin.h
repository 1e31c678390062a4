/* A parser plug-in: a shared library that defines `slotfeed_plugin`, and needs only this header.
 *
 * Each file gets a new process, which loads the library and calls it from one thread. A plug-in may
 * therefore keep state in globals, print, and even crash: that fails one load. Its standard output
 * goes to standard error, whose last lines are shown on a failure. docs/examples/plugin.c is an
 * example. */
#ifndef SLOTFEED_PLUGIN_H
#define SLOTFEED_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later versions only add members at the ends of these structs. */
#define SF_PLUGIN_VERSION 1

typedef enum {
    SF_PLUGIN_IDS = 0,
    SF_PLUGIN_FLOATS = 1,
    SF_PLUGIN_TEXT = 2, /* a prefix, such as ins_id */
} sf_plugin_type;

typedef struct {
    const char *name;
    uint32_t type;  /* an sf_plugin_type */
    uint32_t width; /* the values that each record must have, or 0 for any number */
} sf_plugin_slot;

typedef struct sf_plugin_host sf_plugin_host;
struct sf_plugin_host {
    uint32_t version;
    const char *path;    /* of the file */
    const char *options; /* the dataset's plugin_options, or "" */
    /* Prefixes and then slots, in the config's order, unused ones too. */
    const sf_plugin_slot *slots;
    size_t slot_count;

    /* Appends uint64_t, float or char values to a slot of the next record. Slots may be filled in
     * any order, and one that gets none is empty. */
    void (*add)(sf_plugin_host *host, size_t slot, const void *values, size_t count);
    void (*end_record)(sf_plugin_host *host);

    /* Only for `parse_file`. `read` gives fewer bytes than asked only at the end of the file.
     * `reject` counts a bad line, and drops the record that has not been ended. */
    size_t (*read)(sf_plugin_host *host, void *bytes, size_t count);
    void (*reject)(sf_plugin_host *host, const char *reason);
};

/* Each function returns NULL, or the reason for a failure. Define parse_line or parse_file. */
typedef struct {
    uint32_t version; /* SF_PLUGIN_VERSION */

    /* Optional. A failure fails the load. */
    const char *(*start)(sf_plugin_host *host);

    /* Makes any number of records. A failure drops all of them, and counts a bad line. The line is
     * not blank and has no line ending; it is followed by a NUL, and may be written to. */
    const char *(*parse_line)(sf_plugin_host *host, char *line, size_t length);

    /* Reads all of the file. A failure fails the load. */
    const char *(*parse_file)(sf_plugin_host *host);
} sf_plugin;

__attribute__((visibility("default"))) extern const sf_plugin slotfeed_plugin;

#ifdef __cplusplus
}
#endif
#endif
