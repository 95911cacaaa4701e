#include "state/facts.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/checksum.h"

int64_t hxs_ordered_unpack(hxs_span value, hxs_span *rest) {
    uint64_t bits = 0;
    size_t size = HXS_MIN(value.size, sizeof bits);
    memcpy(&bits, value.data, size);
    *rest = (hxs_span){value.data + size, value.size - size};
    return (int64_t)(__builtin_bswap64(bits) ^ UINT64_C(1) << 63);
}

static char *put_bytes(char *at, hxs_span bytes) {
    return bytes.size ? mempcpy(at, bytes.data, bytes.size) : at;
}

void hxs_fact_write(hxs_buffer *log, unsigned kind, hxs_span name, hxs_span rank, hxs_span rest) {
    char *start = hxs_buffer_room(log, 3 * HXS_VARINT_SIZE + name.size + rank.size + rest.size);
    if (!start)
        return;
    char *at = put_bytes(hxs_put_varint(hxs_put_varint(start, kind), name.size), name);
    at = put_bytes(put_bytes(hxs_put_varint(at, rank.size + rest.size), rank), rest);
    log->size += (size_t)(at - start);
}

void hxs_fact_write_ranked(hxs_buffer *log, unsigned kind, hxs_span name, int64_t rank,
                           hxs_span rest) {
    char packed[HXS_ORDERED_SIZE];
    hxs_fact_write(log, kind, name, hxs_ordered_pack(packed, rank), rest);
}

void hxs_fact_write_provenance(hxs_buffer *log, hxs_fact_kind kind, uint64_t value) {
    char name[HXS_ORDERED_SIZE];
    hxs_fact_write(log, kind, hxs_ordered_pack(name, (int64_t)value), (hxs_span){0}, (hxs_span){0});
}

bool hxs_fact_read(hxs_fact *fact, hxs_reader *in) {
    if (in->at == in->end)
        return false;
    fact->whole.data = in->at;
    fact->kind = (unsigned)hxs_read_varint(in);
    fact->name = hxs_read_sized(in);
    fact->value = hxs_read_sized(in);
    fact->whole.size = (size_t)(in->at - fact->whole.data);
    return !in->failed;
}

/* The table entry, an index plus one, that holds this fact's key or is free for it. */
static uint32_t *find(const hxs_fact_set *set, size_t mask, const hxs_fact *fact) {
    size_t at = XXH3_64bits(fact->name.data, fact->name.size) + fact->kind;
    for (;; at++) {
        uint32_t *entry = &set->table[at & mask];
        const hxs_fact *held = *entry ? &set->facts[*entry - 1] : NULL;
        if (!held || (held->kind == fact->kind && hxs_span_compare(held->name, fact->name) == 0))
            return entry;
    }
}

static hxs_status rebuild_table(hxs_fact_set *set, size_t mask, hxs_error *err) {
    HXS_TRY(HXS_GROW(set->table, set->table_capacity, mask + 1, err));
    HXS_TRY(HXS_GROW(set->facts, set->capacity, mask / 2 + 1, err));
    memset(set->table, 0, (mask + 1) * sizeof *set->table);
    for (size_t i = 0; i < set->count; i++)
        *find(set, mask, &set->facts[i]) = (uint32_t)i + 1;
    return HXS_OK;
}

hxs_status hxs_facts_fold(hxs_fact_set *set, hxs_span log, hxs_error *err) {
    set->count = 0;
    size_t mask = log.size < 512 ? 31 : 255;
    HXS_TRY(rebuild_table(set, mask, err));
    hxs_reader in = hxs_reader_of(log);
    for (hxs_fact fact; hxs_fact_read(&fact, &in);) {
        uint32_t *entry = find(set, mask, &fact);
        if (*entry == 0) {
            set->facts[set->count++] = fact;
            *entry = (uint32_t)set->count;
            if (set->count > mask / 2)
                HXS_TRY(rebuild_table(set, mask = mask * 4 + 3, err));
        } else if (hxs_span_compare(fact.value, set->facts[*entry - 1].value) > 0) {
            set->facts[*entry - 1] = fact;
        }
    }
    return in.failed ? HXS_FAIL_DAMAGED(err, "a field of a cell") : HXS_OK;
}

void hxs_fact_set_free(hxs_fact_set *set) {
    free(set->facts);
    free(set->table);
    *set = (hxs_fact_set){0};
}
