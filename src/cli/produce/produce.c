#include "cli/produce/produce.h"

#include "layout/cell_text.h"
#include "source/json_record.h"

hxs_status producer_send(producer *self, kafka_record record, hxs_key key, hxs_span id,
                         hxs_error *err) {
    char text[HXS_KEY_SIZE], digits[JSON_NUMBER_SIZE];
    int resolution = hxs_cell_resolution(key.cell);
    record.key = (hxs_span){text, hxs_key_format(text, key)};
    kafka_record_set_header(
        &record, RESOLUTION_HEADER,
        (hxs_span){digits, (size_t)(json_put_integer(digits, resolution) - digits)});
    kafka_record_set_header(&record, ID_HEADER, id);
    self->produced[resolution]++;
    return kafka_write(self->writer, record, err);
}

int64_t producer_total(const producer *self) {
    int64_t total = 0;
    for (size_t i = 0; i < HXS_COUNT_OF(self->produced); i++)
        total += self->produced[i];
    return total;
}
