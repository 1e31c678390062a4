#include "format/format.h"

#define FORMAT(name) extern const sf_format_ops sf_format_##name;
#include "format/registry.def"
#undef FORMAT

#define FORMAT(name) &sf_format_##name,
const sf_format_ops *const sf_formats[] = {
#include "format/registry.def"
    NULL,
};

_Static_assert(SF_COUNT(sf_formats) <= SF_MAX_FORMATS + 1, "raise SF_MAX_FORMATS");
