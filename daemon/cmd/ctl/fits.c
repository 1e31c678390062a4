#include "daemon/cmd/ctl/fits.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct mapped_fit {
    uint64_t pass;
    void *image;
    size_t bytes;
    sf_fit fit;
    struct mapped_fit *next;
} mapped_fit;

static sf_result map_fit(fit_set *fits, mapped_fit *self, sf_error *error)
{
    int fd;
    struct stat file;
    SF_TRY(sf_pass_open_fit(fits->client, self->pass, &fd, error));
    void *image = fstat(fd, &file) == 0
                      ? mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                      : MAP_FAILED;
    sf_result result = image == MAP_FAILED ? sf_fail_errno(error, "cannot map the fit") : SF_OK;
    close(fd);
    if (image == MAP_FAILED)
        return result;
    self->image = image;
    self->bytes = (size_t)file.st_size;
    return sf_fit_open(&self->fit, image, self->bytes, fits->pool, error);
}

sf_result fit_set_find(fit_set *fits, uint64_t pass, const json_t *slot, slot_fit *found,
                       sf_error *error)
{
    const char *name = text_in(slot, "vocabulary");
    name = name ? name : text_in(json_object_get(slot, "transform"), "fit");
    pass = number_in(slot, "pass") ? number_in(slot, "pass") : pass;
    *found = (slot_fit){0};
    if (!name)
        return SF_OK;
    mapped_fit *each = fits->first;
    while (each && each->pass != pass)
        each = each->next;
    if (!each) {
        fits->pool = fits->pool ? fits->pool : sf_pool_new(UINT64_MAX, 0);
        if (!fits->pool || !(each = malloc(sizeof *each)))
            return sf_fail_memory(error);
        *each = (mapped_fit){.pass = pass, .next = fits->first};
        fits->first = each;
        SF_TRY(map_fit(fits, each, error));
    }
    *found = (slot_fit){&each->fit, sf_fit_find(&each->fit, name)};
    return found->entry ? SF_OK : sf_fail(error, SF_PROTOCOL, "the fit lacks '%s'", name);
}

void fit_set_free(fit_set *fits)
{
    for (mapped_fit *each; (each = fits->first); free(each)) {
        fits->first = each->next;
        sf_fit_close(&each->fit);
        if (each->image)
            munmap(each->image, each->bytes);
    }
    if (fits->pool)
        sf_pool_free(fits->pool);
}

const char *token_text(sf_fit_token token, token_digits digits, size_t *bytes)
{
    *bytes = token.bytes ? token.bytes
                         : (size_t)snprintf(digits, sizeof(token_digits), "%" PRIu64, token.key);
    return token.bytes ? token.text : digits;
}
