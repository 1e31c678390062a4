#include "daemon/auth/access.h"

#include <unistd.h>

static right right_among(const users *readers, const users *admins, const peer *who)
{
    if (peer_is_owner(who))
        return IS_OWNER;
    if (users_include(admins, who))
        return MAY_ADMINISTER;
    return users_include(readers, who) ? MAY_READ : NO_RIGHT;
}

static right right_in(const dataset_config *dataset, const peer *who)
{
    static const users none;
    return dataset ? right_among(&dataset->readers, &dataset->admins, who)
                   : right_among(&none, &none, who);
}

right access_to(const config *settings, const peer *who, const char *dataset)
{
    return right_in(config_dataset(settings, dataset, NULL), who);
}

sf_result access_require(const config *settings, const peer *who, const char *dataset, right needed,
                         sf_error *error)
{
    if (access_to(settings, who, dataset) >= needed)
        return SF_OK;
    return sf_fail(error, SF_DENIED, "uid %u is not among the %s of a dataset '%s'", who->uid,
                   needed == MAY_READ ? "readers" : "admins", dataset);
}

right access_to_table(const table_config *table, const peer *who)
{
    return table ? right_among(&table->readers, &table->writers, who) : right_in(NULL, who);
}

static bool has_any_right(const config *settings, const peer *who, right to_a_dataset)
{
    bool has_one = peer_is_owner(who);
    for (size_t i = 0; i < settings->datasets.count; i++)
        has_one |= right_in(&settings->datasets.at[i], who) >= to_a_dataset;
    for (size_t i = 0; i < settings->tables.count; i++)
        has_one |= access_to_table(&settings->tables.at[i], who) != NO_RIGHT;
    return has_one;
}

bool access_may_reserve(const config *settings, const peer *who)
{
    return has_any_right(settings, who, MAY_ADMINISTER);
}

sf_result access_admit(const config *settings, const peer *who, sf_error *error)
{
    if (has_any_right(settings, who, MAY_READ))
        return SF_OK;
    return sf_fail(
        error, SF_DENIED,
        "slotfeedd serves uid %u, root, and its datasets' readers and admins; not uid %u",
        geteuid(), who->uid);
}
