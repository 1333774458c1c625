//! Models from Hugging Face, here from a stand-in for it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use sha2::{Digest, Sha256};

use crate::support::{Desk, Done, in_repository};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
/// It has other weights in `conv.onnx`.
const LATER_COMMIT: &str = "89abcdef0123456789abcdef0123456789abcdef";
static HAS_MOVED_ON: AtomicBool = AtomicBool::new(false);

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Serves the test models as the folder `onnx` of `jo/net`. As on the hub, their bytes lie behind a redirect.
fn hub() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let path = lines[0].split(' ').nth(1).unwrap();
            let name = path.rsplit('/').next().unwrap();
            let (commit, name) = if HAS_MOVED_ON.load(SeqCst) {
                (LATER_COMMIT, name.replace("conv.onnx", "conv-other-weights.onnx"))
            } else {
                (COMMIT, name.to_owned())
            };
            let (head, body) = match std::fs::read(in_repository("tests/data/models").join(&name)) {
                Ok(bytes) if path.starts_with("/storage/") => ("200 OK".to_owned(), bytes),
                Ok(bytes) if path.starts_with("/jo/net/resolve/") && path.contains("/onnx/") => {
                    let listing = format!("X-Repo-Commit: {commit}\r\nX-Linked-Etag: \"{}\"", sha256(&bytes));
                    (format!("302 Found\r\nLocation: /storage/{name}\r\n{listing}"), Vec::new())
                }
                _ => ("404 Not Found".to_owned(), Vec::new()),
            };
            let head = format!("HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
            stream.write_all(&[head.as_bytes(), &body].concat()).unwrap();
        }
    });
    endpoint
}

#[test]
fn a_model_and_its_weights_land_in_the_hubs_own_layout_and_follow_their_branch() {
    let (desk, endpoint) = (Desk::new(), hub());
    let run = |arguments: &str| {
        let mut command = desk.command(&format!("{arguments} --ep cpu --rounds 1"));
        command.env("HF_HOME", desk.path("home")).env("HF_ENDPOINT", &endpoint).env("NO_PROXY", "127.0.0.1");
        command.env_remove("HF_HUB_OFFLINE").env_remove("HF_TOKEN").done()
    };
    run("hf:jo/net/onnx/external.onnx --offline").exits(3).says("not in the cache");
    run("hf:jo/net/onnx/absent.onnx").exits(2).says("HTTP 404");
    run("hf:jo/net/../../escape.onnx").exits(2).says("no file of jo/net");
    let repository = "home/hub/models--jo--net";
    assert!(!desk.path(repository).exists());
    run("hf:jo/net/onnx/external.onnx").exits(0).says("jo/net/onnx/external.onnx 1x3x224x224");
    assert_eq!(desk.read(&format!("{repository}/refs/main")), COMMIT);
    let weights = desk.path(format!("{repository}/snapshots/{COMMIT}/onnx/external.bin"));
    let hash = sha256(&std::fs::read(&weights).unwrap());
    assert!(cfg!(windows) || weights.canonicalize().unwrap().ends_with(format!("blobs/{hash}")));
    run("hf:jo/net/onnx/external.onnx --offline").exits(0);

    let measured = |flags: &str| {
        let record = run(&format!("hf:jo/net/onnx/conv.onnx --json {flags}")).exits(0).json();
        record["candidates"][0]["model"]["sha256"].clone()
    };
    let [old, new] =
        ["conv.onnx", "conv-other-weights.onnx"].map(|name| sha256(&std::fs::read(desk.path(name)).unwrap()));
    assert_eq!(measured(""), old);
    HAS_MOVED_ON.store(true, SeqCst);
    assert_eq!([measured("--offline"), measured("")], [old, new]);
}
