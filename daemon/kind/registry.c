#include "daemon/pass/pass_internal.h"

#define KIND(name) extern const pass_kind kind_##name;
#include "daemon/kind/registry.def"
#undef KIND

const dataset_mode *const dataset_modes[] = {
#define KIND(name) &kind_##name.mode,
#include "daemon/kind/registry.def"
    NULL,
};
