//! What a session is planned to get, by the orders and by what the program has set.

use super::{Plan, Rebinding};
use crate::format::orders::{self, Change, Orders, Provider, Route, Settings};
use crate::format::{Options, Requested, RuntimeSeen, SessionSetup};
use crate::recording::kept::Model;

const CUDA: &str = "CUDAExecutionProvider";

fn options(pairs: &[(&str, &str)]) -> Options {
    pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn onto(name: &str, pairs: &[(&str, &str)]) -> Change {
    let provider = Provider { name: name.to_owned(), options: options(pairs), route: Route::Named(String::new()) };
    Change { settings: Settings { providers: Some(vec![provider]), ..Settings::default() }, ..Change::default() }
}

fn asking_for(name: &str, pairs: &[(&str, &str)]) -> SessionSetup {
    let requested = vec![Requested { name: name.to_owned(), options: options(pairs) }];
    SessionSetup { requested, ..SessionSetup::default() }
}

fn plan(orders: &Orders, model: &Model, setup: &SessionSetup) -> Option<Plan> {
    Plan::new(orders, &RuntimeSeen { available: vec![CUDA.to_owned()], ..RuntimeSeen::default() }, model, setup)
}

fn only(change: Change) -> Orders {
    Orders { changes: vec![change], ..Orders::default() }
}

#[test]
fn a_change_for_one_model_leaves_the_others_as_they_are() {
    let orders = only(Change { model: Some("Large".to_owned()), ..onto(CUDA, &[]) });
    let is_changed = |model| plan(&orders, &model, &SessionSetup::default()).is_some();
    assert!(is_changed(Model::File("models/large.onnx".into())));
    assert!(!is_changed(Model::File("models/x-large.onnx".into())) && !is_changed(Model::Bytes(b"large")));
}

#[test]
fn the_programs_options_for_a_provider_lie_under_the_ordered_ones() {
    let setup = asking_for(CUDA, &[("device_id", "1"), ("use_tf32", "1")]);
    let plan = plan(&only(onto(CUDA, &[("use_tf32", "0")])), &Model::Bytes(b""), &setup).unwrap();
    assert_eq!(plan.settings.providers.unwrap()[0].options, options(&[("device_id", "1"), ("use_tf32", "0")]));
}

#[test]
fn inputs_are_bound_again_only_where_the_new_provider_would_read_them_earlier() {
    let rebinding = |ordered, setup| plan(&only(onto(ordered, &[])), &Model::Bytes(b""), &setup).unwrap().rebinding;
    assert!(rebinding(CUDA, SessionSetup::default()) == Some(Rebinding::Always));
    assert!(rebinding(CUDA, asking_for(CUDA, &[])).is_none());
    assert!(rebinding("TensorrtExecutionProvider", asking_for(CUDA, &[])) == Some(Rebinding::IfChanged));
}

#[test]
fn a_saved_model_is_loaded_only_once_it_is_whole_and_only_for_the_same_content() {
    let cache = tempfile::tempdir().unwrap();
    let key = "optimized_model_filepath";
    let saving = Settings { options: options(&[(key, orders::SAVED)]), providers: None };
    let change = Change { saving: Some(saving), ..Change::default() };
    let orders = Orders { kept: cache.path().join("kept"), hashes: cache.path().join("hashes"), ..only(change) };
    let start = |bytes| plan(&orders, &Model::Bytes(bytes), &SessionSetup::default()).unwrap();

    let first = start(b"one");
    std::fs::write(&first.settings.options[key], "saved").unwrap();
    assert_eq!(start(b"one").file, None);
    first.succeeded();
    assert_eq!(std::fs::read(start(b"one").file.unwrap()).unwrap(), b"saved");
    assert_eq!(start(b"two").file, None);

    start(b"one").failed(None);
    assert_eq!(start(b"one").file, None, "one that did not load is saved again");
    let with_weights = SessionSetup { not_replayed: vec!["AddInitializer".to_owned()], ..SessionSetup::default() };
    assert!(plan(&orders, &Model::Bytes(b"one"), &with_weights).is_none());
}
