#include "store/records.h"

#include "store/names.h"

static void name_record(hxs_name *out, const void *item) {
    const hxs_record *record = *(hxs_record *const *)item;
    hxs_name_add_cell(hxs_name_add_number(stpcpy(out->text, "region"), record->epoch),
                      record->region);
}

static hxs_status take(hxs_record *record, uint64_t stamp, hxs_span head, hxs_error *err) {
    HXS_TRY(hxs_record_decode(record, head, err));
    record->stamp = stamp;
    return HXS_OK;
}

/* Stops, and lowers *count, once the records name more than `most_slots`. */
static hxs_status load_some(hxs_store *store, hxs_record *const *records, size_t *count,
                            size_t most_slots, hxs_error *err) {
    HXS_AUTO(hxs_named_reads_free) hxs_named_reads found = {0};
    HXS_TRY(
        hxs_read_named(&found, store, name_record, records, sizeof(void *), *count, false, err));
    size_t taken = 0;
    for (size_t slots = 0; taken < *count && slots <= most_slots; taken++) {
        HXS_TRY(take(records[taken], found.reads[taken].stamp, found.reads[taken].head, err));
        slots += records[taken]->current.count + records[taken]->previous.count;
    }
    *count = taken;
    return HXS_OK;
}

hxs_status hxs_records_load(hxs_store *store, hxs_record *const *records, size_t count,
                            hxs_error *err) {
    return load_some(store, records, &count, SIZE_MAX, err);
}

hxs_status hxs_records_renew(hxs_store *store, hxs_record **records, size_t *count,
                             hxs_error *err) {
    HXS_AUTO(hxs_named_reads_free) hxs_named_reads found = {0};
    HXS_TRY(hxs_read_named(&found, store, name_record, records, sizeof(void *), *count, true, err));
    size_t changed = 0;
    for (size_t i = 0; i < *count; i++)
        if (found.reads[i].stamp != records[i]->stamp)
            records[changed++] = records[i];
    *count = changed;
    return hxs_records_load(store, records, changed, err);
}

hxs_status hxs_records_save(bool *applied, hxs_store *store, hxs_record *const *records,
                            size_t count, hxs_error *err) {
    HXS_AUTO_FREE hxs_name *names = NULL;
    HXS_AUTO(hxs_write_batch_free) hxs_write_batch batch = {0};
    HXS_TRY(HXS_NEW(names, count, err));
    for (size_t i = 0; i < count; i++) {
        hxs_record_encode(&batch.heads, records[i]);
        name_record(&names[i], &records[i]);
        hxs_write write = {names[i].text, records[i]->stamp};
        HXS_TRY(hxs_write_batch_add(&batch, write, err));
    }
    HXS_TRY(hxs_write_batch_send(&batch, store, err));
    for (size_t i = 0; i < count; i++) {
        const hxs_write *write = &batch.writes[i];
        if (applied)
            applied[i] = write->applied;
        if (write->applied)
            records[i]->stamp = write->stamp;
        else
            HXS_TRY(take(records[i], write->found_stamp, write->found_head, err));
    }
    return HXS_OK;
}

hxs_status hxs_records_each(hxs_store *store, uint64_t epoch, const hxs_cell *regions, size_t count,
                            hxs_records_visitor visit, void *context, hxs_error *err) {
    HXS_AUTO_FREE hxs_record *records = NULL;
    hxs_record *pointers[HXS_RECORD_CHUNK];
    HXS_TRY(HXS_NEW(records, HXS_MIN(count, HXS_RECORD_CHUNK), err));
    hxs_status status = HXS_OK;
    for (size_t done = 0, size = HXS_RECORD_CHUNK; done < count && status == HXS_OK; done += size) {
        size_t asked = size = HXS_MIN(count - done, HXS_MIN(2 * size, HXS_RECORD_CHUNK));
        for (size_t i = 0; i < asked; i++) {
            records[i] = (hxs_record){.epoch = epoch, .region = regions[done + i]};
            pointers[i] = &records[i];
        }
        status = load_some(store, pointers, &size, HXS_CHUNK_SLOTS, err);
        if (status == HXS_OK)
            status = visit(pointers, size, context, err);
        for (size_t i = 0; i < asked; i++)
            hxs_record_free(&records[i]);
    }
    return status;
}
