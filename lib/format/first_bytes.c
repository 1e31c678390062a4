#include "format/first_bytes.h"

#include <string.h>

/* As iconv calls it, or NULL. Without a byte order mark, ASCII shows it by its NUL bytes. */
static const char *wide_encoding(const char start[4])
{
    if (memcmp(start, "\xFF\xFE\0\0", 4) == 0 || memcmp(start, "\0\0\xFE\xFF", 4) == 0)
        return "UTF-32";
    if (memcmp(start, "\xFF\xFE", 2) == 0 || memcmp(start, "\xFE\xFF", 2) == 0)
        return "UTF-16";
    if (start[0] && !start[1] && start[2] && !start[3])
        return "UTF-16LE";
    return !start[0] && start[1] && !start[2] && start[3] ? "UTF-16BE" : NULL;
}

sf_result sf_check_first_bytes(sf_chunk first, bool is_text, sf_error *error)
{
    static const char lfs[] = "version https://git-lfs.github.com/spec/";
    if (first.bytes >= strlen(lfs) && memcmp(first.text, lfs, strlen(lfs)) == 0)
        return sf_fail(error, SF_DATA,
                       "the file is a Git LFS pointer, not the data: run `git lfs pull` in its "
                       "repository");
    const char *encoding = is_text && first.bytes >= 4 ? wide_encoding(first.text) : NULL;
    if (!encoding)
        return SF_OK;
    return sf_fail(error, SF_DATA,
                   "the file is %s: save it as UTF-8, or give the dataset \"pipe_command\": "
                   "\"iconv -f %s -t UTF-8\"",
                   encoding, encoding);
}
