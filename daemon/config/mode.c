#include "daemon/config/mode.h"

enum {
    MAX_MODES = 16
};

sf_result mode_read(const json_node *dataset, const dataset_mode **mode, sf_error *error)
{
    const dataset_mode *named[MAX_MODES], *selected = NULL;
    const char *names[MAX_MODES + 1] = {NULL};
    size_t count = 0;
    for (const dataset_mode *const *each = dataset_modes; *each && count < MAX_MODES; each++) {
        if (!(*each)->selected_by) {
            named[count] = *each;
            names[count++] = (*each)->name;
        } else if (cfg_member(dataset, (*each)->selected_by).value) {
            selected = *each;
        }
    }
    int choice = -1;
    SF_TRY(cfg_choice(cfg_member(dataset, "mode"), names, &choice, error));
    *mode = selected ? selected : choice >= 0 ? named[choice] : dataset_modes[0];
    return SF_OK;
}

static const char *refusal(capability lacking)
{
    switch (lacking) {
    case HAS_INDEX: return "has no index";
    case HAS_KEYS: return "has no pass keys: they need the mode memory or disk";
    case HAS_CHUNKS: return "has no chunks: only a graph has chunks";
    case CAN_SHUFFLE_SLOTS: return "has no slots to shuffle: that needs slots in the mode memory";
    case HAS_EVENTS:
        return "has no negatives, seen items, balance, sequences or groups: they need slots in the "
               "mode memory or, but for groups, disk";
    case CAN_EXCHANGE: return "cannot be exchanged";
    default: return "cannot do that";
    }
}

sf_result mode_require(const dataset_mode *mode, capability needed, sf_error *error)
{
    if (mode->capabilities & needed)
        return SF_OK;
    return sf_fail(error, SF_INVALID, "%s %s", mode->noun, refusal(needed));
}
