#include "ring/ring.h"

#include <errno.h>

#include "base/clock.h"
#include "base/socket.h"

_Static_assert(sizeof(sf_column) == 232 && offsetof(sf_ring_entry, columns) == 176 &&
                   sizeof(sf_ring_msg) == 32,
               "these layouts are protocol");

static size_t entry_bytes(uint32_t columns)
{
    return sf_round_up(offsetof(sf_ring_entry, columns) + columns * sizeof(sf_column),
                       SF_RING_ALIGN);
}

static sf_ring_header *header_of(const sf_ring *ring)
{
    return (sf_ring_header *)ring->memory.address;
}

size_t sf_ring_bytes(uint32_t entries, uint32_t columns)
{
    return SF_RING_ALIGN + entries * entry_bytes(columns);
}

sf_ring_entry *sf_ring_entry_at(const sf_ring *ring, uint32_t index)
{
    return (sf_ring_entry *)(ring->memory.address + SF_RING_ALIGN +
                             index * entry_bytes(ring->columns));
}

sf_result sf_ring_create(sf_ring *ring, uint32_t entries, uint32_t columns, int *fd,
                         sf_error *error)
{
    *ring = (sf_ring){.entries = entries, .columns = columns};
    return sf_buffer_export(&ring->memory, NULL, sf_ring_bytes(entries, columns), fd, error);
}

sf_result sf_ring_attach(sf_ring *ring, uint32_t entries, uint32_t columns, int fd, sf_error *error)
{
    *ring = (sf_ring){.entries = entries, .columns = columns};
    return sf_buffer_import(&ring->memory, SF_HOST, NULL, fd, sf_ring_bytes(entries, columns),
                            error);
}

/* `seq` and `waiting` are sequentially consistent: each side stores one and then loads the
 * other, so at least one of them sees the other's store, and no wake-up is lost. */

bool sf_ring_publish(const sf_ring *ring, uint32_t index, uint64_t seq)
{
    atomic_store(&sf_ring_entry_at(ring, index)->seq, seq);
    return atomic_exchange(&header_of(ring)->waiting, 0) != 0;
}

uint64_t sf_ring_seq(const sf_ring *ring, uint32_t index)
{
    return atomic_load(&sf_ring_entry_at(ring, index)->seq);
}

void sf_ring_announce_wait(const sf_ring *ring)
{
    atomic_store(&header_of(ring)->waiting, 1);
}

bool sf_ring_is_awaited(const sf_ring *ring)
{
    return header_of(ring)->waiting;
}

void sf_ring_give_back(const sf_ring *ring, uint32_t index, uint64_t seq)
{
    atomic_store_explicit(&sf_ring_entry_at(ring, index)->returned, seq, memory_order_release);
}

bool sf_ring_is_returned(const sf_ring *ring, uint32_t index, uint64_t seq)
{
    return atomic_load_explicit(&sf_ring_entry_at(ring, index)->returned, memory_order_acquire) ==
           seq;
}

void sf_ring_count_call(const sf_ring *ring)
{
    atomic_store_explicit(&header_of(ring)->calls, sf_ring_calls(ring) + 1, memory_order_relaxed);
}

uint64_t sf_ring_calls(const sf_ring *ring)
{
    return atomic_load_explicit(&header_of(ring)->calls, memory_order_relaxed);
}

void sf_ring_record_sleep(const sf_ring *ring, bool begins)
{
    uint64_t waited = sf_ring_waited_ns(ring);
    header_of(ring)->asleep_since = begins ? sf_now_ns() : 0;
    header_of(ring)->waited_ns = waited;
}

uint64_t sf_ring_waited_ns(const sf_ring *ring)
{
    uint64_t waited = header_of(ring)->waited_ns, since = header_of(ring)->asleep_since;
    return since ? waited + sf_now_ns() - since : waited;
}

static sf_result channel_failure(sf_error *error)
{
    if (errno == EPIPE || errno == ECONNRESET)
        return sf_fail(error, SF_DISCONNECTED, "the reader's connection to slotfeedd has ended");
    return sf_fail_errno(error, "the reader's connection to slotfeedd failed");
}

sf_result sf_ring_msg_send(int channel, sf_ring_msg msg, int fd, sf_error *error)
{
    if (sf_send(channel, &msg, sizeof msg, fd) >= 0)
        return SF_OK;
    return errno == EAGAIN ? SF_PENDING : channel_failure(error);
}

void sf_ring_msg_wake(int channel)
{
    sf_send(channel, &(sf_ring_msg){.kind = SF_RING_MSG_WAKE}, sizeof(sf_ring_msg), -1);
}

void sf_ring_msg_failure(int channel, const sf_error *error)
{
    sf_ring_failure_msg failure = {.msg.kind = SF_RING_MSG_FAILED, .error = *error};
    sf_send(channel, &failure, sizeof failure, -1);
}

sf_result sf_ring_msg_receive(int channel, sf_ring_msg *msg, int *fd, sf_error *error)
{
    sf_ring_failure_msg message;
    ssize_t got = sf_receive(channel, &message, sizeof message, fd);
    if (got < 0 && errno == ECONNRESET) /* reported once, ahead of the peer's last messages */
        got = sf_receive(channel, &message, sizeof message, fd);
    if (got == 0)
        errno = EPIPE;
    if (got <= 0)
        return errno == EAGAIN ? SF_PENDING : channel_failure(error);
    if (got == sizeof *msg) {
        *msg = message.msg;
        return SF_OK;
    }
    if (got == sizeof message && message.msg.kind == SF_RING_MSG_FAILED &&
        message.error.result > SF_INTERRUPTED)
        return sf_fail(error, message.error.result, "%.*s", (int)sizeof message.error.message,
                       message.error.message);
    return sf_fail(error, SF_PROTOCOL, "a message on the reader's channel is malformed");
}
