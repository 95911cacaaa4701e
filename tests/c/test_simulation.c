/* Usage: test_simulation [FIRST_SEED [COUNT]]. A single seed is run with a trace of its writes. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "simulator/simulator.h"
#include "support/testing.h"

enum { ENOUGH_TO_SEE_EVERYTHING = 1000, LONGEST_SEED_S = 120 };

static const char *program;
#ifdef __SANITIZE_ADDRESS__
static uint64_t first_seed = 1, seed_count = 250;
#else
static uint64_t first_seed = 1, seed_count = ENOUGH_TO_SEE_EVERYTHING;
#endif

typedef struct {
    uint64_t seed;
    int64_t seen[SIM_SIGHT_COUNT];
} progress;

/* In a child, so that the seed is known however it dies: by a check, a sanitizer or a hang. */
static progress run_seeds(uint64_t first, uint64_t count) {
    progress *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(shared, MAP_FAILED);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        for (int number = 1; number < NSIG; number++)
            signal(number, SIG_DFL);
        for (shared->seed = first; shared->seed < first + count; shared->seed++) {
            alarm(LONGEST_SEED_S);
            sim_run(shared->seen, shared->seed, seed_count == 1);
        }
        exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    progress result = *shared;
    munmap(shared, sizeof *shared);
    if (status != 0)
        fail_msg("seed %" PRIu64 " failed; rerun it with: %s %" PRIu64, result.seed, program,
                 result.seed);
    return result;
}

static void the_promises_hold_under_faults(void **state) {
    (void)state;
#define SIGHT_TEXT(name, text) text,
    static const char *const texts[] = {SIM_SIGHTS(SIGHT_TEXT)};
    progress result = run_seeds(first_seed, seed_count);
    for (int sight = 0; sight < SIM_SIGHT_COUNT; sight++) {
        printf("%12" PRId64 " %s\n", result.seen[sight], texts[sight]);
        if (seed_count >= ENOUGH_TO_SEE_EVERYTHING && result.seen[sight] == 0)
            fail_msg("the seeds no longer reach any %s", texts[sight]);
    }
}

static void a_seed_runs_the_same_alone_as_after_others(void **state) {
    (void)state;
    if (seed_count == 1)
        skip();
    progress both = run_seeds(1, 20), first = run_seeds(1, 10), second = run_seeds(11, 10);
    for (int sight = 0; sight < SIM_SIGHT_COUNT; sight++)
        assert_int_equal(both.seen[sight], first.seen[sight] + second.seen[sight]);
}

int main(int argc, char **argv) {
    program = argv[0];
    if (argc > 1) {
        first_seed = strtoull(argv[1], NULL, 10);
        seed_count = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_promises_hold_under_faults),
        cmocka_unit_test(a_seed_runs_the_same_alone_as_after_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
