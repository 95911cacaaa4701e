#include "store/checkpoints.h"

#include <inttypes.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/checksum.h"
#include "store/names.h"
#include "store/register.h"

static uint64_t hash_of(const hxs_checkpoint *checkpoint) {
    return XXH3_64bits(checkpoint->name, strlen(checkpoint->name));
}

static void name_object(hxs_name *out, const void *hash) {
    snprintf(out->text, sizeof out->text, "checkpoint:%016" PRIx64, *(const uint64_t *)hash);
}

static hxs_status read_objects(hxs_named_reads *out, hxs_store *store, const uint64_t *hashes,
                               size_t count, hxs_error *err) {
    return hxs_read_named(out, store, name_object, hashes, sizeof *hashes, count, false, err);
}

hxs_status hxs_held_checkpoint_init(hxs_held_checkpoint *held, const char *name, hxs_error *err) {
    if (!*name || strlen(name) >= HXS_PARTITION_NAME_SIZE)
        return HXS_FAIL(err, HXS_ERR_INPUT, "a partition's name is 1 to %d bytes",
                        HXS_PARTITION_NAME_SIZE - 1);
    *held =
        (hxs_held_checkpoint){{.first = -1, .consumed = -1, .attempted = -1}, HXS_ABSENT, -1, -1};
    snprintf(held->value.name, sizeof held->value.name, "%s", name);
    return HXS_OK;
}

static void encode(hxs_buffer *out, const hxs_checkpoint *checkpoint) {
    size_t start = out->size;
    hxs_buffer_sized(out, hxs_span_of(checkpoint->name));
    hxs_buffer_signed(out, checkpoint->first);
    hxs_buffer_signed(out, checkpoint->consumed);
    hxs_buffer_signed(out, checkpoint->attempted);
    hxs_buffer_signed(out, checkpoint->caught_up_s);
    hxs_buffer_varint(out, checkpoint->complete);
    hxs_checksum_add(out, start);
}

static hxs_status decode(hxs_checkpoint *out, hxs_span head, hxs_error *err) {
    hxs_reader in = hxs_checked_reader(head);
    hxs_span name = hxs_read_sized(&in);
    *out = (hxs_checkpoint){0};
    memcpy(out->name, name.data, HXS_MIN(name.size, sizeof out->name - 1));
    out->first = hxs_read_signed(&in);
    out->consumed = hxs_read_signed(&in);
    out->attempted = hxs_read_signed(&in);
    out->caught_up_s = hxs_read_signed(&in);
    out->complete = hxs_read_varint(&in);
    return in.failed ? HXS_FAIL_DAMAGED(err, "a checkpoint") : HXS_OK;
}

static hxs_status take(hxs_held_checkpoint *held, uint64_t stamp, hxs_span head, hxs_error *err) {
    hxs_checkpoint stored, *value = &held->value;
    HXS_TRY(decode(&stored, head, err));
    if (strcmp(stored.name, value->name) != 0)
        return HXS_FAIL_DAMAGED(err, "the checkpoint of %s", value->name);
    held->stamp = stamp;
    held->stored_attempted = stored.attempted;
    /* Whoever has got further knows best whether it is complete. */
    if (stored.attempted == value->attempted)
        value->complete |= stored.complete;
    else if (stored.attempted > value->attempted && !(value->complete && value->attempted < 0))
        value->complete = stored.complete;
    value->first = stored.first >= 0 ? stored.first : value->first;
    value->consumed = HXS_MAX(value->consumed, stored.consumed);
    value->attempted = HXS_MAX(value->attempted, stored.attempted);
    value->caught_up_s = HXS_MAX(value->caught_up_s, stored.caught_up_s);
    return HXS_OK;
}

/* Loads those that were never seen, and registers those that the store has not seen either. */
static hxs_status introduce(hxs_store *store, hxs_held_checkpoint *const *held, size_t count,
                            hxs_error *err) {
    HXS_AUTO(hxs_named_reads_free) hxs_named_reads found = {0};
    HXS_AUTO_FREE uint64_t *hashes = NULL;
    HXS_TRY(HXS_NEW(hashes, count, err));
    size_t unseen = 0, unregistered = 0;
    for (size_t i = 0; i < count; i++)
        if (held[i]->stamp == HXS_ABSENT)
            hashes[unseen++] = hash_of(&held[i]->value);
    HXS_TRY(read_objects(&found, store, hashes, unseen, err));
    for (size_t i = 0, next = 0; next < unseen; i++) {
        if (held[i]->stamp != HXS_ABSENT)
            continue;
        const hxs_read *read = &found.reads[next++];
        if (read->stamp == HXS_ABSENT)
            hashes[unregistered++] = hash_of(&held[i]->value);
        else
            HXS_TRY(take(held[i], read->stamp, read->head, err));
    }
    return hxs_register_add(&(bool){0}, store, HXS_PARTITION_REGISTER, hashes, unregistered, err);
}

/* Leaves in `pending` the indexes of those that lost their swap. */
static hxs_status try_save(hxs_store *store, hxs_held_checkpoint *const *held,
                           const hxs_name *names, size_t *pending, size_t *count, hxs_error *err) {
    HXS_AUTO(hxs_write_batch_free) hxs_write_batch batch = {0};
    for (size_t i = 0; i < *count; i++) {
        encode(&batch.heads, &held[pending[i]]->value);
        hxs_write write = {names[pending[i]].text, held[pending[i]]->stamp};
        HXS_TRY(hxs_write_batch_add(&batch, write, err));
    }
    HXS_TRY(hxs_write_batch_send(&batch, store, err));
    *count = 0;
    for (size_t i = 0; i < batch.count; i++) {
        const hxs_write *write = &batch.writes[i];
        hxs_held_checkpoint *each = held[pending[i]];
        if (write->applied) {
            each->stamp = write->stamp;
            each->attempted_before = each->stored_attempted;
            each->stored_attempted = each->value.attempted;
        } else {
            HXS_TRY(take(each, write->found_stamp, write->found_head, err));
            pending[(*count)++] = pending[i];
        }
    }
    return HXS_OK;
}

hxs_status hxs_checkpoints_merge(hxs_store *store, hxs_held_checkpoint *const *held, size_t count,
                                 hxs_error *err) {
    HXS_AUTO_FREE hxs_name *names = NULL;
    HXS_AUTO_FREE size_t *pending = NULL;
    HXS_TRY(HXS_NEW(names, count, err));
    HXS_TRY(HXS_NEW(pending, count, err));
    for (size_t i = 0; i < count; i++) {
        name_object(&names[i], &(uint64_t){hash_of(&held[i]->value)});
        pending[i] = i;
    }
    HXS_TRY(introduce(store, held, count, err));
    while (count > 0)
        HXS_TRY(try_save(store, held, names, pending, &count, err));
    return HXS_OK;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const hxs_checkpoint *)a)->name, ((const hxs_checkpoint *)b)->name);
}

hxs_status hxs_store_checkpoints(hxs_checkpoint **out, size_t *count, hxs_store *store,
                                 hxs_error *err) {
    HXS_AUTO_FREE uint64_t *hashes = NULL;
    HXS_AUTO(hxs_named_reads_free) hxs_named_reads stored = {0};
    HXS_AUTO_FREE hxs_checkpoint *found = NULL;
    size_t registered;
    HXS_TRY(hxs_register_list(&hashes, &registered, store, HXS_PARTITION_REGISTER, err));
    HXS_TRY(HXS_NEW(found, registered, err));
    HXS_TRY(read_objects(&stored, store, hashes, registered, err));
    *count = 0;
    for (const hxs_read *read = stored.reads; read < stored.reads + registered; read++)
        if (read->stamp != HXS_ABSENT)
            HXS_TRY(decode(&found[(*count)++], read->head, err));
    qsort(found, *count, sizeof *found, by_name);
    *out = found;
    found = NULL;
    return HXS_OK;
}

hxs_status hxs_horizon_load(uint32_t *horizon_s, uint64_t *stamp, hxs_store *store,
                            hxs_error *err) {
    hxs_read read = {.name = "horizon"};
    HXS_TRY(hxs_store_read(store, &read, 1, err));
    hxs_reader in = hxs_checked_reader(read.head);
    *horizon_s = (uint32_t)hxs_read_varint(&in);
    *stamp = read.stamp;
    return in.failed && read.stamp != HXS_ABSENT ? HXS_FAIL_DAMAGED(err, "the expiry time")
                                                 : HXS_OK;
}

hxs_status hxs_horizon_save(bool *applied, hxs_store *store, uint64_t stamp, uint32_t horizon_s,
                            hxs_error *err) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer head = {0};
    hxs_buffer_varint(&head, horizon_s);
    hxs_checksum_add(&head, 0);
    HXS_TRY(hxs_buffer_status(&head, err));
    return hxs_store_swap(applied, store, "horizon", &stamp, hxs_buffer_span(&head), err);
}
