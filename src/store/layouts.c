#include "store/layouts.h"

#include "base/json.h"
#include "base/timestamp.h"
#include "layout/layout_json.h"
#include "layout/salts.h"
#include "store/control.h"
#include "store/records.h"

typedef struct {
    uint64_t stamp;
    hxs_layout layout;
    int64_t cutover_us;
} stored_layout;

static void stored_layout_free(stored_layout *stored) {
    hxs_layout_free(&stored->layout);
}

static hxs_status load(stored_layout *out, hxs_store *store, hxs_error *err) {
    hxs_read read = {.name = "layout"};
    HXS_TRY(hxs_store_read(store, &read, 1, err));
    *out = (stored_layout){read.stamp, HXS_LAYOUT_INIT(0), HXS_NO_TIME};
    if (read.stamp == HXS_ABSENT)
        return HXS_OK;
    json_auto_t *root = hxs_json_parse(read.head, 0, NULL);
    if (!root)
        return hxs_json_outcome(
            HXS_FAIL(err, HXS_ERR_CORRUPT,
                     "the layout in store %s is damaged; restore the store from a backup",
                     hxs_store_label(store)),
            err);
    const char *time = json_string_value(json_object_get(root, "cutover_time"));
    if (time)
        hxs_time_parse(&out->cutover_us, hxs_span_of(time));
    return hxs_json_outcome(hxs_layout_from_object(&out->layout, root, err), err);
}

static hxs_status save(bool *applied, stored_layout *stored, hxs_store *store, hxs_error *err) {
    stored->layout.version++;
    json_auto_t *root = hxs_layout_to_object(&stored->layout);
    char time[HXS_TIME_SIZE];
    if (stored->cutover_us != HXS_NO_TIME &&
        json_object_set_new(root, "cutover_time",
                            json_string(hxs_time_format(time, stored->cutover_us))))
        return HXS_FAIL_MEMORY(err);
    HXS_AUTO_FREE char *text = NULL;
    HXS_TRY(hxs_json_dump(&text, root, JSON_COMPACT, err));
    return hxs_store_swap(applied, store, "layout", &stored->stamp, hxs_span_of(text), err);
}

static hxs_status follow_control(hxs_layout *layout, const hxs_control *control, hxs_error *err) {
    int target = control->phase == HXS_MIGRATION_RUNNING ? control->target : HXS_NO_TARGET;
    layout->partitioner = control->partitioner;
    layout->bare_keys = control->bare_keys;
    if (layout->resolution == control->resolution && layout->target == target)
        return HXS_OK;
    layout->resolution = control->resolution;
    layout->cutover_count = 0;
    layout->target = HXS_NO_TARGET;
    hxs_layout_drop_stale_salts(layout);
    layout->target = target;
    return hxs_layout_set_salts(layout, layout->salts, layout->salt_count, err);
}

typedef struct {
    hxs_buffer moved, unmoved;
} sorted_regions;

static void sorted_regions_free(sorted_regions *sorted) {
    hxs_buffer_free(&sorted->moved);
    hxs_buffer_free(&sorted->unmoved);
}

static hxs_status sort_regions(hxs_record *const *records, size_t count, void *context,
                               hxs_error *err) {
    (void)err;
    sorted_regions *sorted = context;
    for (size_t i = 0; i < count; i++)
        hxs_buffer_add(hxs_record_is_moved(records[i]) ? &sorted->moved : &sorted->unmoved,
                       &records[i]->region, sizeof(hxs_cell));
    return HXS_OK;
}

static hxs_status follow_records(hxs_layout *layout, hxs_store *store, uint64_t epoch,
                                 const hxs_cell *regions, size_t count, hxs_error *err) {
    HXS_AUTO(sorted_regions_free) sorted_regions sorted = {0};
    HXS_TRY(hxs_records_each(store, epoch, regions, count, sort_regions, &sorted, err));
    HXS_TRY(hxs_buffer_status(&sorted.unmoved, err));
    hxs_cell *unmoved = (hxs_cell *)sorted.unmoved.data;
    size_t unmoved_count = hxs_sort_unique_u64(unmoved, sorted.unmoved.size / sizeof *unmoved);
    for (size_t i = 0; i < layout->cutover_count; i++)
        if (!hxs_contains_u64(unmoved, unmoved_count, layout->cutover[i]))
            hxs_buffer_add(&sorted.moved, &layout->cutover[i], sizeof(hxs_cell));
    HXS_TRY(hxs_buffer_status(&sorted.moved, err));
    free(layout->cutover);
    layout->cutover = (hxs_cell *)sorted.moved.data;
    layout->cutover_count =
        hxs_sort_unique_u64(layout->cutover, sorted.moved.size / sizeof(hxs_cell));
    sorted.moved = (hxs_buffer){0};
    return HXS_OK;
}

typedef struct {
    const hxs_cell *regions;
    size_t region_count;
    const char *salt_by; /* NULL leaves the salts as they are */
    const hxs_salt *salts;
    size_t salt_count;
} layout_change;

/* The layout is read before what it follows, and written even if nothing changed. So whoever
 * publishes last saw every change that came before, and a slower publisher loses its swap. */
static hxs_status try_change(bool *applied, hxs_store *store, const layout_change *change,
                             hxs_error *err) {
    HXS_AUTO(stored_layout_free) stored_layout stored = {0};
    HXS_TRY(load(&stored, store, err));
    hxs_control control;
    HXS_TRY(hxs_control_load(&control, store, err));
    hxs_layout *layout = &stored.layout, before = stored.layout;
    HXS_TRY(follow_control(layout, &control, err));
    if (layout->target != HXS_NO_TARGET && change->region_count > 0)
        HXS_TRY(follow_records(layout, store, control.epoch, change->regions, change->region_count,
                               err));
    if (change->salt_by) {
        HXS_TRY(hxs_layout_set_salts(layout, change->salts, change->salt_count, err));
        HXS_TRY(hxs_layout_set_salt_by(layout, change->salt_by, err));
    }
    if (stored.stamp != HXS_ABSENT &&
        (layout->resolution != before.resolution || layout->cutover_count != before.cutover_count))
        stored.cutover_us = hxs_store_now_us(store);
    return save(applied, &stored, store, err);
}

static hxs_status change_layout(hxs_store *store, const layout_change *change, hxs_error *err) {
    for (bool applied = false; !applied;)
        HXS_TRY(try_change(&applied, store, change, err));
    return HXS_OK;
}

hxs_status hxs_layout_publish(hxs_store *store, const hxs_cell *regions, size_t count,
                              hxs_error *err) {
    return change_layout(store, &(layout_change){regions, count}, err);
}

hxs_status hxs_store_set_salts_by(hxs_store *store, const hxs_salt *salts, size_t count,
                                  const char *salt_by, hxs_error *err) {
    layout_change change = {.salt_by = salt_by ? salt_by : "", .salts = salts, .salt_count = count};
    return change_layout(store, &change, err);
}

hxs_status hxs_store_set_salts(hxs_store *store, const hxs_salt *salts, size_t count,
                               hxs_error *err) {
    return hxs_store_set_salts_by(store, salts, count, NULL, err);
}

hxs_status hxs_layout_cutover_time(int64_t *time_us, hxs_store *store, hxs_error *err) {
    HXS_AUTO(stored_layout_free) stored_layout stored = {0};
    HXS_TRY(load(&stored, store, err));
    *time_us = stored.cutover_us;
    return HXS_OK;
}

hxs_status hxs_store_layout(hxs_layout *out, hxs_store *store, hxs_error *err) {
    stored_layout stored;
    HXS_TRY(load(&stored, store, err));
    if (stored.stamp == HXS_ABSENT)
        return hxs_backend_not_set_up(store->backend, err);
    store->layout_stamp = stored.stamp;
    store->layout_version = stored.layout.version;
    *out = stored.layout;
    return HXS_OK;
}

hxs_status hxs_store_refresh_layout(hxs_layout *layout, hxs_store *store, hxs_error *err) {
    if (layout->version > 0 && layout->version == store->layout_version) {
        hxs_read read = {.name = "layout", .stamp_only = true};
        HXS_TRY(hxs_store_read(store, &read, 1, err));
        if (read.stamp == store->layout_stamp)
            return HXS_OK;
    }
    hxs_layout newer;
    HXS_TRY(hxs_store_layout(&newer, store, err));
    hxs_layout_free(layout);
    *layout = newer;
    return HXS_OK;
}
