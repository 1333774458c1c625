use crate::model::Precision;
use crate::record::made_up::{candidate, record};
use crate::record::quality::LabelChanges;
use crate::record::{Agreement, Candidate, Conversion, Kind, Obstacle, OutputFacts, Quality};

/// Its outputs are beyond the tolerance, and it changes that many labels of so many images.
fn int8(name: &str, steady: f64, (changed, images): (usize, usize)) -> Candidate {
    let baseline = "cpu".to_owned();
    let mut int8 = candidate(name, 100.0, steady);
    int8.setup.precision = Precision::Int8;
    int8.agreement = Some(Agreement { baseline: baseline.clone(), ..Agreement::default() });
    let bare =
        Quality { kind: Kind::Classification, baseline, of_images: true, max_drop: Some(0.01), ..Quality::default() };
    int8.quality = Some(bare.with_labels(LabelChanges { lost: changed, gained: 0 }, images, false));
    int8
}

fn opening(others: &[Candidate]) -> Vec<String> {
    let mut record = record([&[candidate("cpu", 100.0, 6.0)], others].concat());
    record.settings.max_drop = Some(0.01);
    record.settle_job();
    super::opening(record)
}

#[test]
fn the_good_int8_is_shipped_and_the_faster_broken_one_is_not() {
    let said =
        |images| opening(&[int8("cpu:label=good", 3.0, (0, images)), int8("cpu:label=broken", 1.0, (20, images))]);
    let unproved = [
        "Try cpu:label=good: it is 2.00x as fast as cpu once warm. It keeps the top label on all 34 images.",
        "34 images cannot prove that cpu:label=good loses at most 1%. About 276 would be enough.",
    ];
    assert_eq!(said(34)[..2], unproved);
    assert!(said(275)[0].starts_with("Try cpu:label=good") && said(276)[0].starts_with("Ship cpu:label=good"));
}

#[test]
fn precision_is_not_given_up_for_nothing_and_no_limit_covers_a_malformed_output() {
    let level = "Ship cpu: no other that keeps the outputs is clearly faster once warm.";
    assert_eq!(opening(&[int8("cpu:label=level", 5.99, (0, 34))]), [level]);
    let mut malformed = int8("cpu:label=nan", 1.0, (0, 34));
    malformed.agreement.as_mut().unwrap().mismatch = Some("NaN".to_owned());
    assert_eq!(opening(&[malformed])[0], "Ship cpu, the only candidate that is known to give the right outputs.");
}

#[test]
fn a_variant_that_was_not_compared_with_its_original_is_not_shipped() {
    let mut variant = candidate("cpu:convert=int8", 100.0, 3.0);
    variant.setup.precision = Precision::Int8;
    variant.model.conversion = Some(Conversion { from: "best.onnx".to_owned(), ..Conversion::default() });
    let said = opening(std::slice::from_ref(&variant));
    assert!(said[0].starts_with("Ship cpu,") && said[1].starts_with("cpu:convert=int8 is not recommended"), "{said:?}");

    // Two variants that agree with each other prove nothing.
    let agreement = Some(Agreement { baseline: variant.name.clone(), agrees: true, ..Agreement::default() });
    let other = Candidate { name: "other".to_owned(), agreement, ..variant.clone() };
    assert!(super::opening(record([variant, other]))[0].contains("without the original"));
}

#[test]
fn another_provider_is_not_recommended_if_an_output_was_not_compared() {
    let not_compared = [("noise".to_owned(), Obstacle::Random)].into();
    let outputs = Some(OutputFacts { not_compared, ..OutputFacts::default() });
    let said = |name: &str| {
        let agreement = Some(Agreement { baseline: "cpu".to_owned(), agrees: true, ..Agreement::default() });
        let faster = Candidate { outputs: outputs.clone(), agreement, ..candidate(name, 50.0, 1.0) };
        super::opening(record([candidate("cpu", 100.0, 6.0), faster]))
    };
    assert!(said("cpu:threads=1")[0].starts_with("Use cpu:threads=1"));
    let other = said("cuda");
    assert!(other[0].starts_with("Use cpu") && other[1].starts_with("cuda is not recommended"), "{other:?}");
}
