/* After its first line, the file is blocks, each an eight-byte length, varints and a checksum:
 * one block a region, and a last one of checkpoints. */
#include "audit/baseline.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checksum.h"

#define FIRST_LINE "hexshift baseline 1\n"

enum { BLOCK_REGION = 1, BLOCK_CHECKPOINTS };

static hxs_status write_failure(const baseline_writer *writer, hxs_error *err) {
    return HXS_FAIL(err, HXS_ERR_IO, "cannot write %s: %s; free some space, or name another file",
                    writer->path, strerror(errno));
}

hxs_status baseline_writer_open(baseline_writer *writer, const char *path, hxs_error *err) {
    writer->path = path;
    /* `verify --record day.csv` is an easy slip. */
    char line[sizeof FIRST_LINE - 3];
    FILE *old = fopen(path, "r");
    size_t length = old ? fread(line, 1, sizeof line, old) : 0;
    if (old)
        fclose(old);
    if (length > 0 && (length < sizeof line || memcmp(line, FIRST_LINE, sizeof line) != 0))
        return HXS_FAIL(err, HXS_ERR_INPUT, "%s is not a baseline, so it was kept; name a new file",
                        path);
    hxs_buffer_printf(&writer->draft_path, "%s.%d.part", path, (int)getpid());
    HXS_TRY(hxs_buffer_status(&writer->draft_path, err));
    writer->file = fopen(writer->draft_path.data, "wx");
    return writer->file && fputs(FIRST_LINE, writer->file) >= 0 ? HXS_OK
                                                                : write_failure(writer, err);
}

void baseline_writer_free(baseline_writer *writer) {
    if (writer->file) {
        fclose(writer->file);
        unlink(writer->draft_path.data);
    }
    hxs_buffer_free(&writer->draft_path);
}

static hxs_status write_block(baseline_writer *writer, hxs_buffer *block, hxs_error *err) {
    hxs_checksum_add(block, 0);
    HXS_TRY(hxs_buffer_status(block, err));
    uint64_t size = block->size;
    bool is_written = fwrite(&size, sizeof size, 1, writer->file) == 1 &&
                      fwrite(block->data, block->size, 1, writer->file) == 1;
    return is_written ? HXS_OK : write_failure(writer, err);
}

hxs_status baseline_write_region(baseline_writer *writer, const ledger *book,
                                 const hxs_region_view *view, hxs_error *err) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer block = {0};
    const ledger_region *region = &book->regions[book->region_count - 1];
    hxs_buffer_varint(&block, BLOCK_REGION);
    hxs_buffer_varint(&block, book->control.epoch);
    hxs_buffer_varint(&block, region->cell);
    hxs_buffer_varint(&block, region->generation);
    hxs_buffer_signed(&block, region->estimated);
    hxs_buffer_signed(&block, region->pool);
    for (const hxs_slot_view *slot = view->slots; slot < view->slots + view->slot_count; slot++) {
        hxs_buffer_varint(&block, slot->cell);
        hxs_counts_write(&block, &slot->held.slot.counts);
        hxs_buffer_varint(&block, slot->held.slot.expired_before_s);
        hxs_buffer_sized(&block, hxs_buffer_span(&slot->held.fresh[HXS_IDS]));
    }
    return write_block(writer, &block, err);
}

/* What was consumed after these checkpoints, during the walk, is told apart by its ids. */
hxs_status baseline_writer_finish(baseline_writer *writer, const ledger *book, hxs_error *err) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer block = {0};
    hxs_buffer_varint(&block, BLOCK_CHECKPOINTS);
    hxs_buffer_varint(&block, book->before.count);
    for (size_t i = 0; i < book->before.count; i++) {
        hxs_buffer_sized(&block, hxs_span_of(book->before.items[i].name));
        hxs_buffer_signed(&block, book->before.items[i].consumed);
    }
    HXS_TRY(write_block(writer, &block, err));
    if (fflush(writer->file) != 0 || fsync(fileno(writer->file)) != 0 ||
        rename(writer->draft_path.data, writer->path) != 0)
        return write_failure(writer, err);
    return HXS_OK;
}

typedef struct {
    audit *job;
    FILE *file;
    int64_t bytes_left;
    hxs_buffer block, lat_deg, lon_deg;
} loader;

static void loader_free(loader *l) {
    hxs_buffer_free(&l->block);
    hxs_buffer_free(&l->lat_deg);
    hxs_buffer_free(&l->lon_deg);
}

/* Notes the ids, and leaves the positions of those that stand for a counted event. */
static hxs_status load_ids(loader *l, hxs_span log, uint64_t expired_before_s, hxs_error *err) {
    l->lat_deg.size = l->lon_deg.size = 0;
    hxs_id_reader ids;
    for (hxs_id_reader_start(&ids, log); hxs_id_read(&ids);) {
        sighting *seen;
        HXS_TRY(sightings_add(&seen, &l->job->seen, ids.id.text, 0, err));
        seen->kind = SEEN_IN_BASELINE;
        seen->clock_s = ids.id.admitted_s;
        if (ids.id.position.size == 0 || ids.id.admitted_s < expired_before_s)
            continue;
        hxs_position at = hxs_position_unpack(ids.id.position);
        seen->place = sighting_place(at.lat_deg, at.lon_deg);
        hxs_buffer_add(&l->lat_deg, &at.lat_deg, sizeof at.lat_deg);
        hxs_buffer_add(&l->lon_deg, &at.lon_deg, sizeof at.lon_deg);
    }
    HXS_TRY(hxs_buffer_status(&l->lat_deg, err));
    HXS_TRY(hxs_buffer_status(&l->lon_deg, err));
    return hxs_id_reader_status(&ids, err);
}

static hxs_status spread(audit *job, hxs_cell cell, int resolution, int64_t most, hxs_error *err) {
    HXS_AUTO(hxs_cover_free) hxs_cover cover = {0};
    if (resolution != HXS_NO_TARGET && most > 0)
        HXS_TRY(hxs_cover_of(&cover, cell, resolution, err));
    for (size_t i = 0; i < cover.count; i++) {
        size_t before = hxs_map_get(&job->unplaced_near, cover.cells[i]);
        HXS_TRY(hxs_map_put(&job->unplaced_near, cover.cells[i],
                            (before == HXS_MAP_MISSING ? 0 : before) + (size_t)most, err));
    }
    return HXS_OK;
}

/* For a slot that is gone: its recent events go where they happened, and the rest anywhere near. */
static hxs_status place_events(int64_t *older, loader *l, const hxs_counts *counts,
                               hxs_error *err) {
    audit *job = l->job;
    size_t placed = l->lat_deg.size / sizeof(double);
    HXS_AUTO_FREE uint32_t *parts = NULL;
    HXS_TRY(HXS_NEW(parts, placed, err));
    HXS_TRY(ledger_locate(parts, &job->book, (const double *)l->lat_deg.data,
                          (const double *)l->lon_deg.data, placed, err));
    for (size_t i = 0; i < placed; i++)
        if (parts[i] != LEDGER_NO_SLOT)
            job->book.parts[parts[i]].baseline++;
    int64_t rest = counts->event_count - (int64_t)placed;
    *older += rest;
    job->unplaced += rest;
    for (size_t i = 0; i < HXS_MAX_SUMS; i++)
        job->unplaced_sums[i] += (uint64_t)counts->sums[i];
    int64_t most = rest - counts->estimated_count + counts->estimate_pool;
    HXS_TRY(spread(job, counts->cell, job->book.control.resolution, most, err));
    return spread(job, counts->cell, job->book.control.target, most, err);
}

static hxs_status keep_slot(ledger *book, hxs_cell region, const hxs_counts *counts,
                            hxs_error *err) {
    uint32_t part;
    HXS_TRY(ledger_part_of(&part, book, region, counts->cell, err));
    book->parts[part].baseline += counts->event_count;
    for (size_t i = 0; i < book->sum_count; i++)
        ledger_sums(book, part, SUMS_BASELINE)[i] += (uint64_t)counts->sums[i];
    return HXS_OK;
}

static hxs_status load_region(loader *l, hxs_reader *in, hxs_error *err) {
    ledger *book = &l->job->book;
    l->job->is_other_epoch = hxs_read_varint(in) != book->control.epoch;
    hxs_cell region = hxs_read_varint(in);
    uint64_t generation = hxs_read_varint(in);
    int64_t estimated = hxs_read_signed(in), pool = hxs_read_signed(in), older = 0;
    size_t index = l->job->is_other_epoch ? HXS_MAP_MISSING : hxs_map_get(&book->region_of, region);
    bool is_unchanged = index != HXS_MAP_MISSING && book->regions[index].generation == generation;
    while (hxs_reader_left(in) > 0) {
        hxs_cell cell = hxs_read_varint(in);
        hxs_counts counts = hxs_counts_read(in);
        counts.cell = cell;
        uint64_t expired_before_s = hxs_read_varint(in);
        HXS_TRY(load_ids(l, hxs_read_sized(in), expired_before_s, err));
        HXS_TRY(is_unchanged ? keep_slot(book, region, &counts, err)
                             : place_events(&older, l, &counts, err));
    }
    if (index != HXS_MAP_MISSING) {
        ledger_region *known = &book->regions[index];
        known->history = is_unchanged ? REGION_UNCHANGED : REGION_RESHAPED;
        known->older_least = is_unchanged ? 0 : older - estimated;
        known->older_most = is_unchanged ? 0 : older - estimated + pool;
    }
    return HXS_OK;
}

static hxs_status load_checkpoints(ledger_progress *out, hxs_reader *in, hxs_error *err) {
    size_t count = hxs_read_count(in);
    HXS_TRY(HXS_NEW(out->items, count, err));
    for (; out->count < count; out->count++) {
        hxs_checkpoint *checkpoint = &out->items[out->count];
        hxs_span name = hxs_read_sized(in);
        memcpy(checkpoint->name, name.data, HXS_MIN(name.size, sizeof checkpoint->name - 1));
        checkpoint->consumed = hxs_read_signed(in);
    }
    return HXS_OK;
}

/* A block that is cut short or damaged gives a reader that has failed. */
static hxs_reader read_block(loader *l) {
    uint64_t size;
    char *room = NULL;
    if (fread(&size, sizeof size, 1, l->file) == 1 && size < (uint64_t)l->bytes_left)
        room = hxs_buffer_room(&l->block, size);
    if (!room || fread(room, size, 1, l->file) != 1)
        return (hxs_reader){.failed = true};
    l->bytes_left -= (int64_t)size;
    return hxs_checked_reader((hxs_span){room, size});
}

static hxs_status load_blocks(audit *job, FILE *file, const char *path, hxs_error *err) {
    struct stat about;
    HXS_AUTO(loader_free)
    loader l = {job, file, fstat(fileno(file), &about) == 0 ? about.st_size : 0};
    char line[sizeof FIRST_LINE];
    for (bool is_sound = fgets(line, sizeof line, l.file) && strcmp(line, FIRST_LINE) == 0;
         is_sound;) {
        hxs_reader in = read_block(&l);
        uint64_t kind = in.at ? hxs_read_varint(&in) : 0;
        if (kind == BLOCK_REGION)
            HXS_TRY(load_region(&l, &in, err));
        else if (kind == BLOCK_CHECKPOINTS)
            HXS_TRY(load_checkpoints(&job->baseline, &in, err));
        HXS_TRY(hxs_buffer_status(&l.block, err));
        if (kind == BLOCK_CHECKPOINTS && !in.failed)
            return HXS_OK;
        is_sound = kind == BLOCK_REGION && !in.failed;
    }
    return HXS_FAIL(err, HXS_ERR_INPUT,
                    "%s is not a whole baseline of this version of hexshift; make one with "
                    "`hexshift verify --record FILE`",
                    path);
}

hxs_status baseline_load(audit *job, const char *path, hxs_error *err) {
    FILE *file = fopen(path, "r");
    if (!file)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "cannot read %s: %s; `hexshift verify --record FILE` makes a baseline",
                        path, strerror(errno));
    hxs_status status = load_blocks(job, file, path, err);
    fclose(file);
    return status;
}
