#include "source/parquet_plan.h"

#include <float.h>
#include <strings.h>

#include "base/buffer.h"

enum { DEEPEST_STRUCT = 32 };

/* The file's columns, with those inside structs, each as a dotted path and as SQL. */
typedef struct {
    name_list paths, expressions;
    column_form *forms;
    size_t capacity;
    hxs_buffer path, expression; /* of the column being visited */
} column_listing;

static void listing_free(column_listing *listing) {
    name_list_free(&listing->paths);
    name_list_free(&listing->expressions);
    free(listing->forms);
    hxs_buffer_free(&listing->path);
    hxs_buffer_free(&listing->expression);
}

static hxs_status list_leaf(column_listing *listing, const char *path_end,
                            const char *expression_end, column_form form, hxs_error *err) {
    size_t path_size = listing->path.size, expression_size = listing->expression.size;
    hxs_buffer_printf(&listing->path, "%s", path_end);
    hxs_buffer_printf(&listing->expression, "%s", expression_end);
    HXS_TRY(hxs_buffer_status(&listing->path, err));
    HXS_TRY(hxs_buffer_status(&listing->expression, err));
    HXS_TRY(HXS_GROW(listing->forms, listing->capacity, listing->paths.list.count + 1, err));
    listing->forms[listing->paths.list.count] = form;
    HXS_TRY(name_list_add(&listing->paths, hxs_buffer_span(&listing->path), err));
    HXS_TRY(name_list_add(&listing->expressions, hxs_buffer_span(&listing->expression), err));
    listing->path.size = path_size;
    listing->expression.size = expression_size;
    return HXS_OK;
}

/* By the Arrow format string. */
static column_form form_of(const struct ArrowSchema *column) {
    const char *format = column->format;
    if (column->dictionary)
        return AS_TEXT;
    if (strchr("fg", *format))
        return AS_REAL;
    if (strchr("cCsSiIl", *format))
        return AS_INTEGER;
    /* With no more digits, a cast gives the same double as the text would. */
    if (*format == 'd' && strtol(format + strlen("d:"), NULL, 10) <= DBL_DIG)
        return AS_DECIMAL;
    return strncmp(format, "ts", 2) == 0 ? AS_TIME : AS_TEXT;
}

/* DuckDB marks a GeoParquet column as the extension type geoarrow.wkb. */
static bool is_geometry(const struct ArrowSchema *column) {
    if (strcmp(column->format, "z") != 0)
        return false;
    int32_t texts = 0, size;
    const char *at = column->metadata;
    if (at)
        memcpy(&texts, at, sizeof texts);
    for (int32_t i = 0; i < 2 * texts; i++, at += size) {
        at += i ? 0 : sizeof texts;
        memcpy(&size, at, sizeof size);
        at += sizeof size;
        if (memmem(at, (size_t)size, "geoarrow.wkb", strlen("geoarrow.wkb")))
            return true;
    }
    return strcasestr(column->name, "geom");
}

static void add_quoted_name(hxs_buffer *sql, const char *name) {
    hxs_buffer_add(sql, "\"", 1);
    for (; *name; name++)
        hxs_buffer_add(sql, *name == '"' ? "\"\"" : name, *name == '"' ? 2 : 1);
    hxs_buffer_add(sql, "\"", 1);
}

static hxs_status list_columns(column_listing *listing, const struct ArrowSchema *parent, int depth,
                               hxs_error *err) {
    size_t path_size = listing->path.size, expression_size = listing->expression.size;
    for (int64_t i = 0; i < parent->n_children; i++) {
        const struct ArrowSchema *column = parent->children[i];
        listing->path.size = path_size;
        listing->expression.size = expression_size;
        hxs_buffer_printf(&listing->path, "%s%s", depth ? "." : "", column->name);
        hxs_buffer_printf(&listing->expression, "%s", depth ? "." : "events.");
        add_quoted_name(&listing->expression, column->name);
        if (strcmp(column->format, "+s") == 0 && depth < DEEPEST_STRUCT) {
            HXS_TRY(list_columns(listing, column, depth + 1, err));
        } else if (is_geometry(column)) {
            HXS_TRY(list_leaf(listing, ".coordinates.0", "", AS_POINT_X, err));
            HXS_TRY(list_leaf(listing, ".coordinates.1", "", AS_POINT_Y, err));
        } else if (strcmp(column->format, "+l") == 0 && form_of(column->children[0]) == AS_REAL) {
            HXS_TRY(list_leaf(listing, ".0", "[1]", AS_REAL, err));
            HXS_TRY(list_leaf(listing, ".1", "[2]", AS_REAL, err));
        } else {
            bool other_unit = form_of(column) == AS_TIME && column->format[2] != 'u';
            HXS_TRY(list_leaf(listing, "", other_unit ? "::TIMESTAMP" : "", form_of(column), err));
        }
    }
    return HXS_OK;
}

/* The form in which a role takes a column of this form. */
static column_form form_for_role(const column_choice *columns, size_t role, column_form form) {
    if (role <= ROLE_LON && columns_share_position(columns))
        return role == ROLE_LAT ? AS_POINT_Y : AS_POINT_X;
    if (role <= ROLE_LON)
        return form == AS_INTEGER || form == AS_DECIMAL ? AS_REAL
               : form == AS_TIME                        ? AS_TEXT
                                                        : form;
    bool is_whole_time = role == ROLE_TIME && (!columns->name[ROLE_DATE] || form == AS_TIME);
    return is_whole_time && form < AS_DECIMAL ? form : AS_TEXT;
}

/* A dictionary holds a long value once, but Arrow holds it for every row. */
static void select_column(hxs_buffer *sql, const char *expression, column_form form) {
    if (form == AS_TEXT)
        hxs_buffer_printf(sql, "IF(strlen(%s::VARCHAR) > %d, error('%s'), %s::VARCHAR)", expression,
                          PARQUET_LONGEST_TEXT, PARQUET_TOO_LONG, expression);
    else
        hxs_buffer_printf(sql, "%s%s", expression,
                          form == AS_REAL      ? "::DOUBLE"
                          : form == AS_INTEGER ? "::BIGINT"
                                               : "");
}

hxs_status parquet_plan_make(parquet_plan *plan, column_choice *columns,
                             const struct ArrowSchema *schema, const source_options *options,
                             hxs_error *err) {
    HXS_AUTO(listing_free) column_listing listing = {0};
    HXS_TRY(HXS_GROW(listing.forms, listing.capacity, schema->n_children, err));
    HXS_TRY(list_columns(&listing, schema, 0, err));
    HXS_TRY(columns_choose(columns, listing.paths.list, COLUMNS_POINTS, options, err));
    HXS_AUTO(hxs_buffer_free) hxs_buffer sql = {0};
    for (size_t role = 0, count = 0; role < columns->count; role++) {
        int index = columns->index[role];
        if (index == NO_COLUMN)
            continue;
        plan->forms[role] = form_for_role(columns, role, listing.forms[index]);
        const char *const *expressions = listing.expressions.list.items;
        /* One column of points serves both. */
        if (role == ROLE_LON && plan->forms[role] >= AS_POINT_X &&
            plan->forms[ROLE_LAT] >= AS_POINT_X &&
            strcmp(expressions[index], expressions[columns->index[ROLE_LAT]]) == 0)
            continue;
        plan->child[role] = count++;
        hxs_buffer_printf(&sql, "%s", role ? ", " : "");
        bool is_text_point = plan->forms[role] >= AS_POINT_X && listing.forms[index] < AS_POINT_X;
        select_column(&sql, expressions[index], is_text_point ? AS_TEXT : plan->forms[role]);
        hxs_buffer_printf(&sql, " AS c%zu", role);
    }
    return hxs_buffer_take(&plan->select, &sql, err);
}
