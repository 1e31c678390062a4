#include "proto/reader_wire.h"

/* The compiler's proof that slotfeed.h and control.proto give each option the table's type. */
#define MEMBER(type, name) (((type *)0)->name)
#define HAS_TYPE(value, type) __builtin_types_compatible_p(__typeof__(value), type)
#define WIRE_BOOL protobuf_c_boolean
#define WIRE_U32 uint32_t
#define WIRE_COUNT uint32_t
#define WIRE_U64 uint64_t
#define WIRE_TEXT char *

#define OPTION(name, type, fallback, wire, ...)                                                    \
    _Static_assert(HAS_TYPE(MEMBER(sf_reader_options, name), sf_option_##type), #name);            \
    SF_IF_SENT_##wire(_Static_assert(HAS_TYPE(MEMBER(Sfp__Open, name), WIRE_##type), #name);)
#define LIST_OPTION(name, count, ...)                                                              \
    _Static_assert(HAS_TYPE(MEMBER(sf_reader_options, name), const char *const *), #name);         \
    _Static_assert(HAS_TYPE(MEMBER(sf_reader_options, count), size_t), #count);
#include "proto/reader_options.def"

/* protobuf-c sends an optional number or bool only if its has_ member is set. */
#define MARK_REQUIRED(type, name)
#define MARK_OPTIONAL(type, name) MARK_##type(name)
#define MARK_BOOL(name) .has_##name = true,
#define MARK_U32 MARK_BOOL
#define MARK_COUNT MARK_BOOL
#define MARK_U64 MARK_BOOL
#define MARK_TEXT(name)

Sfp__Open sf_reader_options_to_wire(const sf_reader_options *options)
{
    return (Sfp__Open){
        .base = PROTOBUF_C_MESSAGE_INIT(&sfp__open__descriptor),
#define OPTION(name, type, fallback, wire, ...)                                                    \
    SF_IF_SENT_##wire(.name = (WIRE_##type)options->name, MARK_##wire(type, name))
#define LIST_OPTION(name, count, ...) .name = (char **)options->name, .n_##name = options->count,
#include "proto/reader_options.def"
    };
}

#define RECEIVE_REQUIRED(value, fallback) (value)
#define RECEIVE_OPTIONAL(value, fallback) ((value) ? (value) : (fallback))

reader_params reader_params_from_wire(const Sfp__Open *open)
{
    return (reader_params){
        .has_device = open->has_device,
        .device = {.len = open->device.len, .data = open->device.data},
        .device_sharing = open->device_sharing,
#define OPTION(name, type, fallback, wire, ...)                                                    \
    SF_IF_SENT_##wire(.name = RECEIVE_##wire(open->name, fallback), )
#define LIST_OPTION(name, ...) .name = open->name, .n_##name = open->n_##name,
#include "proto/reader_options.def"
    };
}
