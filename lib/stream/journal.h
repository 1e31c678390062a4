/* The files that a followed folder has given, in the order in which they were taken. A stored
 * format.
 *
 *     sf_journal_header
 *     for each file: sf_journal_record, its path, and its version if it is remote
 *
 * Records are synced, and then the header that counts them is; only then may a file be served. So
 * whatever a crash leaves past the header's count was never read, and is written over, while any
 * fault before it is damage. Daemons that share a journal take turns under an flock, and each reads
 * what the others have added before it adds. One thread at a time uses a journal. */
#pragma once

#include "source/files.h"

#define SF_JOURNAL_MAGIC "SFJOURN"
#define SF_JOURNAL_VERSION 1

typedef struct {
    char magic[8];
    uint64_t version;
    uint64_t id;       /* random: checkpoints go with one journal */
    uint64_t bytes;    /* with this header */
    uint64_t checksum; /* of the members above */
} sf_journal_header;

typedef struct {
    uint64_t checksum;                  /* of the rest and of its strings */
    uint64_t bytes, digest;             /* of the file; see sf_hash_file_ends */
    uint32_t path_bytes, version_bytes; /* with their zeros; the second is 0 for a local file */
} sf_journal_record;

typedef struct {
    int fd;
    const char *directory; /* paths below it are stored without it */
    sf_journal_header header;
    uint64_t read; /* bytes */
    sf_bytes added;
} sf_journal;

/* A file of the journal. Its `stamp` is the digest, and its strings are borrowed. */
typedef sf_result sf_journal_visitor(void *context, const sf_file *file, sf_error *error);

/* Makes the file if there is none. Close it even on failure. */
sf_result sf_journal_open(sf_journal *journal, const char *path, const char *directory,
                          sf_error *error);
void sf_journal_close(sf_journal *journal);

/* Waits for its turn, which lasts until sf_journal_unlock whatever the result. */
void sf_journal_lock(sf_journal *journal);
void sf_journal_unlock(sf_journal *journal);

/* In a turn. Reading visits the files that this journal has not yet read, its own too. Add only
 * after that. */
sf_result sf_journal_read(sf_journal *journal, sf_journal_visitor *visitor, void *context,
                          sf_error *error);
bool sf_journal_add(sf_journal *journal, const sf_file *file);
sf_result sf_journal_commit(sf_journal *journal, sf_error *error);
