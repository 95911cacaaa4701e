/* Fails each allocation of a store's life in turn. The linker sends malloc() and its kin here. */
#include <errno.h>

#include "support/lifetime.h"
#include "support/testing.h"

static int64_t allocations_left = -1;
static bool has_failed, keeps_failing;

static bool may_allocate(void) {
    if (allocations_left-- != 0 && !keeps_failing)
        return true;
    has_failed = true;
    errno = ENOMEM;
    return false;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size), *__wrap_realloc(void *memory, size_t size);

void *__wrap_malloc(size_t size) {
    return may_allocate() ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size) {
    return may_allocate() ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *memory, size_t size) {
    return may_allocate() ? __real_realloc(memory, size) : NULL;
}
// NOLINTEND(bugprone-reserved-identifier)

/* jansson's lexer skips a byte that it cannot store, so here memory stays short for the step. */
static void *allocate_for_jansson(size_t size) {
    void *memory = malloc(size);
    keeps_failing |= !memory;
    return memory;
}

/* Runs the step with one allocation failing, then again. False once it makes fewer than that. */
static bool survives_a_failure(lifetime *life, size_t step, int64_t allocation) {
    allocations_left = allocation;
    has_failed = false;
    hxs_status status = lifetime_step(life, step, &test_error);
    allocations_left = -1;
    keeps_failing = false;
    if (status != HXS_OK && (status != HXS_ERR_MEMORY || !has_failed))
        fail_msg("allocation %d of step %zu: %s", (int)allocation, step, test_error.message);
    if (status != HXS_OK)
        assert_ok(lifetime_step(life, step, &test_error));
    return has_failed;
}

static void a_failed_allocation_is_reported_and_loses_nothing(void **state) {
    (void)state;
    json_set_alloc_funcs(allocate_for_jansson, free);
    int64_t failures = 0;
    for (size_t step = 0; step < lifetime_step_count; step++) {
        HXS_AUTO(lifetime_free) lifetime sound = {lifetime_store()};
        HXS_AUTO(lifetime_free) lifetime life = {0};
        size_t last = lifetime_export_after(step);
        for (size_t each = 0; each <= last; each++)
            assert_ok(lifetime_step(&sound, each, &test_error));

        bool failed = true;
        for (int64_t allocation = 0; failed; allocation++, failures++) {
            /* An export changes nothing, so one store serves for all its failures. */
            bool is_ready = step == last && life.store;
            if (!is_ready) {
                lifetime_free(&life);
                life.store = lifetime_store();
            }
            for (size_t each = is_ready ? step : 0; each <= last; each++) {
                if (each == step)
                    failed = survives_a_failure(&life, each, allocation);
                else
                    assert_ok(lifetime_step(&life, each, &test_error));
            }
            assert_string_equal(life.export.data, sound.export.data);
        }
    }
    print_message("failed %d allocations\n", (int)failures);
    assert_true(failures > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_allocation_is_reported_and_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
