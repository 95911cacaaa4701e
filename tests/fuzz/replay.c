/* Runs a fuzz target on each file that is named. */
#include "fuzz.h"

int main(int argc, char **argv) {
    static char input[1 << 20];
    REQUIRE(argc > 1);
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        REQUIRE(file);
        size_t size = fread(input, 1, sizeof input, file);
        fclose(file);
        /* A copy of the exact size, so that the sanitizer sees a read past its end. */
        HXS_AUTO_FREE char *copy = malloc(HXS_MAX(size, 1));
        REQUIRE(copy);
        fprintf(stderr, "%s\n", argv[i]);
        LLVMFuzzerTestOneInput(memcpy(copy, input, size), size);
    }
    return 0;
}
