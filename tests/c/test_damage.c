/* Damages what each write of a store's life stored, in turn, and carries on with that life. */
#include <unistd.h>

#include "base/checksum.h"
#include "state/record.h"
#include "support/lifetime.h"
#include "support/tap.h"
#include "support/testing.h"

enum { MOST_CALLS = 5000, LONGEST_RUN_S = 120 };

static void damage(hxs_buffer *bytes, uint64_t *seed) {
    size_t at = hxs_random(seed) % bytes->size, run = 1 + hxs_random(seed) % 9;
    switch (hxs_random(seed) % 4) {
    case 0:
        bytes->size = HXS_MAX(at, 1);
        break;
    case 1: /* makes a number huge */
        memset(bytes->data + at, 0xff, HXS_MIN(bytes->size - at, run));
        break;
    case 2:
        hxs_buffer_varint(bytes, hxs_random(seed));
        break;
    default:
        bytes->data[at] = (char)(bytes->data[at] ^ 1 << hxs_random(seed) % 8);
    }
}

typedef struct {
    hxs_store *store;
    uint64_t seed;
    int writes_left, calls;
    bool hit_json; /* which has no checksum, so that other languages can read it */

    /* What to store before the next call, once the spans of this one are no longer needed. */
    char name[HXS_NAME_SIZE];
    hxs_buffer head, page;
    hxs_write write;
    uint64_t page_number;
} vandal;

static void choose_victim(const hxs_write *write, void *context) {
    vandal *v = context;
    if (v->writes_left-- != 0)
        return;
    memcpy(v->name, write->name, strlen(write->name) + 1);
    v->write = (hxs_write){v->name, write->stamp, write->stamp + 2};
    v->hit_json = strcmp(v->name, "control") == 0 || strcmp(v->name, "layout") == 0;
    hxs_buffer_add(&v->head, write->head.data, write->head.size);
    uint64_t choice = write->put_count ? hxs_random(&v->seed) % 3 : 0;
    if (choice == 0) {
        damage(&v->head, &v->seed);
        return;
    }
    v->page_number = write->puts[0].number;
    v->write.put_count = choice == 1;
    v->write.delete_count = choice == 2;
    hxs_buffer_add(&v->page, write->puts[0].bytes.data, write->puts[0].bytes.size);
    damage(&v->page, &v->seed);
}

static hxs_status strike(void *context) {
    vandal *v = context;
    assert_true(++v->calls < MOST_CALLS);
    if (v->write.name) {
        v->write.head = hxs_buffer_span(&v->head);
        v->write.puts = &(hxs_page){v->page_number, hxs_buffer_span(&v->page)};
        v->write.deletes = &v->page_number;
        assert_ok(v->store->backend->calls->write(v->store->backend, &v->write, 1, &test_error));
        assert_true(v->write.applied);
        v->write = (hxs_write){0};
        hxs_buffer_free(&v->head);
        hxs_buffer_free(&v->page);
    }
    return HXS_OK;
}

/* Stops at the first failure, and returns it. */
static hxs_status live(lifetime *life) {
    for (size_t step = 0; step <= lifetime_export_after(0); step++)
        HXS_TRY(lifetime_step(life, step, &test_error));
    return HXS_OK;
}

static void damage_is_an_error_and_never_a_wrong_result(void **state) {
    (void)state;
    HXS_AUTO(lifetime_free) lifetime sound = {lifetime_store()};
    assert_ok(live(&sound));
    int noticed = 0;
    for (int write = 0, tries = 0;; write += ++tries % 12 == 0) {
        vandal v = {lifetime_store(), (uint64_t)tries, write};
        lifetime life = {tapped_store(v.store, (tap){strike, choose_victim, &v})};
        alarm(LONGEST_RUN_S);
        hxs_status status = live(&life);
        if (status == HXS_OK && !v.hit_json)
            assert_string_equal(life.export.data, sound.export.data);
        if (status != HXS_OK && !v.hit_json)
            assert_fails(status, HXS_ERR_CORRUPT, "from a backup");
        noticed += status != HXS_OK;
        strike(&v);
        lifetime_free(&life);
        hxs_store_close(v.store);
        if (v.writes_left >= 0)
            break;
    }
    assert_true(noticed > 500);
}

/* Behind a checksum that matches, so that the decoders themselves meet the damage. */
static void decode_damaged(const hxs_write *write, void *seed) {
    for (int i = 0; i < 100; i++) {
        hxs_span sound = i % 2 && write->put_count ? write->puts[0].bytes : write->head;
        HXS_AUTO(hxs_buffer_free) hxs_buffer bytes = {0};
        hxs_buffer_add(&bytes, sound.data, sound.size - HXS_CHECKSUM_SIZE);
        damage(&bytes, seed);
        hxs_id_reader ids;
        for (hxs_id_reader_start(&ids, hxs_buffer_span(&bytes)); hxs_id_read(&ids);)
            assert_true(ids.id.text.size <= HXS_MAX_TEXT);
        HXS_AUTO(hxs_fact_set_free) hxs_fact_set facts = {0};
        HXS_AUTO(hxs_slot_free) hxs_slot slot = HXS_SLOT_EMPTY;
        HXS_AUTO(hxs_record_free) hxs_record record = {0};
        hxs_status statuses[3] = {hxs_facts_fold(&facts, hxs_buffer_span(&bytes), NULL)};
        hxs_checksum_add(&bytes, 0);
        statuses[1] = hxs_slot_decode(&slot, hxs_buffer_span(&bytes), NULL);
        statuses[2] = hxs_record_decode(&record, hxs_buffer_span(&bytes), NULL);
        for (size_t each = 0; each < HXS_COUNT_OF(statuses); each++)
            assert_true(statuses[each] == HXS_OK || statuses[each] == HXS_ERR_CORRUPT);
    }
}

static void decoders_take_any_bytes(void **state) {
    (void)state;
    hxs_store *store = lifetime_store();
    lifetime life = {tapped_store(store, (tap){NULL, decode_damaged, &(uint64_t){1}})};
    alarm(LONGEST_RUN_S);
    assert_ok(live(&life));
    lifetime_free(&life);
    hxs_store_close(store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damage_is_an_error_and_never_a_wrong_result),
        cmocka_unit_test(decoders_take_any_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
