#include "gpu/program.h"

#include <stdlib.h>

#include "base/socket.h"
#include "gpu/copiers.h"
#include "gpu/image.h"
#include "pack/compiler.h"

typedef struct {
    sf_packer packer;
    sf_card *card;
    sf_compiler compiler;
    sf_copier tables;
    sf_resident *buffers[SF_PROGRAM_BUFFERS];
} program_packer;

static sf_result measure_tables(sf_copier *copier, uint64_t *bytes, sf_error *error)
{
    *bytes = SF_CONTAINER_OF(copier, program_packer, tables)->compiler.table_bytes;
    return SF_OK;
}

static sf_result write_tables(sf_copier *copier, sf_upload *upload, sf_error *error)
{
    const sf_compiler *compiler = &SF_CONTAINER_OF(copier, program_packer, tables)->compiler;
    for (size_t i = 0; i < compiler->tables.count; i++) {
        sf_program_table table = compiler->tables.at[i];
        SF_TRY(sf_upload_skip_to(upload, table.at, error));
        SF_TRY(sf_upload_write(upload, table.from, table.bytes, error));
    }
    return SF_OK;
}

static sf_result upload(program_packer *self, const sf_device_packer_spec *spec, sf_error *error)
{
    sf_records_copier records =
        sf_records_copier_of(spec->residency.blocks, self->compiler.device.pitch);
    sf_result result = sf_resident_acquire(self->card, spec, &records.copier,
                                           &self->buffers[SF_PROGRAM_RECORDS], error);
    free(records.converted.at);
    SF_TRY(result);
    self->compiler.device.offset_bytes = self->buffers[SF_PROGRAM_RECORDS]->note;
    self->tables =
        (sf_copier){.measure = measure_tables, .write = write_tables, .is_for_trainers = true};
    return sf_resident_acquire(self->card, spec, &self->tables, &self->buffers[SF_PROGRAM_TABLES],
                               error);
}

static sf_result send_program(const sf_compiler *compiler, int channel, sf_error *error)
{
    const sf_program *program = &compiler->program;
    size_t image_bytes = (uintptr_t)sf_kernel_image_end - (uintptr_t)sf_kernel_image;
    sf_buffer shared = {0};
    int fd;
    SF_TRY(sf_buffer_export(&shared, NULL, program->image_at + image_bytes + 8, &fd, error));
    sf_output *outputs = mempcpy(shared.address, program, sizeof *program);
    for (size_t i = 0; i < program->output_count; i++)
        outputs[i] = compiler->outputs.at[i].output;
    memcpy(shared.address + program->columns_at, compiler->columns.at,
           program->column_count * sizeof(sf_column));
    memcpy(shared.address + program->image_at, sf_kernel_image, image_bytes);
    sf_ring_msg msg = {.kind = SF_RING_MSG_PROGRAM, .buffer.bytes = shared.bytes};
    sf_result result = sf_ring_msg_send(channel, msg, fd, error);
    sf_buffer_free(&shared);
    sf_close(&fd);
    return result;
}

static sf_result prepare(program_packer *self, const sf_device_packer_spec *spec, sf_error *error)
{
    if (!spec->residency.blocks)
        return sf_compiler_refuse("graphs, shuffled slots or a pass that is not in memory", error);
    SF_TRY(sf_compile(&self->compiler, spec->columns, spec->residency.blocks->layout, error));
    SF_TRY(sf_card_load_kernels(self->card, error)); /* to fail before a long upload */
    SF_TRY(upload(self, spec, error));
    SF_TRY(send_program(&self->compiler, spec->channel, error));
    for (sf_program_buffer i = 0; i < SF_PROGRAM_BUFFERS; i++) {
        sf_ring_msg msg = {.kind = SF_RING_MSG_MEMORY,
                           .buffer = {i, self->buffers[i]->memory.bytes}};
        SF_TRY(sf_ring_msg_send(spec->channel, msg, self->buffers[i]->fd, error));
    }
    return SF_OK;
}

static void free_packer(sf_packer *packer)
{
    program_packer *self = SF_CONTAINER_OF(packer, program_packer, packer);
    for (size_t i = 0; i < SF_PROGRAM_BUFFERS; i++)
        sf_resident_release(self->card, self->buffers[i]);
    sf_compiler_free(&self->compiler);
    free(self);
}

sf_result sf_program_packer_new(const sf_device_packer_spec *spec, sf_card *card,
                                sf_packer **packer, sf_error *error)
{
    program_packer *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (program_packer){.packer = {.pack = sf_pack_on_cpu,
                                        .free = free_packer,
                                        .name = sf_device_mode_names[SF_DEVICE_TRAINER],
                                        .columns = &self->compiler.steps,
                                        .max_tasks = 1},
                             .card = card};
    sf_result result = prepare(self, spec, error);
    if (result == SF_OK)
        *packer = &self->packer;
    else
        free_packer(&self->packer);
    return result;
}
