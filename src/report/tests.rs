//! The reports on a stored capture, word for word. Those on stored records are in `tests/cli/snapshots.rs`.

use super::WatchReport;

#[test]
fn snapshot_of_a_watched_program() {
    let watched = serde_json::from_str(include_str!("../../tests/data/records/watch.json")).unwrap();
    let (report, folder) = (WatchReport::new(watched, "seen".as_ref()), tempfile::tempdir().unwrap());
    report.save(folder.path()).unwrap();
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let charts = regex::Regex::new("(?s)<svg.*?</svg>\n?").unwrap();
    insta::assert_snapshot!("watch.terminal", report.to_text());
    insta::assert_snapshot!("watch.markdown", read("summary.md"));
    insta::assert_snapshot!("watch.json", read("result.json"));
    insta::assert_snapshot!("watch.html", charts.replace_all(&read("report.html"), "[chart]"));
}
