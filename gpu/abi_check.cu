/* Checks lib/buffer/driver.h against the toolkit's header. Compiled where there is a toolkit, and
 * never linked. */
#include <cuda.h>
#include <type_traits>

#include "buffer/driver.h"

#define SAME(ours, theirs) static_assert((size_t)(ours) == (size_t)(theirs), #ours)

SAME(SF_CU_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY);
SAME(SF_CU_NOT_WHILE_CAPTURING, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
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
SAME(SF_CU_ACCESS_READ, CU_MEM_ACCESS_FLAGS_PROT_READ);
SAME(SF_CU_CAPTURE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME(SF_CU_ATTRIBUTE_COMPUTE_MODE, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE);
SAME(SF_CU_ATTRIBUTE_MAPS_MEMORY, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED);
SAME(SF_CU_ATTRIBUTE_SHARES_BY_FD, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED);
#if CUDA_VERSION >= 12030
SAME(SF_CU_ATTRIBUTE_MPS, CU_DEVICE_ATTRIBUTE_MPS_ENABLED);
#endif

SAME(16, sizeof(CUuuid));
SAME(sizeof(void *), sizeof(CUdeviceptr));
SAME(sizeof(void *), sizeof(CUmemGenericAllocationHandle));
SAME(sizeof(sf_cu_allocation), sizeof(CUmemAllocationProp));
SAME(offsetof(sf_cu_allocation, handle_types), offsetof(CUmemAllocationProp, requestedHandleTypes));
SAME(offsetof(sf_cu_allocation, location_type), offsetof(CUmemAllocationProp, location.type));
SAME(offsetof(sf_cu_allocation, location_id), offsetof(CUmemAllocationProp, location.id));
SAME(sizeof(sf_cu_access), sizeof(CUmemAccessDesc));
SAME(offsetof(sf_cu_access, location_id), offsetof(CUmemAccessDesc, location.id));
SAME(offsetof(sf_cu_access, flags), offsetof(CUmemAccessDesc, flags));

/* Two types travel alike if they have one size, are not floats, and what they point to does too. */
template <class A, class B> constexpr bool alike()
{
    if constexpr (std::is_pointer_v<A> && std::is_pointer_v<B>) {
        using C = std::remove_pointer_t<A>;
        using D = std::remove_pointer_t<B>;
        if constexpr (!std::is_void_v<C> && !std::is_void_v<D>)
            return sizeof(C) == sizeof(D);
    }
    return sizeof(A) == sizeof(B) && !std::is_floating_point_v<B>;
}

template <class... Ours, class... Theirs>
constexpr bool match(int (*)(Ours...), CUresult (*)(Theirs...))
{
    return (alike<Ours, Theirs>() && ...);
}

#define DECLARED(name, ...)                                                                        \
    static_assert(match(decltype(sf_driver::name){}, decltype(&name){}), #name);
SF_CU_FUNCTIONS(DECLARED)
