/* Opening a reader: finding its pass, sending its options, and attaching to its ring. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/socket.h"
#include "client/reader.h"
#include "proto/reader_wire.h"

static sf_reader_options with_defaults(const sf_reader_options *given)
{
    sf_reader_options options = {0};
    SF_COPY_OPTIONS(&options, given);
#define OPTION(name, type, fallback, ...) options.name = options.name ? options.name : (fallback);
#define LIST_OPTION(...)
#include "proto/reader_options.def"
    if (!options.dataset)
        options.job = NULL;
    return options;
}

sf_result sf_pass_chunk(sf_client *client, const sf_reader_options *given, uint64_t number,
                        uint64_t *pass, sf_error *error)
{
    sf_reader_options options = with_defaults(given);
    Sfp__Open open = sf_reader_options_to_wire(&options);
    Sfp__Chunk chunk = SFP__CHUNK__INIT;
    chunk.options = &open;
    chunk.number = number;
    Sfp__Request request = SF_REQUEST(CHUNK, .chunk = &chunk);
    return sf_ask_for_id(client, &request, NULL, pass, error);
}

static sf_result ask_for_channel(sf_client *client, sf_reader *reader,
                                 const sf_reader_options *options, sf_error *error)
{
    Sfp__Open open = sf_reader_options_to_wire(options);
    open.has_device = reader->memory == SF_CUDA;
    if (open.has_device) {
        open.device =
            (ProtobufCBinaryData){.len = sizeof(sf_uuid), .data = reader->gpu->device->uuid.bytes};
        open.has_device_sharing = true;
        open.device_sharing = sf_client_gpu_sharing(reader->gpu);
    }

    Sfp__Request request = SF_REQUEST(OPEN, .open = &open);
    sf_answer answer = SF_NO_ANSWER;
    sf_result result = sf_ask_until(client, &request, NULL, SF_NEVER, &answer, error);
    if (result == SF_OK) {
        const Sfp__Opened *opened = answer.reply->opened;
        reader->at_seek_target = !opened->awaits_seek;
        reader->info = (sf_reader_info){.pass = options->pass,
                                        .fingerprint = opened->fingerprint,
                                        .records = opened->records,
                                        .steps = opened->steps,
                                        .batch_size = opened->batch_size,
                                        .hosts = opened->hosts,
                                        .id = answer.reply->id,
                                        .gathered = answer.reply->json};
        answer.reply->json = NULL;
        reader->channel = answer.fd;
        answer.fd = -1;
    }
    sf_answer_free(&answer);
    return result;
}

/* The daemon may take long to set up a GPU's packer, and reads the channel only afterwards. So the
 * probes for silence go over the control connection. */
static sf_result await_ring(sf_client *client, const sf_reader *reader, sf_error *error)
{
    for (;;) {
        uint64_t probe_at = sf_silence_next_probe(&reader->options);
        sf_result result = sf_sleep_on(reader->channel, POLLIN, probe_at, &reader->options, error);
        if (result != SF_PENDING)
            return result;
        SF_TRY(sf_send_hello(client, error));
    }
}

static sf_result take_introduction(sf_reader *reader, const sf_ring_msg *msg, int fd,
                                   sf_error *error)
{
    if (msg->kind == SF_RING_MSG_RING && msg->ring.entries <= SF_MAX_ENTRIES)
        return sf_ring_attach(&reader->ring, (uint32_t)msg->ring.entries,
                              (uint32_t)msg->ring.columns, fd, error);
    if (msg->kind == SF_RING_MSG_MEMORY && reader->runner)
        return sf_runner_map(reader->runner, msg, fd, error);
    if (reader->entry_memory != SF_CUDA ||
        (msg->kind != SF_RING_MSG_ON_HOST && msg->kind != SF_RING_MSG_PROGRAM))
        return sf_fail(error, SF_PROTOCOL, "slotfeedd sent no ring");
    reader->entry_memory = SF_PINNED;
    reader->has_program = msg->kind == SF_RING_MSG_PROGRAM;
    return reader->has_program ? sf_runner_new(reader->gpu, msg, fd, &reader->runner, error)
                               : SF_OK;
}

static sf_result open_pass(sf_client *client, sf_reader *reader, const sf_reader_options *options,
                           sf_error *error)
{
    SF_TRY(sf_pass_wait(client, options->pass, SF_FOREVER, NULL, error));
    SF_TRY(ask_for_channel(client, reader, options, error));
    reader->entry_memory = reader->memory;
    while (!reader->ring.entries) {
        sf_ring_msg msg;
        int fd = -1;
        SF_TRY(await_ring(client, reader, error));
        SF_TRY(sf_ring_msg_receive(reader->channel, &msg, &fd, error));
        sf_result result = take_introduction(reader, &msg, fd, error);
        sf_close(&fd);
        SF_TRY(result);
    }
    bool fills_at_once = reader->at_seek_target && reader->info.steps != SF_UNKNOWN;
    return reader->gpu && fills_at_once ? sf_reader_map_entries(reader, error) : SF_OK;
}

/* The hold keeps the pass from the moment that the name is resolved until the reader has it. */
static sf_result open_dataset(sf_client *client, sf_reader *reader, sf_reader_options *options,
                              sf_error *error)
{
    Sfp__Find find = SFP__FIND__INIT;
    find.dataset = (char *)options->dataset;
    find.job = (char *)options->job;
    find.has_rank = find.has_world = true;
    find.rank = options->rank;
    find.world = options->world;
    Sfp__Request request = SF_REQUEST(FIND, .find = &find);
    SF_TRY(sf_ask_for_id(client, &request, NULL, &options->pass, error));
    sf_result result = open_pass(client, reader, options, error);
    sf_error ignored;
    sf_pass_drop(client, options->pass, &ignored);
    return result;
}

sf_result sf_reader_open(sf_client *client, const sf_reader_options *given, sf_reader **out,
                         sf_error *error)
{
    sf_reader_options options = with_defaults(given);
    if (!options.dataset == !options.pass)
        return sf_fail(error, SF_INVALID, "give one of a dataset and a pass");
    sf_reader *reader = malloc(sizeof *reader);
    if (!reader)
        return sf_fail_memory(error);
    *reader = (sf_reader){
        .owner = getpid(),
        .channel = -1,
        .options = client->options,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .next_seq = 1,
        .epoch = options.epoch,
        .position = options.position,
        .references = 1,
    };
    TAILQ_INIT(&reader->fenced);
    sf_result result = sf_client_gpu_open(options.device, &reader->memory, &reader->gpu, error);
    if (result == SF_OK)
        result = options.dataset ? open_dataset(client, reader, &options, error)
                                 : open_pass(client, reader, &options, error);
    if (result == SF_OK)
        *out = reader;
    else
        sf_reader_close(reader);
    return result;
}
