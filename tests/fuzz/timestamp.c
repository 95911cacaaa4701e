/* A time that parses is written as text that parses to the same time. */
#include "base/timestamp.h"
#include "fuzz.h"
#include "state/fields.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    int64_t time_us, again_us;
    char text[HXS_TIME_SIZE];
    for (hxs_date_order order = HXS_ORDER_UNKNOWN; order <= HXS_MONTH_FIRST; order++) {
        hxs_time_reading reading = hxs_time_read(&time_us, (hxs_span){data, size}, order);
        if (reading == HXS_TIME_UNREADABLE || reading == HXS_TIME_AMBIGUOUS)
            continue;
        REQUIRE(hxs_time_parse(&again_us, hxs_span_of(hxs_time_format(text, time_us))));
        REQUIRE(again_us == time_us);
    }
    HXS_AUTO_FREE char *copy = strndup(data, size);
    if (copy && hxs_duration_parse(&time_us, copy))
        REQUIRE(time_us >= 0 && *hxs_duration_format(text, time_us));
    hxs_number_parse(&(hxs_number){0}, (hxs_span){data, size});
    return 0;
}
