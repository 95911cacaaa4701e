#include "cli/save.h"

#include <errno.h>
#include <stdio.h>

hxs_status cli_save(const char *path, hxs_span bytes, hxs_error *err) {
    FILE *file = strcmp(path, "-") == 0 ? stdout : fopen(path, "w");
    if (!file)
        return HXS_FAIL(err, HXS_ERR_INPUT, "cannot create %s: %s", path, strerror(errno));
    bool is_written = fwrite(bytes.data, 1, bytes.size, file) == bytes.size;
    is_written &= (file == stdout ? fflush(file) : fclose(file)) == 0;
    return is_written ? HXS_OK
                      : HXS_FAIL(err, HXS_ERR_IO, "cannot write %s: %s", path, strerror(errno));
}
