/* What every C test needs. */
#ifndef TESTS_TESTING_H
#define TESTS_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/base.h"

/* Pass &test_error as `err`, so that a failure shows the library's message. */
extern hxs_error test_error;
#define assert_ok(call) assert_status_at((call), HXS_OK, NULL, __FILE__, __LINE__)
#define assert_fails(call, status, words)                                                          \
    assert_status_at((call), (status), (words), __FILE__, __LINE__)
void assert_status_at(hxs_status got, hxs_status want, const char *words, const char *file,
                      int line);

/* A new empty folder that is removed when the program ends. The name lives as long. */
const char *scratch_folder(void);

#endif
