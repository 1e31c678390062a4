/* Checks lib/buffer/driver.h against the toolkit's header. Compiled where there is a toolkit, and
 * never linked. */
#include <cuda.h>

#include "buffer/device.h"

#define SAME(ours, theirs) _Static_assert((size_t)(ours) == (size_t)(theirs), #ours)

SAME(SF_CU_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY);
SAME(SF_CU_NOT_READY, CUDA_ERROR_NOT_READY);
SAME(SF_CU_ALLOCATION_PINNED, CU_MEM_ALLOCATION_TYPE_PINNED);
SAME(SF_CU_HANDLE_FD, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
SAME(SF_CU_LOCATION_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE);
SAME(SF_CU_ACCESS_READ_WRITE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
SAME(SF_CU_GRANULARITY_MINIMUM, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
SAME(SF_CU_STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING);
SAME(SF_CU_EVENT_BLOCKING_SYNC, CU_EVENT_BLOCKING_SYNC);
SAME(SF_CU_EVENT_DISABLE_TIMING, CU_EVENT_DISABLE_TIMING);
SAME(SF_CU_HOST_PORTABLE, CU_MEMHOSTALLOC_PORTABLE);
SAME(SF_CU_HOST_PORTABLE, CU_MEMHOSTREGISTER_PORTABLE);

SAME(sizeof(sf_uuid), sizeof(CUuuid));
SAME(sizeof(void *), sizeof(CUdeviceptr));
SAME(sizeof(void *), sizeof(CUmemGenericAllocationHandle));
SAME(sizeof(sf_cu_allocation), sizeof(CUmemAllocationProp));
SAME(offsetof(sf_cu_allocation, handle_types), offsetof(CUmemAllocationProp, requestedHandleTypes));
SAME(offsetof(sf_cu_allocation, location_type), offsetof(CUmemAllocationProp, location.type));
SAME(offsetof(sf_cu_allocation, location_id), offsetof(CUmemAllocationProp, location.id));
SAME(sizeof(sf_cu_access), sizeof(CUmemAccessDesc));
SAME(offsetof(sf_cu_access, location_id), offsetof(CUmemAccessDesc, location.id));
SAME(offsetof(sf_cu_access, flags), offsetof(CUmemAccessDesc, flags));

/* Every function exists under the name that we look up. */
#define DECLARED(name, ...) _Static_assert(sizeof(&(name)) == sizeof(void *), #name);
SF_CU_FUNCTIONS(DECLARED)
