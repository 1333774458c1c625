//! Core ML's temporary files, on the real CPU runtime dressed up to keep one for each session.

use std::mem::offset_of;

use ort::sys::OrtApi;

use crate::setup::cached;
use crate::support::native::LINUX;
use crate::support::{Desk, each};

const DRESSED_UP: &str = r#"#include <dlfcn.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    typedef void *(*Function)();
    static Function *real, table[FUNCTIONS], base[2];
    static char text[4096];
    static char *file_of(void *session) { return sprintf(text, "temporary/%d-%p", getpid(), session), text; }
    static void *succeed(void) { return NULL; }
    static void *providers(const char ***names, int *count) {
        static const char *all[] = {"CoreMLExecutionProvider"};
        return *names = all, *count = 1, NULL;
    }
    static void *create(void *environment, void *path, void *options, void **session) {
        void *status = real[CREATE](environment, path, options, session);
        fclose(fopen(file_of(*session), "w"));
        return status;
    }
    static void *release(void *session) { return remove(file_of(session)), real[RELEASE](session); }
    static void *end_profile(void *session, void *allocator, char **path) {
        void *status = real[END_PROFILE](session, allocator, path);
        sprintf(text, "sed -i s/CPUExecutionProvider/CoreMLExecutionProvider/ '%s'", *path);
        return system(text), status;
    }
    static void *api(unsigned version) { return table; }
    void *OrtGetApiBase(void) {
        Function *theirs = ((Function)dlsym(dlopen("./real.so", RTLD_NOW), "OrtGetApiBase"))();
        memcpy(table, real = theirs[0](22), sizeof table);
        table[CREATE] = (Function)create, table[RELEASE] = (Function)release, table[END_PROFILE] = (Function)end_profile;
        table[PROVIDERS] = (Function)providers, table[RELEASE_PROVIDERS] = table[APPEND] = (Function)succeed;
        base[0] = (Function)api, base[1] = theirs[1];
        return base;
    }"#;

#[test]
fn every_session_is_closed_before_its_worker_is_killed() {
    let desk = Desk::new();
    desk.run("setup cpu").exits(0);
    let real = cached("onnxruntime-1.32.0").join("onnxruntime/capi/libonnxruntime.so.1.32.0");
    std::os::unix::fs::symlink(real, desk.path("real.so")).unwrap();
    let places = [
        ("FUNCTIONS", size_of::<OrtApi>()),
        ("CREATE", offset_of!(OrtApi, CreateSession)),
        ("RELEASE", offset_of!(OrtApi, ReleaseSession)),
        ("END_PROFILE", offset_of!(OrtApi, SessionEndProfiling)),
        ("PROVIDERS", offset_of!(OrtApi, GetAvailableProviders)),
        ("RELEASE_PROVIDERS", offset_of!(OrtApi, ReleaseAvailableProviders)),
        ("APPEND", offset_of!(OrtApi, SessionOptionsAppendExecutionProvider)),
    ];
    let flags = places.map(|(name, bytes)| format!("-D{name}={}", bytes / size_of::<usize>())).join(" ");
    desk.compile(LINUX, "dressed.so", DRESSED_UP, &format!("{flags} -std=gnu11 -include unistd.h -ldl"));
    std::fs::create_dir(desk.path("temporary")).unwrap();
    let record = desk.json("conv.onnx --ep coreml,coreml --runtime dressed.so --rounds 2");
    assert_eq!(each(&record["candidates"], "status"), ["measured"; 2]);
    assert_eq!(desk.path("temporary").read_dir().unwrap().count(), 0);
}
