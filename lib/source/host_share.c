#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "source/files.h"

/* A file goes to the host on which the midpoint of its bytes falls; a remote file weighs as much as
 * the mean local one. The digest takes base names, since hosts may use different folders. */
uint64_t sf_files_keep_share(sf_files *files, uint32_t host, uint32_t hosts)
{
    sf_file *all = files->list.at;
    size_t count = files->list.count, remote = 0;
    for (size_t i = 0; i < count; i++)
        remote += all[i].remote;
    uint64_t usual = files->bytes / sf_max(count - remote, 1);
    uint64_t total = files->bytes + remote * usual + count, before = 0, digest = 0;
    files->list.count = files->bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const char *name = all[i].remote ? all[i].path : basename(all[i].path);
        uint64_t weight = (all[i].remote ? usual : all[i].bytes) + 1;
        digest = XXH64(name, strlen(name), digest + all[i].bytes);
        if ((__uint128_t)(before + weight / 2) * hosts / total == host) {
            files->bytes += all[i].bytes;
            all[files->list.count++] = all[i];
        } else {
            free(all[i].path);
        }
        before += weight;
    }
    size_t earlier = host && files->list.count ? all[0].place : 0;
    for (size_t i = 0; i < files->list.count; i++)
        all[i].place -= earlier;
    return digest;
}
