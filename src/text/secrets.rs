//! An option's value may be a key or a password, so only values that are known to be harmless are shared.

use super::pattern;

pub const HIDDEN: &str = "HIDDEN";
pub const FOLDER: &str = "FOLDER";
/// These words follow a typed text that has a stand-in in it.
pub const IS_FROM_A_REPORT: &str = "is from a shared report, which hides the real value; put that in its place";

/// What the values of epbench's keys and of the providers' usual options are made of.
const WORDS: &str = "true false on off yes no none default auto all basic extended layout disable disabled enable \
    sequential parallel ort executionmode graphoptimizationlevel host device lazy eager static dynamic \
    cpu gpu npu cuda tensorrt openvino hetero multi fp16 fp32 f16 f32 bf16 int8 accuracy nchw nhwc \
    exhaustive heuristic ksameasrequested knextpoweroftwo weightbiasquantization \
    htp saver burst balanced sustained high low extreme minimum normal medium performance power detailed any \
    mlprogram neuralnetwork cpuonly cpuandgpu cpuandneuralengine fastprediction \
    simple bucket lazyrelease full wgpuonly d3d12 vulkan";

/// Whether it is a number, a switch, shapes, or made of the usual words.
pub fn is_harmless(key: &str, value: &str) -> bool {
    let is_a_number = pattern!(r"^(|-?\d{1,20}(\.\d+)?)$").is_match(value);
    let is_usual = |part: &str| WORDS.split_whitespace().any(|word| word.eq_ignore_ascii_case(part));
    let parts = || value.split(['.', ',', ':', ';', '_', '-', '+']);
    let is_in_words = parts().any(is_usual) && parts().all(|part| is_usual(part) || part.parse::<u8>().is_ok());
    let are_shapes = key.ends_with("_shapes") && pattern!(r":\d+(x\d+)*$").is_match(value);
    let are_cores = key.ends_with("_affinities") && pattern!(r"^[\d,;-]+$").is_match(value);
    let is_private = pattern!(r"(?i)key|token|secret|pass|auth|cred|(^|[._])pin$").is_match(key);
    !is_private && (is_a_number || is_in_words || are_shapes || are_cores)
}

pub fn names_a_file(key: &str) -> bool {
    pattern!(r"(?i)(path|dir|directory|file|folder)$").is_match(key)
}

/// Whether a text from a shared report has something left out.
pub fn has_a_stand_in(text: &str) -> bool {
    pattern!(r"^HIDDEN\d*$|^FOLDER\d+($|[/\\])").is_match(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_known_to_be_harmless_is_shown() {
        let shown = ["spin=0", "device_type=HETERO:GPU.1,CPU", "cudnn_conv_algo_search=HEURISTIC", "a=True"];
        let hidden = ["azure.auth_key=12345", "azure.uri=10.0.0.7", "device_type=acme", "session.my_mode=abc"];
        let is_shown = |option: &str| option.split_once('=').is_some_and(|(key, value)| is_harmless(key, value));
        assert_eq!([shown.map(is_shown), hidden.map(is_shown)], [[true; 4], [false; 4]]);
    }
}
