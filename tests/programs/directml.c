/* Asks for DirectML in both ways, as C# and C++ do, of a runtime that lacks it. Then it opens conv.onnx. */
#include "api.h"

#ifdef _WIN32
#include <windows.h>
#define EXPORT(name) GetProcAddress(LoadLibraryA("onnxruntime.dll"), name)
#else
#include <dlfcn.h>
#define EXPORT(name) dlsym(dlopen("libonnxruntime.so.1", RTLD_NOW), name)
#endif

int main(void) {
    Function *api = OrtGetApiBase()->GetApi(10), *directml;
    void *environment, *options, *session;
    if (api[CREATE_ENV](3, "directml", &environment) || api[CREATE_OPTIONS](&options)) return 1;
    Function append = (Function)EXPORT("OrtSessionOptionsAppendExecutionProvider_DML");
    if (!append || append(options, 0)) puts("no export");
    if (api[PROVIDER_TABLE]("DML", 10, &directml) || directml[0](options, 0)) puts("no table");
    return api[CREATE_SESSION](environment, MODEL, options, &session) != 0;
}
