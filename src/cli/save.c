#include "cli/save.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

hxs_status cli_save_failed(const char *path, int error_number, hxs_error *err) {
    struct stat file;
    if (strcmp(path, "-") != 0 && lstat(path, &file) == 0 && S_ISREG(file.st_mode))
        remove(path);
    return HXS_FAIL(err, HXS_ERR_IO, "cannot write %s: %s", path, strerror(error_number));
}

hxs_status cli_save(const char *path, hxs_span bytes, hxs_error *err) {
    FILE *file = strcmp(path, "-") == 0 ? stdout : fopen(path, "w");
    if (!file)
        return HXS_FAIL(err, HXS_ERR_INPUT, "cannot create %s: %s", path, strerror(errno));
    bool is_written = fwrite(bytes.data, 1, bytes.size, file) == bytes.size;
    is_written &= (file == stdout ? fflush(file) : fclose(file)) == 0;
    return is_written ? HXS_OK : cli_save_failed(path, errno, err);
}
