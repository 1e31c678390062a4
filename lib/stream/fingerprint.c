#include "stream/fingerprint.h"

#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/socket.h"

#define FINGERPRINT_VERSION 1
#define END_BYTES (4 * SF_KIB)

sf_result sf_hash_file_ends(const sf_files *files, size_t index, uint64_t *hash, sf_error *error)
{
    int fd;
    struct stat status;
    uint64_t size = files->list.at[index].bytes, bytes = sf_min(size, END_BYTES);
    char text[2 * END_BYTES] = "";
    sf_result result = sf_files_open(files, index, &fd, &status, error);
    if (result == SF_OK && (pread(fd, text, bytes, 0) < 0 ||
                            pread(fd, text + bytes, bytes, (off_t)(size - bytes)) < 0))
        result = sf_fail_errno(error, "cannot read");
    sf_close(&fd);
    *hash = XXH64(text, 2 * bytes, *hash + size);
    if (result != SF_OK)
        sf_error_within(error, "%s", files->list.at[index].path);
    return result;
}

/* A marker that the listing left out counts as the empty file that it is. */
static void hash_markers(size_t *place, size_t stop, uint64_t *hash)
{
    for (; *place < stop; ++*place)
        *hash = XXH64("", 0, *hash);
}

sf_result sf_stream_fingerprint(const sf_files *files, const sf_load_spec *spec, uint64_t *hash,
                                sf_error *error)
{
    const uint32_t *fields = spec->schema->fields;
    uint32_t counts[] = {fields[SF_IDS], fields[SF_FLOATS], fields[SF_TEXT]};
    *hash = XXH64(counts, sizeof counts, FINGERPRINT_VERSION);
    if (spec->command)
        *hash = XXH64(spec->command, strlen(spec->command), *hash);
    const sf_format_spec *format_spec = &spec->format_spec;
    uint64_t choices[] = {sf_format_of(format_spec)->stored_id, format_spec->rules.dialect,
                          (uint64_t)(spec->sample_rate * 0x1p62), spec->sample_seed};
    if (choices[0] || choices[1] || choices[2])
        *hash = XXH64(choices, sizeof choices, *hash);
    if (format_spec->mapping)
        *hash = XXH64(&spec->mapping_digest, sizeof spec->mapping_digest, *hash);
    if (format_spec->stages_digest)
        *hash = XXH64(&format_spec->stages_digest, sizeof format_spec->stages_digest, *hash);
    size_t place = 0;
    for (size_t i = 0; i < files->list.count; i++, place++) {
        const sf_file *file = &files->list.at[i];
        hash_markers(&place, file->place, hash);
        if (file->remote)
            *hash = XXH64(file->path, strlen(file->path), *hash ^ file->stamp);
        else
            SF_TRY(sf_hash_file_ends(files, i, hash, error));
    }
    hash_markers(&place, files->places, hash);
    return SF_OK;
}
