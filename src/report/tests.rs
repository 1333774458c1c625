//! The reports on a stored capture, word for word. Those on stored records are in `tests/cli/snapshots.rs`.

use super::WatchReport;
use crate::record::Watched;
use crate::record::load::{CardUsage, ProgramUsage};

#[test]
fn snapshot_of_a_watched_program() {
    let watched = serde_json::from_str(include_str!("../../tests/data/records/watch.json")).unwrap();
    let report = WatchReport::new(watched, "seen".as_ref());
    let folder = tempfile::tempdir().unwrap();
    report.save(folder.path()).unwrap();
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let charts = regex::Regex::new("(?s)<svg.*?</svg>\n?").unwrap();
    insta::assert_snapshot!("watch.terminal", report.to_text());
    insta::assert_snapshot!("watch.markdown", read("summary.md"));
    insta::assert_snapshot!("watch.json", read("result.json"));
    insta::assert_snapshot!("watch.html", charts.replace_all(&read("report.html"), "[chart]"));
}

#[test]
fn the_memory_of_nvidias_card_is_a_programs_only_if_it_uses_nvidias_provider() {
    let mut watched: Watched = serde_json::from_str(include_str!("../../tests/data/records/watch.json")).unwrap();
    let card = CardUsage { total_bytes: 8, before_bytes: 1, peak_bytes: 7, memory: Default::default() };
    watched.process = Some(ProgramUsage { card: Some(card), ..ProgramUsage::default() });
    let has_it = ["CUDA", "Tensorrt", "Dml", "OpenVINO", "Azure", "CPU"].map(|provider| {
        watched.sessions[0].setup.providers = vec![format!("{provider}ExecutionProvider")];
        watched.card().is_some()
    });
    assert_eq!(has_it, [true, true, false, false, false, false]);
}
