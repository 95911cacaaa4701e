/* Files as a source. They are cut into pieces one after another, and each caller of next() parses
 * the piece that it cut, so one caller gets the rows in order and several share the work. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#include "profile/jobs.h"
#include "source/file_identity.h"
#include "source/file_queue.h"

enum { NOTE_SIZE = 512 };

/* The files that the user should hear one thing about. */
typedef struct {
    size_t count, first;
    char text[NOTE_SIZE];
} file_note;

typedef struct file_batch {
    struct file_batch *next_spare;
    reader *from;
    bool is_first;
    size_t turn;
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
    file_queue queue;
    char name[NOTE_SIZE];
    double total_bytes; /* negative with a pipe */
    _Atomic double progress;

    pthread_mutex_t cutting; /* guards this group, and may be held while a pipe is silent */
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
    size_t pieces_cut, pieces_released;
    pthread_cond_t turn_passed;
    hxs_error failure;
    size_t failed_turn; /* SIZE_MAX without a failure */
    row_tally tally;
    source_info info;
    source_rejection rejections[FAULT_COUNT];
    file_note empty, grown;
    const char *notes[3];
} file_source;

static void name_files(char out[NOTE_SIZE], const file_list *files, size_t first, size_t count,
                       const char *ending) {
    const char *name = listed_file_name(&files->items[first]);
    if (count > 1)
        snprintf(out, NOTE_SIZE, "%.400s and %zu more%s", name, count - 1, ending);
    else
        snprintf(out, NOTE_SIZE, "%.400s%s", name, ending);
}

static void add_note(file_source *self, file_note *note, size_t index, const char *one,
                     const char *several) {
    pthread_mutex_lock(&self->totals);
    if (note->count++ == 0) {
        note->first = index;
        self->notes[self->info.note_count++] = note->text;
    }
    name_files(note->text, &self->files, note->first, note->count, note->count > 1 ? several : one);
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
        HXS_TRY(in_file(file_queue_take(&self->current, &self->queue, err), self, index, err));
        self->current_is_new = true;
        if (self->current)
            return compare_columns(self, &self->current->columns, index, err);
        add_note(self, &self->empty, index, " is empty", " are empty");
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
        batch->turn = self->pieces_cut++;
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
        if (input_has_grown(self->current->file.in))
            add_note(self, &self->grown, index, " grew meanwhile, and its new rows were not read",
                     " grew meanwhile, and their new rows were not read");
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
    HXS_AUTO(file_queue_free) file_queue own;
    HXS_TRY(file_queue_init(&own, &self->files, self->options, err));
    HXS_AUTO(file_batch_free) file_batch batch = {0};
    for (size_t i = 0; i < self->files.count && self->rules.date_order == HXS_ORDER_UNKNOWN; i++) {
        HXS_AUTO(reader_close) reader *from = NULL;
        if (self->files.items[i].size >= 0)
            HXS_TRY(in_file(reader_open(&from, &own.context, i, err), self, i, err));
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

static hxs_status refuse_non_points(const file_batch *batch, hxs_error *err) {
    const row_tally *tally = &batch->rows.tally;
    if (!columns_share_position(&batch->from->columns) || tally->accepted ||
        !tally->faults[FAULT_NOT_A_NUMBER].count)
        return HXS_OK;
    return HXS_FAIL(err, HXS_ERR_INPUT,
                    "column \"%.100s\" holds no points such as POINT (-97.75 30.25). Name two "
                    "columns with --lat and --lon",
                    batch->from->columns.name[ROLE_LAT]);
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
    if (batch->is_first) {
        size_t index = (size_t)batch->piece.first.partition;
        HXS_TRY(in_file(refuse_non_points(batch, err), self, index, err));
        HXS_TRY(in_file(refuse_day_numbers(events, err), self, index, err));
    }
    if (batch->is_first || tally->faults[FAULT_AMBIGUOUS_DATE].count ||
        tally->faults[FAULT_DATE_ORDER].count)
        return tally_judge(tally, false, write_place, &self->files, err);
    return HXS_OK;
}

/* The failure that lies first in the input stays, so that no caller takes the rest for the whole.
 * Pieces before it are still handed on, as they would be to one caller. */
static hxs_status record_outcome(file_source *self, const file_batch *batch, hxs_status status,
                                 hxs_error *problem) {
    pthread_mutex_lock(&self->totals);
    size_t turn = self->pieces_cut;
    if (batch && batch->from) {
        turn = batch->turn;
        self->parsing--;
        tally_add(&self->tally, &batch->rows.tally);
    }
    if (status == HXS_OK && batch && self->all_cut && self->parsing == 0 &&
        self->failed_turn == SIZE_MAX)
        status = tally_judge(&self->tally, true, write_place, &self->files, problem);
    if (status != HXS_OK && turn < self->failed_turn) {
        self->failed_turn = turn;
        self->failure = *problem;
        self->failure.status = status;
    }
    if (turn >= self->failed_turn) {
        *problem = self->failure;
        status = problem->status;
    }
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
    bool had_turn = batch->from;
    drop_reader(self, &batch->from);
    pthread_mutex_lock(&self->totals);
    self->pieces_released += had_turn;
    pthread_cond_broadcast(&self->turn_passed);
    batch->next_spare = self->spares;
    self->spares = batch;
    pthread_mutex_unlock(&self->totals);
}

static void wait_for_turn(file_source *self, const file_batch *batch) {
    pthread_mutex_lock(&self->totals);
    while (self->pieces_released < batch->turn)
        pthread_cond_wait(&self->turn_passed, &self->totals);
    pthread_mutex_unlock(&self->totals);
}

static void lock_cutting(file_source *self) {
    do {
        if (pthread_mutex_trylock(&self->cutting) == 0)
            return;
    } while (file_queue_open_ahead(&self->queue));
    pthread_mutex_lock(&self->cutting);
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

    lock_cutting(self);
    hxs_status status = record_outcome(self, NULL, HXS_OK, err);
    if (status == HXS_OK)
        status = record_outcome(self, NULL, cut_piece(self, batch, err), err);
    pthread_mutex_unlock(&self->cutting);
    *ended = !batch->from;
    if (status == HXS_OK && batch->from)
        status = read_piece(&out->events, self, batch, err);
    if (batch->from && self->options->wanted & SOURCE_IN_TURN)
        wait_for_turn(self, batch);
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
    file_queue_free(&self->queue);
    column_choice_free(&self->columns);
    file_list_free(&self->files);
    free(self->identities);
    free(self->partitions);
    pthread_mutex_destroy(&self->cutting);
    pthread_mutex_destroy(&self->totals);
    pthread_cond_destroy(&self->turn_passed);
    free(self);
}

static hxs_status identify_file(void *context, size_t index, hxs_error *err) {
    file_source *self = context;
    const listed_file *file = &self->files.items[index];
    file_identity *identity = &self->identities[index];
    HXS_TRY(in_file(file_identity_hash(identity, file, err), self, index, err));
    if (file->size < 0)
        return HXS_OK;
    HXS_AUTO(reader_close) reader *from = NULL;
    HXS_TRY(in_file(reader_open(&from, &self->queue.context, index, err), self, index, err));
    if (from)
        HXS_TRY(compare_columns(self, &from->columns, index, err));
    file_identity_name(identity, from ? &from->columns : NULL, &self->rules);
    self->partitions[index] = identity->checkpoint;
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
    name_files(self->name, files, 0, files->count, "");
    HXS_TRY(file_queue_init(&self->queue, files, self->options, err));
    HXS_TRY(HXS_NEW(self->partitions, files->count, err));
    self->info = (source_info){self->name, .partitions = self->partitions, .notes = self->notes};
    if (files->repeats)
        self->notes[self->info.note_count++] = "a file that was named more than once is read once";
    /* This settles the columns, which the threads below only compare. */
    HXS_TRY(open_next_file(self, err));
    if (!(self->options->wanted & (SOURCE_ID | SOURCE_OFFSETS)))
        return HXS_OK;
    HXS_TRY(HXS_NEW(self->identities, files->count, err));
    self->info.partition_count = files->count;
    return hxs_run_jobs(identify_file, self, files->count,
                        hxs_threads_or_cores((int)self->options->threads), err);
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
    self->failed_turn = SIZE_MAX;
    pthread_mutex_init(&self->cutting, NULL);
    pthread_mutex_init(&self->totals, NULL);
    pthread_cond_init(&self->turn_passed, NULL);
    hxs_status status = prepare(self, err);
    if (status == HXS_OK)
        *out = &self->base;
    else
        close_source(&self->base);
    return status;
}
