#include "source/json_sample.h"

#include <ctype.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/map.h"
#include "source/byte_search.h"
#include "source/json_record.h"

enum {
    MOST_GROUPS = 64,
    MOST_PATHS = 4096,
    ENOUGH_RECORDS = 200, /* once they show a position; until then, the whole sample is searched */
    SAMPLE_BYTES = 4 << 20,
};

/* The objects at one path. */
typedef struct {
    char path[JSON_FRAME_PATH_SIZE];
    name_list names;
    hxs_map seen;
    size_t objects, checked_names;
    bool has_position;
} object_group;

typedef struct {
    const source_options *options;
    json_reader *parser;
    object_group *groups;
    size_t count, capacity;
    bool is_whole_file, cut_short;
} survey;

static void clear_groups(survey *found) {
    for (; found->count; found->count--) {
        name_list_free(&found->groups[found->count - 1].names);
        hxs_map_free(&found->groups[found->count - 1].seen);
    }
}

static void survey_free(survey *found) {
    clear_groups(found);
    free(found->groups);
    json_reader_free(&found->parser);
}

/* A flag may give a path from the top of the document, or from the record. */
static source_options options_within(const source_options *options, const char *path) {
    source_options within = *options;
    const char **flags[] = {&within.lat, &within.lon,  &within.time,        &within.asset,
                            &within.id,  &within.tile, &within.tile_version};
    size_t length = strlen(path);
    for (size_t i = 0; length && i < HXS_COUNT_OF(flags); i++)
        if (*flags[i] && strncmp(*flags[i], path, length) == 0 && (*flags[i])[length] == '.')
            *flags[i] += length + 1;
    return within;
}

static bool is_flag(const char *flag, hxs_span path) {
    return flag && strlen(flag) == path.size && memcmp(flag, path.data, path.size) == 0;
}

typedef struct {
    object_group *group;
    const source_options *options;
} path_sink;

/* What lies inside the items of an array belongs to other records, unless a flag names it. */
static bool is_within_item(hxs_span path, const source_options *options) {
    const char *const flags[] = {options->lat, options->lon, options->time, options->asset,
                                 options->id};
    for (size_t i = 0; i < HXS_COUNT_OF(flags); i++)
        if (is_flag(flags[i], path))
            return false;
    for (size_t i = 0; i + 2 < path.size; i++)
        if (path.data[i] == '.' && isdigit((unsigned char)path.data[i + 1]) &&
            path.data[i + 2] == '.')
            return true;
    return false;
}

static hxs_status note_path(void *context, hxs_span path, hxs_error *err) {
    const path_sink *sink = context;
    object_group *group = sink->group;
    uint64_t key = XXH3_64bits(path.data, path.size) | 1;
    if (hxs_map_get(&group->seen, key) != HXS_MAP_MISSING || group->seen.count == MOST_PATHS ||
        is_within_item(path, sink->options))
        return HXS_OK;
    HXS_TRY(hxs_map_put(&group->seen, key, 0, err));
    return name_list_add(&group->names, path, err);
}

/* *out is NULL if there are too many groups, or if the object is not valid JSON. */
static hxs_status note_object(object_group **out, survey *found, const char *path, hxs_span object,
                              hxs_error *err) {
    *out = NULL;
    size_t index = 0;
    while (index < found->count && strcmp(found->groups[index].path, path) != 0)
        index++;
    if (index == MOST_GROUPS)
        return HXS_OK;
    if (index == found->count) {
        HXS_TRY(HXS_GROW(found->groups, found->capacity, index + 1, err));
        found->groups[found->count++] = (object_group){0};
        memcpy(found->groups[index].path, path, strlen(path));
    }
    object_group *group = &found->groups[index];
    source_options options = options_within(found->options, path);
    hxs_status status =
        json_record_paths(found->parser, object, note_path, &(path_sink){group, &options}, err);
    if (status != HXS_OK)
        return status == HXS_ERR_INPUT ? HXS_OK : status;
    group->objects++;
    if (!group->has_position && group->checked_names < group->names.list.count) {
        group->checked_names = group->names.list.count;
        group->has_position = columns_find_position((int[2]){0}, group->names.list, &options);
    }
    *out = group;
    return HXS_OK;
}

/* JSON Lines has an object on its first line or, if that one is broken, on the next two. */
static hxs_status survey_lines(bool *by_line, survey *found, hxs_span text, hxs_error *err) {
    size_t lines = 0, objects = 0;
    for (const char *at = text.data, *end = at + text.size, *stop; at < end; at = stop + 1) {
        if (!(stop = memchr(at, '\n', (size_t)(end - at))) && !found->is_whole_file)
            break;
        stop = stop ? stop : end;
        hxs_span line = trim_spaces((hxs_span){at, (size_t)(stop - at)});
        object_group *group = NULL;
        if (line.size == 0)
            continue;
        if (lines == 0 && *line.data != '{')
            break;
        if (*line.data == '{')
            HXS_TRY(note_object(&group, found, "", line, err));
        objects += group != NULL;
        *by_line = ++lines == objects || objects >= 2;
        if ((lines == 3 && !*by_line) || (group && group->has_position && lines >= ENOUGH_RECORDS))
            break;
    }
    /* A lone object may be a document with a position of its own, such as its centre. */
    *by_line &= objects && found->groups->has_position && !(lines == 1 && found->is_whole_file);
    return HXS_OK;
}

static hxs_status survey_document(survey *found, hxs_span text, hxs_error *err) {
    json_walk walk = {0};
    const char *at = text.data, *end = at + text.size;
    for (bool more; at < end;) {
        HXS_TRY(json_walk_next(&more, &walk, &at, end, err));
        if (!more)
            break;
        const char *stop = json_value_end(at, end);
        object_group *group = NULL;
        if (stop)
            HXS_TRY(
                note_object(&group, found, walk.path, (hxs_span){at, (size_t)(stop - at)}, err));
        if (group && group->has_position && group->objects >= ENOUGH_RECORDS &&
            !found->is_whole_file)
            return HXS_OK;
        if (stop && (walk.depth || (group && group->objects > 1)) && group && group->has_position)
            at = stop;
        else
            HXS_TRY(json_walk_enter(&walk, &at, err));
    }
    found->cut_short = found->is_whole_file && walk.depth;
    return HXS_OK;
}

static bool is_inside(const char *inner, const char *outer) {
    size_t length = strlen(outer);
    return !length || (strncmp(inner, outer, length) == 0 && inner[length] == '.');
}

/* The group of records, or NULL. Objects with a position outrank those that they contain, except
 * for the document itself. */
static hxs_status pick_group(const object_group **out, const survey *found, hxs_error *err) {
    const object_group *best = NULL;
    for (const object_group *group = found->groups; group < found->groups + found->count; group++) {
        if (!group->has_position)
            continue;
        if (!best || (!*best->path && best->objects == 1) ||
            (is_inside(best->path, group->path) && (*group->path || group->objects > 1)))
            best = group;
        else if (!is_inside(group->path, best->path))
            return HXS_FAIL(err, HXS_ERR_INPUT,
                            "both \"%.100s\" and \"%.100s\" hold positions. Choose with whole "
                            "paths, as in --lat %.100s.NAME --lon %.100s.NAME",
                            best->path, group->path, group->path, group->path);
    }
    *out = best;
    return HXS_OK;
}

/* With no position anywhere, the largest group has the names that the user must choose from. */
static const object_group *largest_group(const survey *found) {
    const object_group *best = NULL;
    for (size_t i = 0; i < found->count; i++)
        if (found->groups[i].objects && (!best || found->groups[i].objects >= best->objects))
            best = &found->groups[i];
    return best;
}

hxs_status json_read_sample(json_layout *layout, reader *from, hxs_error *err) {
    reader_input *file = &from->file;
    HXS_AUTO(survey_free) survey found = {file->options};
    HXS_TRY(json_reader_new(&found.parser, err));
    const object_group *records = NULL;
    for (;;) {
        hxs_span text = hxs_buffer_span(&file->pending);
        found.is_whole_file = input_ended(file->in);
        clear_groups(&found);
        HXS_TRY(survey_lines(&layout->by_line, &found, text, err));
        if (!layout->by_line) {
            clear_groups(&found);
            HXS_TRY(survey_document(&found, text, err));
        }
        HXS_TRY(pick_group(&records, &found, err));
        /* A pipe is not kept waiting once it has shown a position, and a line's end if any. */
        bool is_settled =
            records &&
            (records->objects >= ENOUGH_RECORDS ||
             (file->size < 0 && (layout->by_line || *records->path || records->objects > 1)));
        if (is_settled || found.is_whole_file || (text.size >= SAMPLE_BYTES && found.count))
            break;
        HXS_TRY(reader_read_more(file, err));
    }
    if (!records && !(records = largest_group(&found)))
        return found.count || found.cut_short || strpbrk(file->pending.data, "0123456789")
                   ? HXS_FAIL(err, HXS_ERR_INPUT,
                              "it has no valid JSON object. Each event must be one, such as "
                              "{\"lat\": 30.2, \"lon\": -97.7}")
                   : HXS_OK;
    memcpy(layout->path, records->path, sizeof layout->path);
    source_options options = options_within(file->options, layout->path);
    return columns_choose(&from->columns, records->names.list, COLUMNS_OPEN_ENDED | COLUMNS_POINTS,
                          &options, err);
}
