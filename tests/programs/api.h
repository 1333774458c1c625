/* What these programs need of ONNX Runtime's C API. */
#include <stdint.h>
#include <stdio.h>

#ifdef _WIN32
#define MODEL L"conv.onnx"
#else
#define MODEL "conv.onnx"
#endif

/* Places in the table, which never change. */
enum {
    CREATE_ENV = 3,
    CREATE_ENV_WITH_LOGGER = 4,
    CREATE_SESSION = 7,
    RUN = 9,
    CREATE_OPTIONS = 10,
    SET_THREADS = 24,
    CREATE_RUN_OPTIONS = 39,
    SET_TAG = 42,
    CREATE_TENSOR = 49,
    TENSOR_DATA = 51,
    CREATE_MEMORY = 69,
    DEFAULT_ALLOCATOR = 78,
    RELEASE_VALUE = 96,
    RUN_WITH_BINDING = 133,
    CREATE_BINDING = 134,
    BIND_INPUT = 136,
    BIND_OUTPUT_TO_DEVICE = 138,
    BOUND_OUTPUTS = 140,
    PROVIDER_TABLE = 195,
    RUN_ASYNC = 260,
};
typedef void *(*Function)();
typedef struct {
    Function *(*GetApi)(uint32_t);
} ApiBase;

ApiBase *OrtGetApiBase(void);
