#include "pack/device_backend.h"

const char *const sf_device_mode_names[] = {"auto", "resident", "staged", "copy",
                                            "host", "trainer",  NULL};
