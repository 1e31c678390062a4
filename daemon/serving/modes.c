/* Takes the place of the daemon's kinds of pass, which serving does not link. */
#include "daemon/config/mode.h"

static const dataset_mode serving = {
    .name = "memory", .noun = "an export", .capabilities = HAS_SLOTS | CAN_GROUP | HAS_EVENTS};

const dataset_mode *const dataset_modes[] = {&serving, NULL};
