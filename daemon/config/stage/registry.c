#include "daemon/config/stage/stage.h"

#define STAGE(name) extern const stage_config name##_stage_config;
#include "daemon/config/stage/registry.def"
#undef STAGE

#define STAGE(name) &name##_stage_config,
const stage_config *const stage_configs[] = {
#include "daemon/config/stage/registry.def"
    NULL,
};
