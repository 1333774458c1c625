//! Sizes and values for kinds of model that need no file.

use std::sync::Arc;

use super::{InputOverrides, Recipe, SizeRange};
use crate::model::{Dim, Element, Feed, Input, Model, Origin};
use crate::progress::Warnings;

/// Each input is `NAME;DIM;DIM...`, of whole numbers if its name starts with `#`. All of them steer.
fn feeds(inputs: &[&str], dims: &str, values: &[&str]) -> Vec<Feed> {
    let input = |text: &&str| {
        let mut parts = text.trim_start_matches('#').split(';');
        let dim = |dim: &str| dim.parse().map_or(Dim::Free(dim.to_owned()), Dim::Fixed);
        Input {
            name: parts.next().unwrap().to_owned(),
            element: if text.starts_with('#') { Element::Int64 } else { Element::Float32 },
            dims: Some(parts.map(dim).collect()),
            steers: true,
            readers: Vec::new(),
        }
    };
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/models/conv.onnx");
    let model = Model { inputs: inputs.iter().map(input).collect(), ..Model::read(file.as_ref()).unwrap() };
    let dims: Vec<_> = dims.split_whitespace().map(str::to_owned).collect();
    let overrides = InputOverrides::parse(&[], &dims, values.iter().map(|&value| value.to_owned()).collect()).unwrap();
    let mut warnings = Warnings { progress: Default::default(), said: Vec::new() };
    Recipe::new(Arc::new(model), &overrides, &mut warnings).unwrap().sets().unwrap().remove(0).feeds
}

fn shapes(inputs: &[&str], dims: &str) -> Vec<Vec<usize>> {
    feeds(inputs, dims, &[]).into_iter().map(|feed| feed.dims).collect()
}

fn values(feed: &Feed) -> Vec<f64> {
    let mut bytes = vec![0; feed.element.bytes(feed.count())];
    feed.fill(&mut bytes).unwrap();
    feed.element.read(&bytes)
}

#[test]
fn an_expression_gives_its_size_and_is_solved_for_its_term() {
    for (expression, size) in
        [("2*n", 20), ("n + 1", 11), ("(n//4)*4 - 1", 7), ("floor(n/3) + n", 13), ("Max(1, n - 4)", 6)]
    {
        assert_eq!(shapes(&[&format!("a;1;{expression}"), "b;1;n"], "n=10"), [[1, size], [1, 10]], "{expression}");
    }
    assert_eq!(shapes(&["a;1;3*n", "b;1;n"], "a[1]=21"), [[1, 21], [1, 7]]);
    assert_eq!(shapes(&["a;1;2*n", "b;1;3*n"], ""), [[1, 256], [1, 384]]);
    assert_eq!(shapes(&["a;batch-size;seq-len"], "seq-len=5"), [[1, 5]]);
}

#[test]
fn decoders_of_other_exporters_get_a_mask_that_covers_their_cache() {
    let optimum =
        ["#input_ids;b;seq", "past.0;b;2;past_seq;8", "#attention_mask;b;past_seq + 1", "#position_ids;b;seq"];
    let fed = feeds(&optimum, "past_seq=9", &[]);
    assert_eq!((&fed[0].dims, &fed[2].dims, values(&fed[3])), (&vec![1, 1], &vec![1, 10], vec![9.0]));
    let unnamed = shapes(&["#input_ids;;", "#attention_mask;;", "past.0;;2;;8", "past.1;;2;;8"], "past.0[2]=4");
    assert_eq!(unnamed, [vec![1, 1], vec![1, 5], vec![1, 2, 4, 8], vec![1, 2, 4, 8]]);
    let shared = shapes(&["#input_ids;b;seq", "#attention_mask;b;seq", "past.0;b;2;past_seq;8"], "");
    assert_eq!(shared, [vec![1, 128], vec![1, 128], vec![1, 2, 0, 8]]);
}

#[test]
fn a_length_is_that_of_its_own_axis() {
    let speech = ["#text;b;letters", "#text_lengths;b", "mel;b;80;frames", "#mel_len;b", "#max_length"];
    let fed = feeds(&speech, "frames=50", &[]);
    let lengths = [1, 3, 4].map(|index| (values(&fed[index])[0], fed[index].origin));
    assert_eq!(lengths, [(128.0, Origin::Steering), (50.0, Origin::Invented), (1.0, Origin::Steering)]);
}

#[test]
fn text_inputs_are_valid_and_ordinary() {
    let fed =
        feeds(&["#input_ids;2;50", "#attention_mask;2;50", "#token_type_ids;2;50", "#position_ids;2;50"], "", &[]);
    let ids = values(&fed[0]);
    assert!(ids.iter().all(|id| (1.0..26.0).contains(id)) && ids.iter().any(|&id| id != ids[0]));
    assert_eq!([values(&fed[1]), values(&fed[2])], [[1.0; 100], [0.0; 100]]);
    assert_eq!(values(&fed[3])[48..52], [48.0, 49.0, 0.0, 1.0]);
    assert!(fed.iter().all(|feed| feed.origin == Origin::Invented));
}

#[test]
fn a_voice_detector_gets_sound_a_state_and_a_rate() {
    let fed = feeds(&["input;;", "state;2;;128", "#sr"], "", &[]);
    assert_eq!((&fed[0].dims, &fed[1].dims, values(&fed[2])), (&vec![1, 512], &vec![2, 1, 128], vec![16_000.0]));
}

#[test]
fn inline_values_find_their_shape() {
    let fed = feeds(
        &["scales;3", "#size;b;2", "points;b;n;2", "#grid;b;m"],
        "b=2",
        &["scales=0.5, 1 -2", "size=[4,5]", "points=1,2,3,4", "grid=[[1],[2]]"],
    );
    assert_eq!(fed.iter().map(|feed| &feed.dims[..]).collect::<Vec<_>>(), [&[3][..], &[2, 2], &[2, 2, 2], &[2, 1]]);
    assert_eq!([values(&fed[0]), values(&fed[1])], [vec![0.5, 1.0, -2.0], vec![4.0, 5.0, 4.0, 5.0]]);
}

#[test]
fn the_mean_of_any_eight_draws_is_within_a_tenth_of_the_range_from_its_middle() {
    let range = [SizeRange { name: "w".into(), low: 320, high: 1280, step: 1 }];
    let sizes: Vec<_> = (0..500).map(|call| SizeRange::draw(&range, call)[0]).collect();
    assert!(
        sizes[0] == 800
            && sizes.windows(8).all(|eight| (800 - 96..=800 + 96).contains(&(eight.iter().sum::<usize>() / 8)))
    );
    assert_eq!(crate::text::distinct(&sizes).len(), 500);
}
