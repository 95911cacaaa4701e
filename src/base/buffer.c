#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

void hxs_buffer_free(hxs_buffer *buffer) {
    free(buffer->data);
    *buffer = (hxs_buffer){0};
}

bool hxs_buffer_grow(hxs_buffer *buffer, size_t extra) {
    if (HXS_GROW(buffer->data, buffer->capacity, buffer->size + extra, NULL) == HXS_OK)
        return true;
    buffer->failed = true;
    return false;
}

void hxs_buffer_printf(hxs_buffer *buffer, const char *format, ...) {
    for (size_t wanted = 64;;) {
        char *room = hxs_buffer_room(buffer, wanted);
        if (!room)
            return;
        size_t available = buffer->capacity - buffer->size;
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(room, available, format, arguments);
        va_end(arguments);
        if (length < 0) {
            buffer->failed = true;
            return;
        }
        if ((size_t)length < available) {
            buffer->size += (size_t)length;
            return;
        }
        wanted = (size_t)length + 1;
    }
}

hxs_status hxs_buffer_take(char **out, hxs_buffer *buffer, hxs_error *err) {
    hxs_buffer_add(buffer, "", 1);
    HXS_TRY(hxs_buffer_status(buffer, err));
    *out = buffer->data;
    *buffer = (hxs_buffer){0};
    return HXS_OK;
}
