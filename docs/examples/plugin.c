/* A parser plug-in for lines that hold a user and any number of ads, each with its click:
 *
 *     1207 55:0 81:1 19:0
 *
 * Each ad becomes a record of the slots "user", "ad" and "click".
 *
 *     cc -shared -fPIC -I ../../lib/include plugin.c -o libsessions.so
 */
#include <stdlib.h>
#include <string.h>

#include <slotfeed_plugin.h>

static size_t user, ad, click;

static int find_ids(const sf_plugin_host *host, const char *name, size_t *slot)
{
    for (*slot = 0; *slot < host->slot_count; ++*slot)
        if (strcmp(host->slots[*slot].name, name) == 0)
            return host->slots[*slot].type == SF_PLUGIN_IDS;
    return 0;
}

static const char *start(sf_plugin_host *host)
{
    if (find_ids(host, "user", &user) && find_ids(host, "ad", &ad) &&
        find_ids(host, "click", &click))
        return NULL;
    return "the dataset needs the uint64 slots user, ad and click";
}

static int take_number(char **at, uint64_t *number)
{
    const char *before = *at;
    *number = strtoull(before, at, 10);
    return *at > before;
}

static const char *parse_line(sf_plugin_host *host, char *line, size_t length)
{
    uint64_t who, what, clicked;
    if (!take_number(&line, &who))
        return "a line must start with the user's id";
    while (line[strspn(line, " \t")]) {
        if (!take_number(&line, &what) || *line++ != ':' || !take_number(&line, &clicked))
            return "an ad must be written as id:click";
        host->add(host, user, &who, 1);
        host->add(host, ad, &what, 1);
        host->add(host, click, &clicked, 1);
        host->end_record(host);
    }
    return NULL;
}

const sf_plugin slotfeed_plugin = {SF_PLUGIN_VERSION, start, parse_line, NULL};
