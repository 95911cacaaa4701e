/* Pages and maps for people to look at. Each function returns a whole UTF-8 document; release
 * *out with free(). Safe from any thread. */
#ifndef HEXSHIFT_REPORT_H
#define HEXSHIFT_REPORT_H

#include <hexshift/migrate.h>
#include <hexshift/profile.h>

HXS_BEGIN

/* One self-contained page of under 5 MB. It has a map if the profile had options.keep_cells. */
hxs_status hxs_profile_to_html(char **out, const hxs_profile_result *result, hxs_error *err);

/* Every active cell of one resolution with its rates, as GeoJSON polygons or as CSV that kepler.gl
 * opens. Both need options.keep_cells. HXS_NO_RESOLUTION stands for the recommended resolution,
 * or the finest if there is none. */
hxs_status hxs_profile_to_geojson(char **out, const hxs_profile_result *result, int resolution,
                                  hxs_error *err);
hxs_status hxs_profile_to_csv(char **out, const hxs_profile_result *result, int resolution,
                              hxs_error *err);

typedef struct {
    hxs_migration migration;
    const hxs_region *regions; /* from hxs_regions_list() */
    size_t region_count;
    int64_t time_us;          /* when they were read */
    const char *store;        /* from hxs_store_label(), or NULL */
    const char *next_command; /* or NULL */
} hxs_migration_report;

/* A page like the profile's, of progress by region. */
hxs_status hxs_migration_to_html(char **out, const hxs_migration_report *report, hxs_error *err);

HXS_END

#endif
