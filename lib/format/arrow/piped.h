/* A client's table, as the frames that it writes to a pipe. No config can name this format. */
#pragma once

#include "format/format.h"

extern const sf_format_ops sf_format_arrow, sf_format_piped_frames;
