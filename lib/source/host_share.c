#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "source/files.h"

static bool has_size(const sf_file *file)
{
    return !file->remote || file->version;
}

/* A file goes to the host on which the midpoint of its bytes falls; one of unknown size weighs the
 * mean of the others. The digest takes base names, since hosts may use different folders. */
uint64_t sf_files_keep_share(sf_files *files, uint32_t host, uint32_t hosts)
{
    sf_file *all = files->list.at;
    size_t count = files->list.count, unsized = 0;
    for (size_t i = 0; i < count; i++)
        unsized += !has_size(&all[i]);
    uint64_t usual = files->bytes / sf_max(count - unsized, 1);
    uint64_t total = files->bytes + unsized * usual + count, before = 0, digest = 0;
    files->list.count = files->bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const char *name = all[i].remote ? all[i].path : basename(all[i].path);
        uint64_t weight = (has_size(&all[i]) ? all[i].bytes : usual) + 1;
        digest = XXH64(name, strlen(name), digest + all[i].bytes);
        if ((__uint128_t)(before + weight / 2) * hosts / total == host) {
            files->bytes += all[i].bytes;
            all[files->list.count++] = all[i];
        } else {
            sf_file_free(&all[i]);
        }
        before += weight;
    }
    size_t earlier = host && files->list.count ? all[0].place : 0;
    for (size_t i = 0; i < files->list.count; i++)
        all[i].place -= earlier;
    return digest;
}
