#include "source/source_report.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "console/console.h"

void source_report(const source_info *info) {
    const char *roles[] = {"latitude", "longitude", "time", "asset", "id"};
    const char *columns[] = {info->lat, info->lon, info->time, info->asset, info->id};
    HXS_AUTO(hxs_buffer_free) hxs_buffer used = {0};
    for (size_t i = 0; info->lat && i < HXS_COUNT_OF(roles); i++)
        if (columns[i])
            hxs_buffer_printf(&used, "%s%s from %s", i ? ", " : "", roles[i], columns[i]);
    if (used.size)
        cli_note("Read %s: %s.", info->name, used.data);
    for (size_t i = 0; i < info->note_count; i++)
        cli_warning("%s", info->notes[i]);
    for (const source_rejection *each = info->rejections;
         each < info->rejections + info->rejection_count; each++)
        cli_warning("%" PRId64 " rejected: %s (first at %s)", each->count, each->reason,
                    each->first);
}
