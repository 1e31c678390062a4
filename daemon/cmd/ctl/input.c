#include "daemon/cmd/ctl/input.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static sf_result path_of_stdin(char path[PATH_MAX], sf_error *error)
{
    struct stat input;
    if (realpath("/dev/stdin", path) && stat(path, &input) == 0 && S_ISREG(input.st_mode))
        return SF_OK;
    FILE *copy = tmpfile();
    char buffer[64 * SF_KIB];
    for (size_t got; copy && (got = fread(buffer, 1, sizeof buffer, stdin));)
        fwrite(buffer, 1, got, copy);
    bool copied = copy && fflush(copy) == 0 && !ferror(copy) && !ferror(stdin) &&
                  dup2(fileno(copy), STDIN_FILENO) >= 0;
    sf_result result =
        copied ? SF_OK : sf_fail_errno(error, "cannot copy standard input to a temporary file");
    if (copy)
        fclose(copy);
    snprintf(path, PATH_MAX, "/proc/%d/fd/0", (int)getpid());
    return result;
}

sf_result resolve_stdin(const invocation *call, char path[PATH_MAX], sf_error *error)
{
    for (size_t i = 0; i < call->file_count; i++) {
        if (strcmp(call->files[i], "-") == 0) {
            SF_TRY(path_of_stdin(path, error));
            call->files[i] = path;
        }
    }
    return SF_OK;
}
