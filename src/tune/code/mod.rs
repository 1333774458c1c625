//! Settings as code to paste, a file per language.

mod csharp;
mod python;
mod rust;
mod script;
mod warm_up;

pub use self::python::{STOPS_PYTHON, stops_python};
pub use self::script::Script;
pub use self::warm_up::WarmUp;
use crate::record::Listings;

pub fn listings(script: &Script) -> Listings {
    Listings { rust: rust::listing(script), python: python::listing(script), csharp: csharp::listing(script) }
}

// One remark is only for Linux.
#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::model::Element;
    use crate::model::feed::{Feed, Source};
    use crate::plan::Load;
    use crate::provider::{Spec, resolve};

    fn listing(spec: &str, script: &Script) -> String {
        let Listings { rust, python, csharp } = listings(script);
        format!("== {spec}\n-- rust\n{rust}-- python\n{python}-- csharp\n{csharp}")
    }

    fn script(spec: &str) -> Script {
        let spec = Spec::parse_list(spec).unwrap().remove(0);
        let mut setup = resolve(&spec, Default::default(), &Default::default()).unwrap();
        if spec.provider.is_plugin() {
            setup.load_from("folder/plugin.so".into());
        }
        Script::new(setup, Load { batch: Some(8), callers: 1 }, r#"C:\a "b".onnx"#, false)
    }

    #[test]
    fn snapshot_of_a_warm_up_with_every_type_and_of_a_hand_over() {
        use crate::model::Element::*;
        let feed = |(element, values): (Element, &[&str])| Feed {
            element,
            source: Source::Repeated(values.iter().map(|&value| value.to_owned()).collect()),
            ..Feed::noise(&element.name(), if element == Int32 { &[] } else { &[2, 2] })
        };
        let kinds: [(Element, &[&str]); 8] = [
            (Float32, &["0.5", "-1e-7"]),
            (Float16, &["1"]),
            (Float64, &["2"]),
            (Int64, &["-3"]),
            (Int32, &["7"]),
            (Uint8, &["255"]),
            (Bool, &["true", "0"]),
            (Text, &["say \"é\""]),
        ];
        let listings =
            [("cpu:saved=1", false), ("cuda:module_loading=lazy", true), ("webgpu", true), ("trt:saved=1", true)].map(
                |(spec, hands_over)| {
                    let mut script = script(spec);
                    script.warm_up(WarmUp::from_sets(&[kinds.map(feed)[..if hands_over { 1 } else { 8 }].to_vec()], 2));
                    script.hands_over = hands_over;
                    listing(spec, &script)
                },
            );
        insta::assert_snapshot!("cures", listings.concat());
    }

    #[test]
    fn snapshot_of_every_route_and_setting() {
        let specs = [
            "cpu",
            "cpu:threads=3,spin=0,opt=basic,saved=1",
            "cuda:graph=1,cudnn_conv_algo_search=HEURISTIC",
            "trt:fp16=1,trt_builder_optimization_level=1,device_id=1",
            "openvino:threads=2",
            "webgpu:preferredLayout=NCHW,device_id=1",
            "directml",
            "directml:device_id=1",
            "coreml:ModelFormat=MLProgram",
            "cpu:inter_threads=2,parallel=1,arena=0,mem_pattern=0,flush_denormals=1",
            "openvino:saved=1",
            "trt:saved=1",
            "tensorrt-rtx:saved=1",
            "migraphx:fp16=1",
            "NewExecutionProvider",
            "rocm:device_id=1",
        ];
        let listings = specs.map(|spec| listing(spec, &script(spec)));
        insta::assert_snapshot!("code", listings.concat());
    }
}
