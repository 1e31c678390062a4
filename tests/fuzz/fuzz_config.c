/* A config is only read: no file that it names is opened, and no command is run. */
#include <string.h>
#include <unistd.h>

#include "daemon/config/config.h"
#include "daemon/config/file.h"
#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    memory_file file = file_of(data, size);
    config *settings;
    sf_error error;
    if (config_read(file.path, ".", NULL, &settings, &error) == SF_OK)
        config_unreference(settings);
    else
        CHECK(error.message[0] && !strpbrk(error.message, "\n\033"));
    close(file.fd);
    return 0;
}
