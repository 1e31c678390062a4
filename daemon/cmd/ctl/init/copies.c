#include "daemon/cmd/ctl/init/copies.h"

#include <ftw.h>
#include <limits.h>

#include "daemon/cmd/ctl/init/or_exit.h"

/* Makes the copy's folders. Those of the file's that may be partitions are kept. */
static char *path_for(const char *root, size_t number, const file_sample *file)
{
    char path[PATH_MAX];
    char *end = path + sprintf(path, "%s/%zu", root, number);
    mkdir(path, S_IRWXU);
    for (const char *at = file->below, *slash; (slash = strchr(at, '/')); at = slash + 1) {
        if (!find((sf_line){at, slash}, '=') ||
            (size_t)(slash - at) + sizeof "//sample" > (size_t)(path + PATH_MAX - end))
            continue;
        end += sprintf(end, "/%.*s", (int)(slash - at), at);
        mkdir(path, S_IRWXU);
    }
    memcpy(end, "/sample", sizeof "/sample");
    return or_exit(strdup(path));
}

static sf_result write_copy(const sample *of, const file_sample *file, sf_error *error)
{
    FILE *copy = fopen(file->copy, "we");
    if (!copy)
        return sf_fail_errno(error, "cannot write %s", file->copy);
    sf_result result = SF_OK;
    if (sample_is_columnar(of))
        result = sample_read_whole(of, file, copy, error);
    else
        fwrite(file->text.start, length_of(file->text), 1, copy);
    bool has_failed = ferror(copy);
    if ((fclose(copy) != 0 || has_failed) && result == SF_OK)
        return sf_fail_errno(error, "cannot write %s", file->copy);
    return result;
}

static sf_result make_folder(sample *of, sf_error *error)
{
    char folder[PATH_MAX / 2];
    const char *temporary = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/slotfeed-XXXXXX",
             temporary && *temporary ? temporary : "/tmp");
    if (!mkdtemp(folder))
        return sf_fail_errno(error, "cannot make the folder %s", folder);
    of->copies = or_exit(strdup(folder));
    return SF_OK;
}

sf_result make_copies(sample *of, sf_error *error)
{
    for (size_t i = 0; i < of->files.count; i++) {
        file_sample *file = &of->files.at[i];
        if (sample_is_columnar(of) && file->is_seekable)
            continue;
        if (!of->copies)
            SF_TRY(make_folder(of, error));
        file->copy = path_for(of->copies, i, file);
        SF_TRY(write_copy(of, file, error));
    }
    return SF_OK;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    return remove(path);
}

void remove_copies(sample *of)
{
    for (size_t i = 0; i < of->files.count; i++)
        free(of->files.at[i].copy);
    if (of->copies)
        nftw(of->copies, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
    free(of->copies);
}
