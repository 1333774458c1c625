use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::text::json;

/// Codes, subject and message. The samples in tests/data/logs are checked through the command.
const FORMS: &[(&str, &str, &str)] = &[
    (
        "missing-library",
        "cublasLt64_12.dll",
        concat!(
            r#"FAIL : Error loading "C:\a b\onnxruntime_providers_cuda.dll" which depends on "#,
            r#""cublasLt64_12.dll" which is missing. (Error 126: "Das angegebene Modul wurde nicht gefunden.")"#
        ),
    ),
    (
        "missing-library",
        "onnxruntime_providers_cuda.dll",
        r#"LoadLibrary failed with error 126 "找不到指定的模块。" when trying to load "D:\x\onnxruntime_providers_cuda.dll""#,
    ),
    (
        "missing-library",
        "onnxruntime_providers_cuda.dll",
        concat!(
            r#"{"error": "LoadLibrary failed with error 126 \"\" when trying to load "#,
            r#"\"C:\\x\\onnxruntime_providers_cuda.dll\""}"#
        ),
    ),
    (
        "missing-symbol",
        "onnxruntime_providers_cuda.dll",
        r#"LoadLibrary failed with error 127 "" when trying to load "C:\x\onnxruntime_providers_cuda.dll""#,
    ),
    (
        "missing-symbol",
        "onnxruntime_providers_cuda.dll",
        concat!(
            r#"Error loading "C:\x\onnxruntime_providers_cuda.dll". (Error 127: "La procédure spécifiée est "#,
            r#"introuvable.")"#
        ),
    ),
    ("wrong-architecture", "cudnn_cnn_infer64_8.dll", "Could not load library cudnn_cnn_infer64_8.dll. Error code 193"),
    (
        "missing-symbol",
        "cudnn_cnn64_9.dll",
        concat!(
            r#"OSError: [WinError 127] The specified procedure could not be found. Error loading "#,
            r#""C:\v\torch\lib\cudnn_cnn64_9.dll" or one of its dependencies."#
        ),
    ),
    (
        "missing-library",
        "onnxruntime",
        "System.DllNotFoundException: Unable to load DLL 'onnxruntime' or one of its dependencies: The specified \
         module could not be found. (0x8007007E)",
    ),
    (
        "wrong-architecture",
        "",
        "System.BadImageFormatException: An attempt was made to load a program with an incorrect format. (0x8007000B)",
    ),
    (
        "provider-not-built",
        "",
        "System.EntryPointNotFoundException: Unable to find an entry point named \
         'OrtSessionOptionsAppendExecutionProvider_CUDA' in DLL 'onnxruntime'.",
    ),
    (
        "missing-library",
        "onnxruntime.dll",
        r"java.lang.UnsatisfiedLinkError: C:\Temp\onnxruntime-java1\onnxruntime.dll: Can't find dependent libraries",
    ),
    (
        "system-runtime",
        "onnxruntime_pybind11_state",
        "ImportError: DLL load failed while importing onnxruntime_pybind11_state: A dynamic link library (DLL) \
         initialization routine failed.",
    ),
    (
        "missing-library",
        "onnxruntime_pybind11_state",
        "ImportError: DLL load failed while importing onnxruntime_pybind11_state: Не найден указанный модуль.",
    ),
    (
        "missing-library",
        "onnxruntime_binding.node",
        "Error: The specified module could not be found.\r\n\\\\?\\C:\\app\\win32\\x64\\onnxruntime_binding.node",
    ),
    (
        "missing-library,cpu-fallback",
        "libcudnn.so.9",
        "Failed to load library libonnxruntime_providers_cuda.so with error: libcudnn.so.9: Kann die \
         Shared-Object-Datei nicht öffnen\nFailed to create CUDAExecutionProvider. Require cuDNN 9.*",
    ),
    (
        "missing-library",
        "libcudnn_graph.so.9.1.0",
        "Unable to load any of {libcudnn_graph.so.9.1.0, libcudnn_graph.so.9}\nInvalid handle. Cannot load symbol \
         cudnnCreate",
    ),
    ("driver", "libcuda.so.1", "with error: libcuda.so.1: cannot open shared object file: No such file or directory"),
    (
        "system-runtime",
        "libstdc++.so.6",
        "ImportError: /usr/lib/libstdc++.so.6: version `GLIBCXX_3.4.29' not found (required by x.so)",
    ),
    (
        "missing-symbol",
        "libcudnn_cnn_infer.so.8",
        "Could not load library libcudnn_cnn_infer.so.8. Error: /opt/libcudnn_cnn_infer.so.8: undefined symbol: \
         _ZN5cudnn3ops, version libcudnn_ops_infer.so.8",
    ),
    ("mixed-versions", "", "CUDNN failure 1002: CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH"),
    ("driver", "", "CUDA failure 100: no CUDA-capable device is detected ; GPU=-1"),
    (
        "shadowed-runtime",
        "",
        "The given version [17] is not supported, only version 1 to 10 is supported in this build.",
    ),
    (
        "shadowed-runtime",
        "",
        "ort 2.0.0-rc.9 is not compatible with the ONNX Runtime binary found at `onnxruntime.dll`",
    ),
    ("missing-library,cpu-fallback", "", "Failed to create CUDAExecutionProvider. Require cuDNN 9.* and CUDA 12.*"),
    ("missing-symbol", "", "DLL load failed while importing onnxruntime_pybind11_state: 找不到指定的程序。"),
    (
        "missing-symbol",
        "onnxruntime_binding.node",
        "Error: Die angegebene Prozedur wurde nicht gefunden.\r\n\\\\?\\C:\\app\\onnxruntime_binding.node",
    ),
    (
        "system-runtime",
        "onnxruntime_pybind11_state",
        "DLL load failed while importing onnxruntime_pybind11_state: 动态链接库(DLL)初始化例程失败。",
    ),
    (
        "out-of-memory",
        "",
        "Non-zero status code returned while running Conv node. Exception(3) tid(8) 8007000E 内存资源不足",
    ),
    (
        "gpu-failure,out-of-memory",
        "",
        "CUDA failure 700: an illegal memory access was encountered\nFailed to allocate memory for requested buffer",
    ),
    ("out-of-memory,engine-build", "", "Error Code 2: OutOfMemory\nTensorRT EP failed to create engine from network"),
    ("partial-placement", "", "Force fallback to CPU execution for node: Gather_1"),
    ("cpu-fallback", "", "Falling back to ['CPUExecutionProvider'] and retrying."),
    (
        "system-runtime",
        "onnxruntime_providers_cuda.dll",
        r#"LoadLibrary failed with error 5 "" when trying to load "C:\x\onnxruntime_providers_cuda.dll""#,
    ),
    ("unrecognised", "", "Loaded cudnn64_9.dll. Using CUDAExecutionProvider; 126 images, error 0.035"),
];

fn summary(bytes: &[u8]) -> (String, String) {
    let findings = explain(bytes);
    (findings.iter().map(|finding| json::name(finding.code)).collect::<Vec<_>>().join(","), findings[0].subject.clone())
}

#[test]
fn each_kind_is_known_in_its_other_forms() {
    for (codes, subject, text) in FORMS {
        assert_eq!(summary(text.as_bytes()), ((*codes).to_owned(), (*subject).to_owned()), "{text}");
    }
}

#[test]
fn a_folder_keeps_its_spaces_in_the_command() {
    let text = r#"LoadLibrary failed with error 126 "" when trying to load "C:\Program Files\My App\onnxruntime_providers_cuda.dll""#;
    let spaced: String = text.chars().flat_map(|c| [c, ' ']).collect();
    for form in [text, &spaced] {
        assert!(recognise(form, None)[0].fix.contains(r#""C:\Program Files\My App""#), "{form}");
    }
}

#[test]
fn every_rule_answers_its_own_example() {
    for (rule, _) in rules::RULES.iter() {
        let example = &numbers::spelt_out(&rule.example)[..];
        let (seen, source) = scan::messages(example);
        let own = seen.iter().find(|one| std::ptr::eq(one.rule, rule)).unwrap_or_else(|| panic!("unseen: {example}"));
        let expected = own.finding(&Setting { text: example, source, advice: advice(&seen, source.origin) });
        assert_eq!(diagnose(&rule.example, None).first(), expected.as_ref(), "{example}");
        assert_eq!(expected.is_none(), rule.loader == Some(Loader::Retried), "{example}");
        let is_filled = |text: &String| !text.is_empty() && !pattern!(r"\{\w+\}").is_match(text);
        assert!(expected.is_none_or(|one| is_filled(&one.message) && is_filled(&one.fix)), "{example}");
    }
}

const NOT_BUILT: &str =
    "x.py:1: UserWarning: Specified provider 'CUDAExecutionProvider' is not in available provider names.";
const NO_TENSORRT: &str = "with error: libnvinfer.so.10: cannot open shared object file";
const RETRY: &str = "Falling back to ['CUDAExecutionProvider', 'CPUExecutionProvider'] and retrying.";

fn all_of(lines: &[&str]) -> String {
    let show = |one: &Problem| format!("{:?} {}: {} {}\n", one.severity, json::name(one.code), one.message, one.fix);
    explain(lines.join("\n").as_bytes()).iter().map(show).collect()
}

#[test]
fn what_stopped_the_program_comes_before_what_it_survived() {
    let tensorflow = "W tensorflow/dso_loader.cc:64] dlerror: libnvinfer.so.7: cannot open shared object file";
    for earlier in [NOT_BUILT, tensorflow, &format!("{NO_TENSORRT}\n{RETRY}")] {
        let known = all_of(&[earlier, "Fail: [ONNXRuntimeError] : 1 : FAIL : bad allocation"]);
        assert!(known.starts_with("Error out-of-memory") && known.contains("\nWarning "), "{known}");
        let unknown = all_of(&[earlier, "Traceback (most recent call last):", "KeyError: 'boxes'"]);
        assert!(unknown.starts_with("Error unrecognised: This error is not ONNX Runtime's: KeyError: 'boxes'"));
    }
    assert!(all_of(&[NOT_BUILT, "RuntimeError: this program needs a GPU"]).starts_with("Error provider-not-built"));
}

#[test]
fn advice_is_only_for_the_language_that_the_log_shows() {
    let languages = [
        ("Python", "Traceback (most recent call last):", r"Python|pip |onnxruntime-gpu|get_providers"),
        (".NET", "Microsoft.ML.OnnxRuntime.OnnxRuntimeException", r"\.NET|AnyCPU|Microsoft\.ML"),
        ("Java", "at ai.onnxruntime.OrtSession.run", r"In Java|onnxruntime_gpu"),
        ("Node", r"at load (C:\app\node_modules\model\index.js:4:2)", r"Node|npm"),
        ("Rust", "note: run with `RUST_BACKTRACE=1`", r"Rust|ORT_DYLIB_PATH|`deps`"),
    ];
    let errors = [
        "CUDA execution provider is not enabled in this build.",
        "Falling back to ['CPUExecutionProvider'] and retrying.",
        "The given version [14] is not supported, only version 1 to 10 is supported in this build.",
        "Failed to initialize ONNX Runtime API",
        "Warning: CUDAExecutionProvider is not available",
        "The application was unable to start correctly (0xc000007b).",
        "Worker (pid:16) was sent code 132!",
        "Error loading onnxruntime.dll: LoadLibrary failed with error 1114",
    ];
    let fix = |log: &str| explain(log.as_bytes()).remove(0).fix;
    for (language, sign, own_words) in languages {
        let is_for = |fix: &str, words: &str| regex::Regex::new(words).unwrap().is_match(fix);
        assert!(is_for(&fix(errors[0]), &format!("In {language}")), "a log of no language gets each");
        assert!(is_for(&fix(&format!("{sign}\n{}", errors[0])), own_words), "{language}");
        for fix in errors.map(|error| fix(&format!("{sign}\n{error}"))) {
            assert!(languages.iter().all(|other| other.0 == language || !is_for(&fix, other.2)), "{language}: {fix}");
            assert!(language != "Node" || !fix.contains("System32"), "{fix}");
        }
    }
}

#[test]
fn a_retry_is_a_fallback_to_cuda_only_if_tensorrt_alone_failed() {
    let no_gpu = "CUDA failure 100: no CUDA-capable device is detected";
    assert!(all_of(&[NO_TENSORRT, RETRY]).contains("timings are CUDA's"));
    for lines in
        [&[no_gpu, RETRY][..], &[NO_TENSORRT, RETRY, no_gpu], &[NO_TENSORRT, no_gpu, RETRY], &["EP Error x", RETRY]]
    {
        assert!(!all_of(lines).contains("timings"), "{lines:?}");
    }
}

#[test]
fn each_driver_error_has_its_own_answer_and_names_no_version() {
    let answers =
        [3, 34, 35, 46, 100, 101, 221, 222, 802, 803, 804].map(|code| all_of(&[&format!("CUDA failure {code}: ?")]));
    assert_eq!(crate::text::distinct(&answers).len(), answers.len());
    assert!(answers.iter().all(|answer| answer.starts_with("Error driver") && !answer.contains("525")));
}

#[test]
fn advice_fits_the_system() {
    let old = "The requested API version [23] is not available";
    assert!(all_of(&[r"C:\app>x.exe", old]).contains("System32") && !all_of(&["/home/me/x", old]).contains("System32"));
    assert!(!all_of(&[r"D:\a\cuda_call.cc CUDA failure 35: x"]).contains("--gpus"));
    let on_linux = all_of(&["DllNotFoundException: Unable to load shared library 'onnxruntime' in /home/me/app"]);
    assert!(!on_linux.contains("126") && !on_linux.contains("Visual C++"), "{on_linux}");
    assert!(!all_of(&["/Users/me/app/x.py", NOT_BUILT]).contains("onnxruntime-gpu"));
}

#[test]
fn a_new_model_gets_the_first_runtime_that_reads_it() {
    let opset = "Opset 22 is under development. Current official support for domain ai.onnx is till opset 21.";
    assert!(all_of(&["Unsupported model IR version: 10, max"]).contains("needs ONNX Runtime 1.18 or later"));
    assert!(all_of(&[opset]).contains("needs ONNX Runtime 1.21 or later"));
    assert!(all_of(&["Unsupported model IR version: 99, max"]).contains("no release up to"));
}

#[test]
fn an_unknown_error_is_quoted() {
    for (lines, quoted) in [
        (
            &["loading", "thread 'main' panicked at src/main.rs:4:5:", "no such flavour", "note: run with"][..],
            "no such flavour",
        ),
        (
            &["Traceback:", "  File x", "cv2.error: OpenCV(4.9) !empty()", "Press any key"],
            "cv2.error: OpenCV(4.9) !empty()",
        ),
        (
            &["Error: no session", "", "Caused by:", "    0: while reading", "    1: no flavour", "", "Stack"],
            "1: no flavour",
        ),
        (
            &["java.lang.RuntimeException: outer", "Caused by: a.BException: inner", "\tat a.Error.fail(E.java)"],
            ": inner",
        ),
        (&["Unhandled exception. System.NullReferenceException: not set", "   at App.Main()"], "Exception: not set"),
    ] {
        let answer = all_of(lines);
        assert!(answer.contains(quoted) && !answer.contains("folder"), "{answer}");
    }
}

#[test]
fn what_a_line_holds_is_decoded() {
    const BROADCAST: &str = "Attempting to broadcast an axis by a dimension other than 1.";
    for (log, answer) in [
        ("Process finished with exit code -1073741795\n2026-01-01 next", "illegal instruction"),
        ("exit code: 3221225781", "Error missing-library"),
        ("Command failed, returncode=-11", "crashed in native code"),
        ("./run.sh: line 3:  41 Killed                  python app.py", "killed from outside"),
        (
            "#  SIGSEGV (0xb)\n# Problematic frame:\n# C  [libonnxruntime.so+0x1]\nSIGILL: crash_handler",
            "in libonnxruntime.so,",
        ),
        ("Faulting module name: DirectML.dll, version\nException code: 0xc0000005", "in DirectML.dll,"),
        ("terminate called after throwing an instance of 'X'\n  what():  no cake\nAborted", "what(): no cake"),
        ("Load model from C:/m failed:system error number 13\n2026", "is a folder"),
        (
            "NO_SUCHFILE : Load model from C:\\a\x08est.onnx failed:Load model C:\\a\x08est.onnx failed.",
            "control character",
        ),
        ("Load model from /C:/a/m.onnx failed:system error number 123", "before its drive letter"),
        ("Load model from /a/app.asar/m.onnx failed:system error number 20", "inside an archive"),
        ("Load model from 㩃浜摯汥漮湮x failed:Load model", "wchar_t"),
        ("Unable to load DLL 'onnxruntime': Zugriff verweigert (0x80070005)", "refused to load"),
        ("Die DLL \"onnxruntime\": Das Modul fehlt (Ausnahme von HRESULT: 0x8007007E)", "(error 126)"),
        ("Der Typeninitialisierer für \"Microsoft.ML.OnnxRuntime.NativeMethods\" hat eine Ausnahme", "inner exception"),
        ("Error loading ONNX shared library \"onnxruntime.so\": onnxruntime.so: cannot open", "SetSharedLibraryPath"),
        (
            "Failed to load ONNX Runtime dylib: failed to load from `onnxruntime.dll`: LoadLibraryExW failed",
            "ORT_DYLIB_PATH",
        ),
        (&format!("Name:'/embeddings/Add' {BROADCAST} 512\u{a0}by 1024"), "1024 positions went into a model of 512"),
        (&format!("Name:'/up/Add' {BROADCAST} 512 by 1024"), "Error node-failed"),
        ("indices element out of data bounds, idx=514 must be within the inclusive range [-514,513]", "Truncate"),
        (
            "Got invalid dimensions for input: x\n index: 1 Got: 9 Expected: 3\n index: 3 Got: 3 Expected: 9",
            "channels last,",
        ),
        ("Invalid rank for input: x Got: 3 Expected: 4", "often the batch's"),
        (
            "  File \"/v/site-packages/torch/nn.py\", line 1\n    f()\nRuntimeError: CUDA error: out of memory",
            "raised in torch",
        ),
    ] {
        let said = all_of(&[log]);
        assert!(said.lines().take(4).collect::<String>().contains(answer), "{log}\n{said}");
    }
    for harmless in
        ["exit code 1\n39 items", "signal 15", "took 1073741819 ns", "INFO  optional: libmali.so: No such file"]
    {
        assert_eq!(summary(harmless.as_bytes()).0, "unrecognised", "{harmless}");
    }
}

#[test]
fn an_error_is_called_anothers_only_with_evidence() {
    for (log, is_anothers) in [
        ("System.IO.FileNotFoundException: no photo\n   at App.Main()", true),
        ("  File \"app.py\", line 1\n    int(x)\nValueError: no number", true),
        ("System.NullReferenceException: none\n   at Microsoft.ML.OnnxRuntime.InferenceSession.Run()", false),
        ("  File \"app.py\", line 1\n    session.run(x)\nTypeError: what", false),
        ("RuntimeError: what", false),
    ] {
        let said = all_of(&[log]);
        assert_eq!([said.contains("is not ONNX Runtime's"), !said.contains("doctor -- ")], [is_anothers; 2], "{said}");
        assert!(!is_anothers || !said.contains("github"), "{said}");
    }
}

#[test]
fn a_crash_comes_after_its_cause_and_before_what_was_survived() {
    let attempt = format!("[E:onnxruntime:Default, x.cc:1 TryGetProviderInfo_TensorRT] {NO_TENSORRT}");
    assert_eq!(summary(format!("{attempt}\nSegmentation fault").as_bytes()).0, "crash,missing-library");
    assert_eq!(summary(format!("{NO_TENSORRT}\nAborted (core dumped)").as_bytes()).0, "missing-library");
}

#[test]
fn a_loggers_margins_change_nothing() {
    let margins: [fn(usize, &str) -> String; 6] = [
        |_, line| format!("worker-1  |    {line}"),
        |at, line| format!("2026-01-01T00:00:{at:02}.{}Z {line}", 9 + at),
        |at, line| format!("Jan 01 00:00:{at:02} box app[{}]: {line}", 98 + at),
        |_, line| format!("> {line}"),
        |_, line| format!("E   {line}"),
        |at, line| format!("│ {line} │{}", if at == 0 { "  main.py:12" } else { "" }),
    ];
    for ((codes, subject, text), margin) in FORMS.iter().flat_map(|form| margins.map(|margin| (form, margin))) {
        let chars: Vec<char> = text.chars().collect();
        let lines =
            chars.chunks(37).flat_map(|line| String::from_iter(line).lines().map(str::to_owned).collect::<Vec<_>>());
        let log: String = lines.enumerate().map(|(at, line)| margin(at, &line) + "\n").collect();
        assert_eq!(summary(log.as_bytes()), ((*codes).to_owned(), (*subject).to_owned()), "{log}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(126), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_bytes_get_an_answer(bytes in prop::collection::vec(any::<u8>(), 0..2000)) {
        prop_assert_eq!(summary(&bytes).0, "unrecognised");
    }

    #[test]
    fn the_way_it_was_pasted_changes_nothing(
        (codes, subject, text) in prop::sample::select(FORMS),
        noise in "([0-9 :.]{0,60} INFO frame done\n){0,80}",
        (spaced, coloured, utf16, width) in (any::<bool>(), any::<bool>(), any::<bool>(), 20..400usize),
    ) {
        let chars: Vec<char> = text.chars().collect();
        let mut text = chars.chunks(width).map(|line| line.iter().collect::<String>()).collect::<Vec<_>>().join("\r\n");
        if coloured {
            text = format!("\x1b[1;31m{text}\x1b[m");
        }
        if spaced {
            text = text.chars().flat_map(|c| [c, ' ']).collect();
        }
        let log = format!("{noise}{text}\n[{noise}");
        let bytes = if utf16 { "\u{feff}".encode_utf16().chain(log.encode_utf16()).flat_map(u16::to_le_bytes).collect() } else { log.into_bytes() };
        prop_assert_eq!(summary(&bytes), (codes.to_owned(), subject.to_owned()));
    }
}

/// Lines of an ordinary day, which make so many megabytes.
fn chatter(megabytes: usize) -> String {
    let line = |number| format!("12:00:01 INFO frame {number:07} has 3 boxes, and took its usual time to be drawn\n");
    (0..megabytes * 1_000_000 / line(0).len()).map(line).collect()
}

#[test]
fn a_long_log_gets_the_answer_of_its_messages_from_a_short_excerpt() {
    let folded = "app | libcudnn.so.9: cannot open sha\napp | red object file\n";
    let in_a_traceback = "Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'boxes'\n";
    let (before, after) = (chatter(1), chatter(1));
    for message in [folded, in_a_traceback, "worker exited with code 139\n", "could not reach the camera\n"] {
        let log = [&before, message, &after].concat();
        let kept = excerpt::of(log.as_bytes()).unwrap();
        assert!(kept.len() < 400_000, "{}", kept.len());
        assert_eq!(explain(&kept), explain(message.as_bytes()), "{message}");
    }
}

#[test]
fn a_message_is_found_across_the_cut_between_two_pieces_and_in_utf16() {
    let message = "libcudnn.so.9: cannot\nopen shared\nobject file\n";
    let log = ["\n".repeat((64 << 10) - 10), message.to_owned(), chatter(1)].concat();
    let utf16: Vec<_> = log.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [log.as_bytes(), &utf16] {
        assert_eq!(explain(&excerpt::of(bytes).unwrap())[0].subject, "libcudnn.so.9");
    }
}
