/* Usage: watch-cost LIBRARY SYMBOL-VERSION MODEL CALLS. For watch-check.py, which runs it under `epbench watch`.
 * Prints the microseconds of a plain call and of a watched one, which take turns by the thousand. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Places in the table, which never change. */
enum { CREATE_ENV = 3, CREATE_SESSION = 7, RUN = 9, CREATE_OPTIONS = 10, CREATE_TENSOR = 49, CREATE_MEMORY = 69 };
typedef void *(*Function)();

static Function *table(void *export) { return (*((Function * (**(*)(void))(uint32_t)) export)())(1); }

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int main(int count, char **words) {
    void *library = count == 5 ? dlopen(words[1], RTLD_NOW) : NULL;
    if (!library) return 1;
    /* The recorder does not see dlvsym, so this is the runtime's own function. */
    Function plain = table(dlvsym(library, "OrtGetApiBase", words[2]))[RUN];
    Function *api = table(dlsym(library, "OrtGetApiBase")), runs[] = {plain, api[RUN]};
    float value = 1;
    int64_t shape = 1;
    const char *input = "x0", *output = "x1";
    void *environment, *options, *session, *memory, *tensor, *result = NULL;
    if (plain == api[RUN] || api[CREATE_ENV](3, "cost", &environment) || api[CREATE_OPTIONS](&options) ||
        api[CREATE_SESSION](environment, words[3], options, &session) || api[CREATE_MEMORY](0, 0, &memory) ||
        api[CREATE_TENSOR](memory, &value, sizeof value, &shape, (size_t)1, 1, &tensor))
        return 2;
    for (int turn = 0; turn < atoi(words[4]) / 500; turn++) {
        double begun = microseconds();
        for (int call = 0; call < 1000; call++)
            if (runs[turn % 2](session, NULL, &input, &tensor, (size_t)1, &output, (size_t)1, &result)) return 3;
        printf("%f\n", (microseconds() - begun) / 1e3);
    }
    return 0;
}
