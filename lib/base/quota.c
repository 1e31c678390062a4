#include "base/quota.h"

/* The link that holds `claim`; with NULL, the end of the line. */
static sf_claim **link_to(sf_quota *quota, const sf_claim *claim)
{
    sf_claim **link = &quota->waiting;
    while (*link && *link != claim)
        link = &(*link)->next;
    return link;
}

static void answer(sf_quota *quota, sf_claim **link, bool granted)
{
    sf_claim *claim = *link;
    *link = claim->next;
    claim->granted = granted;
    quota->taken += granted;
    sf_workers_submit(quota->workers, &claim->task);
}

static void grant_and_unlock(sf_quota *quota)
{
    while (quota->waiting && quota->taken < quota->limit)
        answer(quota, &quota->waiting, true);
    pthread_mutex_unlock(&quota->lock);
}

bool sf_quota_take(sf_quota *quota, sf_claim *claim)
{
    pthread_mutex_lock(&quota->lock);
    bool free = quota->taken < quota->limit;
    quota->taken += free;
    claim->next = NULL;
    if (!free)
        *link_to(quota, NULL) = claim;
    pthread_mutex_unlock(&quota->lock);
    return free;
}

void sf_quota_withdraw(sf_quota *quota, sf_claim *claim)
{
    pthread_mutex_lock(&quota->lock);
    sf_claim **link = link_to(quota, claim);
    if (*link)
        answer(quota, link, false);
    pthread_mutex_unlock(&quota->lock);
}

void sf_quota_give_back(sf_quota *quota)
{
    pthread_mutex_lock(&quota->lock);
    quota->taken--;
    grant_and_unlock(quota);
}

void sf_quota_resize(sf_quota *quota, uint64_t limit)
{
    pthread_mutex_lock(&quota->lock);
    quota->limit = limit;
    grant_and_unlock(quota);
}
