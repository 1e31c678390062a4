#include "daemon/config/format/format_config.h"

#define FORMAT_CONFIG(name) extern const format_config name##_format_config;
#include "daemon/config/format/registry.def"
#undef FORMAT_CONFIG

#define FORMAT_CONFIG(name) &name##_format_config,
const format_config *const format_configs[] = {
#include "daemon/config/format/registry.def"
    NULL,
};
