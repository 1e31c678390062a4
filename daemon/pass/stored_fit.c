#include "daemon/pass/stored_fit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/socket.h"
#include "runtime/atomic_file.h"

/* With a writable image of zeros. */
static sf_result create(size_t bytes, sf_pool *pool, stored_fit **out, sf_error *error)
{
    stored_fit *self = *out = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (stored_fit){.references = 1, .fd = -1, .image = MAP_FAILED, .pool = pool};
    SF_TRY(sf_pool_charge(pool, SF_PASSES, bytes, error));
    self->bytes = bytes;
    if ((self->fd = memfd_create("slotfeed-fit", MFD_CLOEXEC | MFD_ALLOW_SEALING)) < 0 ||
        ftruncate(self->fd, (off_t)bytes) != 0 ||
        (self->image = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, self->fd, 0)) ==
            MAP_FAILED)
        return sf_fail_errno(error, "cannot make room for the fit");
    return SF_OK;
}

static sf_result seal(stored_fit *self, sf_error *error)
{
    munmap(self->image, self->bytes);
    self->image = MAP_FAILED;
    if (fcntl(self->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE | F_SEAL_SEAL) !=
            0 ||
        (self->image = mmap(NULL, self->bytes, PROT_READ, MAP_PRIVATE, self->fd, 0)) == MAP_FAILED)
        return sf_fail_errno(error, "cannot seal the fit");
    return sf_fit_open(&self->fit, self->image, self->bytes, self->pool, error);
}

static sf_result keep_if(sf_result result, stored_fit **made)
{
    if (result != SF_OK) {
        stored_fit_unreference(*made);
        *made = NULL;
    }
    return result;
}

sf_result stored_fit_make(const sf_fitter *fitter, sf_pool *pool, stored_fit **out, sf_error *error)
{
    SF_TRY(keep_if(create(sf_fitter_write(fitter, NULL), pool, out, error), out));
    sf_fitter_write(fitter, (*out)->image);
    return keep_if(seal(*out, error), out);
}

static sf_result read_image(int fd, sf_pool *pool, stored_fit **out, sf_error *error)
{
    struct stat status;
    uint32_t magic = 0;
    if (fstat(fd, &status) != 0 || pread(fd, &magic, sizeof magic, 0) < 0)
        return sf_fail_errno(error, "cannot read it");
    if (magic != SF_FIT_MAGIC)
        return sf_fail(error, SF_DATA, "it is not a fit file");
    SF_TRY(create((size_t)status.st_size, pool, out, error));
    ssize_t got = 1;
    for (size_t done = 0; got > 0 && done < (*out)->bytes; done += (size_t)got)
        if ((got = read(fd, (char *)(*out)->image + done, (*out)->bytes - done)) < 0)
            return sf_fail_errno(error, "cannot read it");
    return seal(*out, error);
}

sf_result stored_fit_read(const char *path, sf_pool *pool, stored_fit **out, sf_error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    *out = NULL;
    if (fd < 0)
        return errno == ENOENT ? SF_OK : sf_fail_errno(error, "cannot open it");
    sf_result result = read_image(fd, pool, out, error);
    sf_close(&fd);
    return keep_if(result, out);
}

sf_result stored_fit_write(const stored_fit *self, const char *path, sf_error *error)
{
    return sf_atomic_file_replace(path, self->image, self->bytes, error);
}

stored_fit *stored_fit_reference(stored_fit *self)
{
    if (self)
        self->references++;
    return self;
}

void stored_fit_unreference(stored_fit *self)
{
    if (!self || --self->references)
        return;
    sf_fit_close(&self->fit);
    if (self->image != MAP_FAILED)
        munmap(self->image, self->bytes);
    sf_close(&self->fd);
    sf_pool_refund(self->pool, SF_PASSES, self->bytes);
    free(self);
}

remembered_fit *remembered_fits_find(const remembered_fits *all, const char *dataset)
{
    remembered_fit *each = SLIST_FIRST(all);
    while (each && strcmp(each->dataset, dataset) != 0)
        each = SLIST_NEXT(each, link);
    return each;
}

bool remembered_fits_put(remembered_fits *all, const char *dataset, uint64_t digest,
                         stored_fit *fit)
{
    remembered_fit *entry = remembered_fits_find(all, dataset);
    if (!entry) {
        size_t bytes = strlen(dataset) + 1;
        if (!(entry = calloc(1, sizeof *entry + bytes)))
            return false;
        memcpy(entry->dataset, dataset, bytes);
        SLIST_INSERT_HEAD(all, entry, link);
    }
    stored_fit_unreference(entry->fit);
    entry->fit = stored_fit_reference(fit);
    entry->digest = digest;
    return true;
}

void remembered_fits_free(remembered_fits *all)
{
    for (remembered_fit *first; (first = SLIST_FIRST(all));) {
        SLIST_REMOVE_HEAD(all, link);
        stored_fit_unreference(first->fit);
        free(first);
    }
}
