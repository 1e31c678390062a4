#include "memory/pages.h"

#include <sys/mman.h>

void *sf_pages_map(size_t bytes)
{
    char *mapping = mmap(NULL, bytes + SF_HUGE_PAGE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    size_t lead = -(uintptr_t)mapping & (SF_HUGE_PAGE - 1);
    char *base = mapping + lead;
    if (lead)
        munmap(mapping, lead);
    munmap(base + bytes, SF_HUGE_PAGE - lead);
    madvise(base, bytes, MADV_HUGEPAGE);
    madvise(base, bytes, MADV_DONTDUMP);
    return base;
}
