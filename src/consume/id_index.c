#include "consume/id_index.h"

#include "state/ids.h"

void hxs_id_index_free(hxs_id_index *index) {
    free(index->entries);
    *index = (hxs_id_index){0};
}

hxs_status hxs_id_index_reserve(hxs_id_index *index, size_t extra, uint32_t horizon_s,
                                hxs_error *err) {
    size_t capacity = index->entries ? index->mask + 1 : 0, live = 0;
    if (capacity > 0 && (index->count + extra) * 4 <= capacity * 3)
        return HXS_OK;
    horizon_s = HXS_MAX(horizon_s, 1);
    for (size_t at = 0; at < capacity; at++)
        live += index->entries[at].admitted_s >= horizon_s;
    hxs_id_index grown = {.mask = 7, .shift = 61};
    for (; (live + extra) * 8 > (grown.mask + 1) * 5; grown.shift--)
        grown.mask = grown.mask * 2 + 1;
    HXS_TRY(HXS_NEW_LARGE(grown.entries, grown.mask + 1, err));
    for (size_t at = 0; at < capacity; at++)
        if (index->entries[at].admitted_s >= horizon_s)
            hxs_id_index_add(&grown, index->entries[at]);
    free(index->entries);
    *index = grown;
    return HXS_OK;
}

void hxs_id_index_remove(hxs_id_index *index, hxs_id_print print) {
    hxs_id_print *entries = index->entries;
    size_t hole = (size_t)(hxs_id_index_find(index, print) - entries), mask = index->mask;
    if (!entries[hole].admitted_s)
        return;
    /* Later entries move up, unless that would put them before their home. */
    for (size_t at = (hole + 1) & mask; entries[at].admitted_s; at = (at + 1) & mask) {
        size_t home = entries[at].hash >> index->shift;
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            entries[hole] = entries[at];
            hole = at;
        }
    }
    entries[hole] = (hxs_id_print){0};
    index->count--;
}

hxs_status hxs_id_index_learn(hxs_id_index *index, hxs_span log, uint32_t horizon_s,
                              hxs_error *err) {
    hxs_id_reader reader;
    hxs_id_reader_start(&reader, log);
    hxs_id_print prints[64];
    for (size_t count = HXS_COUNT_OF(prints); count == HXS_COUNT_OF(prints);) {
        for (count = 0; count < HXS_COUNT_OF(prints) && hxs_id_read(&reader); count++)
            prints[count] = hxs_id_print_of(reader.id.text, HXS_MAX(reader.id.admitted_s, 1));
        HXS_TRY(hxs_id_index_reserve(index, count, horizon_s, err));
        for (size_t i = 0; i < count; i++)
            __builtin_prefetch(hxs_id_index_home(index, prints[i]), 1);
        for (size_t i = 0; i < count; i++)
            if (!hxs_id_index_add(index, prints[i])) {
                uint32_t *admitted_s = &hxs_id_index_find(index, prints[i])->admitted_s;
                *admitted_s = HXS_MAX(*admitted_s, prints[i].admitted_s);
            }
    }
    return hxs_id_reader_status(&reader, err);
}
