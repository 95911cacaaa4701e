#include "support/testing.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

hxs_error test_error;

void assert_status_at(hxs_status got, hxs_status want, const char *words, const char *file,
                      int line) {
    if (got != want || (words && !strstr(test_error.message, words))) {
        fail_msg("%s:%d: status %d, expected %d: %s", file, line, got, want,
                 got ? test_error.message : "no error");
        abort();
    }
}

enum { MAX_FOLDERS = 512 };
static char folders[MAX_FOLDERS][256];
static size_t folder_count;

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk) {
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folders(void) {
    for (size_t i = 0; i < folder_count; i++)
        nftw(folders[i], remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(void) {
    if (folder_count >= MAX_FOLDERS)
        abort();
    if (folder_count == 0)
        atexit(remove_folders);
    char *folder = folders[folder_count++];
    snprintf(folder, sizeof folders[0], "%s/hexshift-test-XXXXXX", hxs_temp_folder());
    assert_non_null(mkdtemp(folder));
    return folder;
}
