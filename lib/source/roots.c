#include "source/roots.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/socket.h"

typedef struct {
    char text[32];
} descriptor_path;

static descriptor_path path_of(int fd)
{
    descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

bool sf_is_hadoop(const char *path)
{
    return strncmp(path, "hdfs:", 5) == 0 || strncmp(path, "afs:", 4) == 0;
}

bool sf_is_remote(const char *path)
{
    size_t scheme = strspn(path, "abcdefghijklmnopqrstuvwxyz0123456789+");
    return sf_is_hadoop(path) || (scheme > 0 && strncmp(path + scheme, ":/", 2) == 0);
}

sf_result sf_roots_resolve(const char *directory, const sf_strings *written, sf_strings *roots,
                           sf_error *error)
{
    for (size_t i = 0; i < written->count; i++) {
        const char *root = written->at[i];
        char path[2 * PATH_MAX], real[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", root[0] == '/' ? "" : directory, root);
        if (!sf_is_remote(root))
            root = realpath(path, real);
        if (root && !sf_strings_add(roots, root))
            return sf_fail_memory(error);
    }
    return SF_OK;
}

static bool is_under_roots(const sf_strings *roots, const char *path)
{
    for (size_t i = 0; i < roots->count; i++) {
        size_t length = strlen(roots->at[i]);
        if (strncmp(path, roots->at[i], length) == 0 &&
            (path[length - 1] == '/' || path[length] == '/' || path[length] == '\0'))
            return true;
    }
    return false;
}

/* Only the text can be checked, so it may hold nothing that a download tool could turn into `..`.
 */
bool sf_roots_allow_remote(const sf_strings *roots, const char *path)
{
    return !strstr(path, "..") && !strpbrk(path, "%{[\\") && is_under_roots(roots, path);
}

int sf_roots_open_path(const sf_strings *roots, const char *path)
{
    char real[PATH_MAX + 1] = "";
    int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd >= 0 &&
        (readlink(path_of(fd).text, real, PATH_MAX) < 0 || !is_under_roots(roots, real))) {
        sf_close(&fd);
        errno = EACCES;
    }
    return fd;
}

int sf_roots_open(const sf_strings *roots, const char *path, int flags)
{
    int place = sf_roots_open_path(roots, path);
    int fd = place < 0 ? -1 : open(path_of(place).text, flags);
    sf_close(&place);
    return fd;
}
