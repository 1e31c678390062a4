/* drain FILE [COMMAND]: prints the bytes a second that a source gives when nothing parses them.
 * That is the rate of `read`, of the decompressor, or of the command and its pipe. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "source/chunk.h"

int main(int argc, char **argv)
{
    static char buffer[SF_CHUNK_BYTES];
    int fd = argc > 1 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0) {
        fputs("usage: drain FILE [COMMAND]\n", stderr);
        return 2;
    }
    uint64_t start = sf_now_ns(), total = 0;
    sf_source *source;
    sf_error error;
    sf_source_spec origin = {.path = argv[1], .fd = fd, .command = argv[2], .directory = "."};
    sf_result result = sf_source_open(&origin, &source, &error);
    while (result == SF_OK || result == SF_PENDING) {
        size_t got = 0;
        result = source->read(source, buffer, sizeof buffer, &got, &error);
        total += got;
        if (result == SF_PENDING)
            poll(&(struct pollfd){.fd = source->ready, .events = POLLIN}, 1, -1);
    }
    if (result != SF_END) {
        fprintf(stderr, "drain: %s\n", error.message);
        return 1;
    }
    printf("%.0f\n", (double)total / sf_seconds_since(start));
    sf_source_close(&source);
    return 0;
}
