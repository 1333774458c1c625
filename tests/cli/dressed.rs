//! The real CPU runtime, dressed up as one with another provider. It notes what it is asked, and as
//! Core ML does it keeps a temporary file for each session.

use std::mem::offset_of;

use ort::sys::OrtApi;

use crate::setup::cached;
use crate::support::native::LINUX;
use crate::support::{Desk, each};

const DRESSED_UP: &str = r#"#include <dlfcn.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #define NOTE(...) ({ FILE *file = fopen("asked", "a"); fprintf(file, __VA_ARGS__), fclose(file); })
    typedef void *(*Function)();
    static Function *real, table[FUNCTIONS], base[2];
    static char text[4096];
    static char *file_of(void *session) { return sprintf(text, "temporary/%d-%p", getpid(), session), text; }
    static void *succeed(void) { return NULL; }
    static void *providers(const char ***names, int *count) {
        static const char *all[] = {PROVIDER};
        return *names = all, *count = 1, NULL;
    }
    static void *create(void *environment, void *path, void *options, void **session) {
        void *status = real[CreateSession](environment, path, options, session);
        fclose(fopen(file_of(*session), "w"));
        return status;
    }
    static void *release(void *session) { return remove(file_of(session)), real[ReleaseSession](session); }
    static void *end_profile(void *session, void *allocator, char **path) {
        void *status = real[SessionEndProfiling](session, allocator, path);
        sprintf(text, "sed -i s/CPUExecutionProvider/" PROVIDER "/ '%s'", *path);
        return system(text), status;
    }
    static void *append(void *options, char *name, char **keys, char **values, size_t count) {
        return NOTE("named %s %s=%s\n", name, count ? *keys : "", count ? *values : ""), NULL;
    }
    static void *entry(void *options, char *key, char *value) {
        return NOTE("%s=%s\n", key, value), real[AddSessionConfigEntry](options, key, value);
    }
    #define EXPORT(name) void *OrtSessionOptionsAppendExecutionProvider_##name(void *options, int number) { \
        return NOTE("exported " #name " %d\n", number), NULL; }
    EXPORT(CoreML) EXPORT(Dnnl) EXPORT(MIGraphX)
    #define SETTERS(EACH) EACH(SetIntraOpNumThreads) EACH(SetInterOpNumThreads) EACH(SetSessionExecutionMode) \
        EACH(SetSessionGraphOptimizationLevel) EACH(DisableCpuMemArena) EACH(DisableMemPattern)
    #define DEFINE(name) static void *noted_##name(void *options, int number) { \
        return NOTE(#name " %d\n", number), real[name](options, number); }
    #define INSTALL(name) table[name] = (Function)noted_##name;
    SETTERS(DEFINE)
    static void *api(unsigned version) { return table; }
    static void *version(void) { return VERSION; }
    void *OrtGetApiBase(void) {
        Function *theirs = ((Function)dlsym(dlopen("./real.so", RTLD_NOW), "OrtGetApiBase"))();
        memcpy(table, real = theirs[0](22), sizeof table);
        SETTERS(INSTALL)
        table[CreateSession] = (Function)create, table[ReleaseSession] = (Function)release;
        table[SessionEndProfiling] = (Function)end_profile, table[AddSessionConfigEntry] = (Function)entry;
        table[GetAvailableProviders] = (Function)providers, table[ReleaseAvailableProviders] = (Function)succeed;
        table[SessionOptionsAppendExecutionProvider] = (Function)append;
        base[0] = (Function)api, base[1] = (Function)version;
        return base;
    }"#;

/// A desk with `dressed.so`.
fn dressed_as(provider: &str, version: &str) -> Desk {
    macro_rules! places {
        ($($name:ident)*) => { [$((stringify!($name), offset_of!(OrtApi, $name))),*] };
    }
    let desk = Desk::new();
    desk.run("setup cpu").exits(0);
    let real = cached("onnxruntime-1.32.0").join("onnxruntime/capi/libonnxruntime.so.1.32.0");
    std::os::unix::fs::symlink(real, desk.path("real.so")).unwrap();
    let places = places!(CreateSession ReleaseSession SessionEndProfiling GetAvailableProviders
        ReleaseAvailableProviders SessionOptionsAppendExecutionProvider AddSessionConfigEntry SetIntraOpNumThreads
        SetInterOpNumThreads SetSessionExecutionMode SetSessionGraphOptimizationLevel DisableCpuMemArena
        DisableMemPattern);
    let places = places.into_iter().chain([("FUNCTIONS", size_of::<OrtApi>())]);
    let places: String = places.map(|(name, bytes)| format!("{name} = {}, ", bytes / size_of::<usize>())).collect();
    let heading = format!("enum {{ {places} }};\n#define PROVIDER {provider:?}\n#define VERSION {version:?}\n");
    desk.compile(LINUX, "dressed.so", &(heading + DRESSED_UP), "-std=gnu11 -include unistd.h -ldl");
    std::fs::create_dir(desk.path("temporary")).unwrap();
    desk
}

#[test]
fn every_core_ml_session_is_closed_before_its_worker_is_killed() {
    let desk = dressed_as("CoreMLExecutionProvider", "1.32.0");
    let record = desk.json("conv.onnx --ep coreml,coreml --runtime dressed.so --rounds 2");
    assert_eq!(each(&record["candidates"], "status"), ["measured"; 2]);
    assert_eq!(desk.path("temporary").read_dir().unwrap().count(), 0);
}

#[test]
fn each_provider_is_registered_as_its_runtime_knows_it() {
    for (provider, version, options, expected) in [
        ("CoreML", "1.21.0", ":ModelFormat=MLProgram", "named CoreML ModelFormat=MLProgram"),
        ("CoreML", "1.20.1", "", "exported CoreML 0"),
        ("MIGraphX", "1.23.0", ":fp16=1", "named MIGraphX migraphx_fp16_enable=1"),
        ("MIGraphX", "1.22.0", ":device_id=1", "exported MIGraphX 1"),
        ("Dnnl", "1.32.0", "", "exported Dnnl 1"),
        ("Xnnpack", "1.32.0", "", "named XNNPACK ="),
        ("QNN", "1.22.0", "", "named QNN backend_type=htp"),
        ("New", "1.32.0", ":someKey=1", "named NewExecutionProvider someKey=1"),
    ] {
        let desk = dressed_as(&format!("{provider}ExecutionProvider"), version);
        desk.json(&format!(
            "conv.onnx --ep {provider}ExecutionProvider{options} --runtime dressed.so --offline --rounds 1"
        ));
        assert!(desk.read("asked").lines().all(|line| line == expected), "{}", desk.read("asked"));
    }
    let old = dressed_as("CoreMLExecutionProvider", "1.20.1");
    old.run("conv.onnx --ep coreml:ModelFormat=MLProgram --runtime dressed.so").exits(3).says("or use 1.21 or newer");
}

#[test]
fn every_session_option_reaches_the_runtime() {
    let desk = dressed_as("CPUExecutionProvider", "1.32.0");
    let options = "intra_op_num_threads=3,inter_op_num_threads=5,execution_mode=ORT_PARALLEL,enable_cpu_mem_arena=0,\
        enable_mem_pattern=0,graph_optimization_level=ORT_ENABLE_EXTENDED,flush_denormals=1,ep.context_embed_mode=1";
    desk.json(&format!("conv.onnx --ep cpu:{options} --runtime dressed.so --rounds 1"));
    let expected = "SetIntraOpNumThreads 3,SetInterOpNumThreads 5,SetSessionExecutionMode 1,DisableCpuMemArena,\
        DisableMemPattern,SetSessionGraphOptimizationLevel 2,ep.context_embed_mode=1,session.set_denormal_as_zero=1";
    let asked = desk.read("asked");
    assert!(asked.lines().count() >= 8 && asked.lines().count().is_multiple_of(8), "{asked}");
    assert!(asked.lines().zip(expected.split(',').cycle()).all(|(line, start)| line.starts_with(start)), "{asked}");
}
