/* Files as a source. They are cut into pieces one after another, and each caller of next() parses
 * the piece that it cut, so one caller gets the rows in order and several share the work. */
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "source/file_list.h"
#include "source/reader.h"

enum { MOST_NOTES = 8, NOTE_SIZE = 512 };

/* How a file is known to the store. */
typedef struct {
    char id_prefix[24];
    char partition[128];
} file_identity;

typedef struct file_batch {
    struct file_batch *next_spare;
    reader *from;
    bool is_first;
    file_piece piece;
    row_batch rows;
} file_batch;

typedef struct {
    source base;
    const source_options *options;
    file_list files;
    file_identity *identities; /* NULL unless ids or offsets are wanted */
    const char **partitions;
    row_rules rules;
    char name[NOTE_SIZE];
    double total_bytes; /* negative with a pipe */
    _Atomic double progress;

    pthread_mutex_t cutting; /* guards this group, and may be held while a pipe is silent */
    duckdb *database;
    size_t next_file;
    reader *current;
    bool current_is_new;
    double done_bytes;
    column_choice columns; /* of the first file that has any */
    const char *columns_file;

    pthread_mutex_t totals; /* guards the rest, and each reader's `users` */
    file_batch *spares;
    size_t parsing;
    bool all_cut;
    hxs_error failure;
    row_tally tally;
    source_info info;
    source_rejection rejections[FAULT_COUNT];
    const char *notes[MOST_NOTES];
    char note_texts[MOST_NOTES][NOTE_SIZE];
} file_source;

HXS_PRINTF(2) static void add_note(file_source *self, const char *format, ...) {
    pthread_mutex_lock(&self->totals);
    size_t count = self->info.note_count;
    if (count < MOST_NOTES) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(self->note_texts[count], NOTE_SIZE, format, arguments);
        va_end(arguments);
        self->notes[self->info.note_count++] = self->note_texts[count];
    }
    pthread_mutex_unlock(&self->totals);
}

static void write_place(char *out, size_t size, row_place place, const void *context) {
    enum { ROOM_FOR_NUMBER = 32 };
    const char *name = listed_file_name(&((const file_list *)context)->items[place.partition]);
    name += strlen(name) - HXS_MIN(strlen(name), size - ROOM_FOR_NUMBER);
    if (place.line && place.line != place.offset)
        snprintf(out, size, "%s line %" PRId64 " (record %" PRId64 ")", name, place.line,
                 place.offset);
    else
        snprintf(out, size, "%s %s %" PRId64, name, place.line ? "line" : "row", place.offset);
}

static hxs_status in_file(hxs_status status, const file_source *self, size_t index,
                          hxs_error *err) {
    if (status != HXS_OK)
        hxs_error_prefix(err, "%s", listed_file_name(&self->files.items[index]));
    return status;
}

static hxs_status open_file(reader **out, file_source *self, size_t index, hxs_error *err) {
    const listed_file *file = &self->files.items[index];
    return in_file(reader_open(out, file->path, file->size, self->options, &self->database, err),
                   self, index, err);
}

/* The first file's columns stand for all, so each other file must have the ones that matter. */
static hxs_status compare_columns(file_source *self, const column_choice *columns, size_t index,
                                  hxs_error *err) {
    const char *name = listed_file_name(&self->files.items[index]);
    if (!self->columns_file) {
        self->columns_file = name;
        HXS_TRY(column_choice_copy(&self->columns, columns, err));
        columns_describe(&self->info, &self->columns);
    }
    bool has_time = columns->name[ROLE_TIME];
    if (has_time != (self->columns.name[ROLE_TIME] != NULL))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "%s has a time column and %s has none that is known. Give them the same "
                        "name, or read the files separately",
                        has_time ? name : self->columns_file, has_time ? self->columns_file : name);
    return HXS_OK;
}

/* Leaves `current` NULL at the end. */
static hxs_status open_next_file(file_source *self, hxs_error *err) {
    while (!self->current && self->next_file < self->files.count) {
        size_t index = self->next_file++;
        HXS_TRY(open_file(&self->current, self, index, err));
        self->current_is_new = true;
        if (self->current)
            return compare_columns(self, &self->current->columns, index, err);
        add_note(self, "%s is empty", listed_file_name(&self->files.items[index]));
    }
    return HXS_OK;
}

static void drop_reader(file_source *self, reader **from) {
    pthread_mutex_lock(&self->totals);
    bool is_last_user = *from && --(*from)->users == 0;
    pthread_mutex_unlock(&self->totals);
    if (is_last_user)
        reader_close(from);
    *from = NULL;
}

/* Leaves batch->from NULL at the end. */
static hxs_status cut_piece(file_source *self, file_batch *batch, hxs_error *err) {
    HXS_TRY(open_next_file(self, err));
    size_t index = self->next_file - 1;
    file_piece *piece = &batch->piece;
    if (self->current)
        HXS_TRY(in_file(self->current->calls->cut(self->current, piece, err), self, index, err));
    pthread_mutex_lock(&self->totals);
    self->all_cut = !self->current || (piece->is_last && self->next_file == self->files.count);
    if ((batch->from = self->current)) {
        self->parsing++;
        batch->from->users += !piece->is_last;
    }
    pthread_mutex_unlock(&self->totals);
    if (!batch->from)
        return HXS_OK;
    piece->first.partition = (int32_t)index;
    batch->is_first = self->current_is_new;
    self->current_is_new = false;
    double size = (double)self->files.items[index].size;
    if (self->total_bytes > 0)
        self->progress =
            (self->done_bytes + size * (piece->is_last ? 1 : piece->progress)) / self->total_bytes;
    if (piece->is_last) {
        self->current = NULL;
        self->done_bytes += size;
    }
    return HXS_OK;
}

static hxs_status parse_piece(hxs_events *events, file_source *self, file_batch *batch,
                              hxs_error *err) {
    size_t index = (size_t)batch->piece.first.partition;
    bool makes_ids = self->options->wanted & SOURCE_ID;
    rows_begin(&batch->rows, &self->rules, &batch->from->columns,
               makes_ids ? self->identities[index].id_prefix : NULL);
    *events = (hxs_events){0};
    HXS_TRY(
        in_file(batch->from->calls->parse(batch->from, &batch->piece, &batch->rows, events, err),
                self, index, err));
    if (!events->count)
        HXS_TRY(rows_finish(events, &batch->rows, err));
    if (self->files.items[index].size < 0) {
        events->partition = NULL;
        events->offset = NULL;
    }
    return HXS_OK;
}

static void file_batch_free(file_batch *batch) {
    file_piece_free(&batch->piece);
    row_batch_free(&batch->rows);
}

/* Reads ahead, through every file that can be read twice, to the first date that shows whether
 * the day or the month comes first. */
static hxs_status look_for_date_order(file_source *self, hxs_error *err) {
    HXS_AUTO(file_batch_free) file_batch batch = {0};
    for (size_t i = 0; i < self->files.count && self->rules.date_order == HXS_ORDER_UNKNOWN; i++) {
        HXS_AUTO(reader_close) reader *from = NULL;
        if (self->files.items[i].size >= 0)
            HXS_TRY(open_file(&from, self, i, err));
        batch.from = from;
        batch.piece.first.partition = (int32_t)i;
        for (bool more = from; more && self->rules.date_order == HXS_ORDER_UNKNOWN;) {
            hxs_events events;
            HXS_TRY(in_file(from->calls->cut(from, &batch.piece, err), self, i, err));
            HXS_TRY(parse_piece(&events, self, &batch, err));
            more = !batch.piece.is_last;
            file_piece_clear(&batch.piece);
        }
    }
    return HXS_OK;
}

/* Read as seconds since the epoch, a week of these would pass for seven seconds in 1970. */
static hxs_status refuse_day_numbers(const hxs_events *events, hxs_error *err) {
    const int64_t year_2000 = 36526 * HXS_US_PER_S, year_2050 = 54789 * HXS_US_PER_S;
    size_t suspects = 0;
    for (size_t i = 0; events->time_us && i < events->count; i++) {
        if (events->time_us[i] >= year_2000 && events->time_us[i] < year_2050)
            suspects++;
        else if (events->time_us[i] != HXS_NO_TIME)
            return HXS_OK;
    }
    return suspects ? HXS_FAIL(err, HXS_ERR_INPUT,
                               "its times could be seconds or a spreadsheet's day numbers. Save "
                               "them as dates and times, such as 2026-02-01 08:30:00")
                    : HXS_OK;
}

static hxs_status read_piece(hxs_events *events, file_source *self, file_batch *batch,
                             hxs_error *err) {
    const row_tally *tally = &batch->rows.tally;
    HXS_TRY(parse_piece(events, self, batch, err));
    if (tally->faults[FAULT_AMBIGUOUS_DATE].count) {
        pthread_mutex_lock(&self->cutting);
        hxs_status status = look_for_date_order(self, err);
        pthread_mutex_unlock(&self->cutting);
        HXS_TRY(status);
        HXS_TRY(parse_piece(events, self, batch, err));
    }
    /* A file that is misread shows it at its start, before any of it is handed on. */
    if (batch->is_first)
        HXS_TRY(in_file(refuse_day_numbers(events, err), self, (size_t)batch->piece.first.partition,
                        err));
    if (batch->is_first || tally->faults[FAULT_AMBIGUOUS_DATE].count ||
        tally->faults[FAULT_DATE_ORDER].count)
        return tally_judge(tally, false, write_place, &self->files, err);
    return HXS_OK;
}

/* The first failure stays, so that no caller takes the rest for the whole. */
static hxs_status record_outcome(file_source *self, const file_batch *batch, hxs_status status,
                                 hxs_error *problem) {
    pthread_mutex_lock(&self->totals);
    if (batch && batch->from) {
        self->parsing--;
        tally_add(&self->tally, &batch->rows.tally);
    }
    if (status == HXS_OK && batch && self->all_cut && self->parsing == 0)
        status = tally_judge(&self->tally, true, write_place, &self->files, problem);
    if (status != HXS_OK && self->failure.status == HXS_OK) {
        self->failure = *problem;
        self->failure.status = status;
    }
    if ((status = self->failure.status) != HXS_OK)
        *problem = self->failure;
    pthread_mutex_unlock(&self->totals);
    return status;
}

static void release_batch(source *base, source_batch *out) {
    file_source *self = (file_source *)base;
    file_batch *batch = out->owner;
    *out = (source_batch){0};
    if (!batch)
        return;
    file_piece_clear(&batch->piece);
    drop_reader(self, &batch->from);
    pthread_mutex_lock(&self->totals);
    batch->next_spare = self->spares;
    self->spares = batch;
    pthread_mutex_unlock(&self->totals);
}

static hxs_status take_piece(source_batch *out, bool *ended, file_source *self, hxs_error *err) {
    pthread_mutex_lock(&self->totals);
    file_batch *batch = self->spares;
    if (batch)
        self->spares = batch->next_spare;
    pthread_mutex_unlock(&self->totals);
    if (!batch)
        HXS_TRY(record_outcome(self, NULL, HXS_NEW(batch, 1, err), err));
    out->owner = batch;

    pthread_mutex_lock(&self->cutting);
    hxs_status status = record_outcome(self, NULL, HXS_OK, err);
    if (status == HXS_OK)
        status = record_outcome(self, NULL, cut_piece(self, batch, err), err);
    pthread_mutex_unlock(&self->cutting);
    *ended = !batch->from;
    if (status == HXS_OK && batch->from)
        status = read_piece(&out->events, self, batch, err);
    return record_outcome(self, batch, status, err);
}

static hxs_status next_batch(source *base, source_batch *out, hxs_error *err) {
    *out = (source_batch){0};
    hxs_error problem;
    for (bool ended = false; !ended;) {
        hxs_status status = take_piece(out, &ended, (file_source *)base, &problem);
        if (status == HXS_OK && out->events.count)
            break;
        release_batch(base, out);
        if (status != HXS_OK)
            return HXS_FAIL(err, status, "%s", problem.message);
    }
    return HXS_OK;
}

static const source_info *get_info(source *base) {
    file_source *self = (file_source *)base;
    pthread_mutex_lock(&self->totals);
    tally_describe(&self->info, self->rejections, &self->tally, write_place, &self->files);
    pthread_mutex_unlock(&self->totals);
    return &self->info;
}

static double get_progress(source *base) {
    return ((file_source *)base)->progress;
}

static void close_source(source *base) {
    file_source *self = (file_source *)base;
    for (file_batch *batch; (batch = self->spares); free(batch)) {
        self->spares = batch->next_spare;
        file_batch_free(batch);
    }
    reader_close(&self->current);
    duckdb_stop(&self->database);
    column_choice_free(&self->columns);
    file_list_free(&self->files);
    free(self->identities);
    free(self->partitions);
    pthread_mutex_destroy(&self->cutting);
    pthread_mutex_destroy(&self->totals);
    free(self);
}

/* Ids follow the contents alone. A checkpoint also follows what decides which rows are usable, so
 * that a run with other columns or another range does not pass for a replay. */
static hxs_status identify_file(file_source *self, size_t index, hxs_error *err) {
    const listed_file *file = &self->files.items[index];
    const source_options *options = self->options;
    file_identity *identity = &self->identities[index];
    uint64_t hash[2] = {hxs_entropy()};
    if (file->size >= 0)
        HXS_TRY(in_file(listed_file_hash(hash, file, err), self, index, err));
    snprintf(identity->id_prefix, sizeof identity->id_prefix, "%016" PRIx64 ":", hash[0]);
    if (file->size < 0)
        return HXS_OK;
    HXS_AUTO(reader_close) reader *from = NULL;
    HXS_TRY(open_file(&from, self, index, err));
    uint64_t reading = 0;
    if (from)
        HXS_TRY(compare_columns(self, &from->columns, index, err));
    for (size_t role = 0; from && role <= ROLE_ID; role++) {
        const char *name =
            role != ROLE_ASSET && from->columns.name[role] ? from->columns.name[role] : "";
        reading = XXH3_64bits_withSeed(name, strlen(name), reading);
    }
    size_t length = (size_t)snprintf(identity->partition, sizeof identity->partition,
                                     "file:%016" PRIx64 "%016" PRIx64 ":%016" PRIx64, hash[0],
                                     hash[1], reading);
    /* Each time range has a checkpoint of its own, since it passes over rows. */
    if (source_has_range(options))
        snprintf(identity->partition + length, sizeof identity->partition - length,
                 "@%" PRId64 "..%" PRId64 "/%d", options->since_us,
                 options->until_us == HXS_NO_TIME ? INT64_MAX : options->until_us,
                 options->date_order ? (int)self->rules.date_order : 0);
    self->partitions[index] = identity->partition;
    return HXS_OK;
}

static hxs_status prepare(file_source *self, hxs_error *err) {
    const file_list *files = &self->files;
    HXS_TRY(row_rules_init(&self->rules, self->options, err));
    HXS_TRY(file_list_expand(&self->files, self->options->files, err));
    for (size_t i = 0; i < files->count && self->total_bytes >= 0; i++)
        self->total_bytes =
            files->items[i].size < 0 ? -1 : self->total_bytes + (double)files->items[i].size;
    self->progress = self->total_bytes < 0 ? -1 : 0;
    int length = snprintf(self->name, sizeof self->name, "%.400s", listed_file_name(files->items));
    if (files->count > 1)
        snprintf(self->name + length, sizeof self->name - (size_t)length, " and %zu more",
                 files->count - 1);
    HXS_TRY(HXS_NEW(self->partitions, files->count, err));
    self->info = (source_info){self->name, .partitions = self->partitions, .notes = self->notes};
    if (files->repeats)
        add_note(self, "a file that was named more than once is read once");
    if (self->options->wanted & (SOURCE_ID | SOURCE_OFFSETS)) {
        HXS_TRY(HXS_NEW(self->identities, files->count, err));
        self->info.partition_count = files->count;
        for (size_t i = 0; i < files->count; i++)
            HXS_TRY(identify_file(self, i, err));
    }
    return open_next_file(self, err);
}

hxs_status file_source_open(source **out, const source_options *options, hxs_error *err) {
    static const source_calls calls = {next_batch, release_batch, get_info, get_progress,
                                       close_source};
    *out = NULL;
    if (options->files.count == 0)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "name a file, - for standard input, or a topic with -b and -t");
    file_source *self;
    HXS_TRY(HXS_NEW(self, 1, err));
    self->base.calls = &calls;
    self->options = options;
    pthread_mutex_init(&self->cutting, NULL);
    pthread_mutex_init(&self->totals, NULL);
    hxs_status status = prepare(self, err);
    if (status == HXS_OK)
        *out = &self->base;
    else
        close_source(&self->base);
    return status;
}
