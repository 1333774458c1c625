//! For the tests that keep a file of the repository in step with the code that it is made from.

#[track_caller]
pub fn assert_is_current(file: &str, generated: &str) {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if std::env::var("INSTA_UPDATE").is_ok_and(|value| value == "always") {
        std::fs::write(&path, generated).unwrap();
    }
    let stored = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(stored == generated, "{file} is out of date; run `INSTA_UPDATE=always cargo test snapshot`");
}
