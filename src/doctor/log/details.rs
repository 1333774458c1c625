//! What the sizes and the path in one message show. Each answer is a sentence with a space before it.

use crate::text::pattern;

/// The lengths for which text models have their positions.
const USUAL_LIMITS: [u64; 11] = [77, 128, 256, 448, 512, 514, 1024, 2048, 4096, 8192, 8194];

/// QNN's numbers, with their names in its headers and what those mean.
const QNN_STATUSES: [(u32, &str, &str); 19] = [
    (1000, "COMMON_ERROR_NOT_SUPPORTED", "the backend lacks that feature"),
    (1002, "COMMON_ERROR_MEM_ALLOC", "memory could not be had"),
    (1003, "COMMON_ERROR_SYSTEM", "the system or a driver failed"),
    (1004, "COMMON_ERROR_INVALID_ARGUMENT", "an argument was refused"),
    (1005, "COMMON_ERROR_OPERATION_NOT_PERMITTED", "that is not allowed"),
    (1006, "COMMON_ERROR_PLATFORM_NOT_SUPPORTED", "this chip is not supported"),
    (1007, "COMMON_ERROR_SYSTEM_COMMUNICATION", "the connection to the device was lost"),
    (1008, "COMMON_ERROR_INCOMPATIBLE_BINARIES", "its libraries are of different releases"),
    (1009, "COMMON_ERROR_LOADING_BINARIES_FAILED", "its libraries did not load"),
    (6000, "GRAPH_ERROR_INVALID_ARGUMENT", "the backend refused an argument"),
    (6001, "GRAPH_ERROR_INVALID_HANDLE", "the graph is not valid"),
    (6004, "GRAPH_ERROR_INVALID_TENSOR", "a tensor is not valid"),
    (6005, "GRAPH_ERROR_INVALID_OP_CONFIG", "an operator's settings are not valid"),
    (6020, "GRAPH_ERROR_CREATE_FAILED", "the graph could not be created"),
    (6021, "GRAPH_ERROR_OPTIMIZATION_FAILED", "the graph could not be optimised"),
    (6022, "GRAPH_ERROR_FINALIZE_FAILED", "the graph could not be finalised"),
    (14000, "DEVICE_ERROR_INVALID_HANDLE", "the device is not valid"),
    (14001, "DEVICE_ERROR_INVALID_CONFIG", "the device's configuration is not valid"),
    (14002, "DEVICE_ERROR_HARDWARE_UNAVAILABLE", "the hardware is not available"),
];

/// What the number or the name in one of QNN's errors means.
pub fn qnn_status(line: &str) -> Option<String> {
    let said = pattern!(r"(?i)error(?: code)?:? (\d{4,5})\b").captures(line).and_then(|found| found[1].parse().ok());
    let (number, name, meaning) =
        QNN_STATUSES.iter().find(|(number, name, _)| said == Some(*number) || line.contains(name))?;
    Some(format!(" {number} is QNN_{name}: {meaning}."))
}

/// An input that is longer than the model's table of positions.
pub fn too_long(said: &str) -> Option<String> {
    let is_of_positions = pattern!(r"(?i)embed|position").is_match(said);
    if let Some(found) = pattern!(r"idx=(\d+) must be within the inclusive range \[-(\d+),").captures(said) {
        let limit = found[2].parse().ok().filter(|limit| USUAL_LIMITS.contains(limit) && found[1] == found[2])?;
        return Some(format!(" More than {limit} positions went into a model of {limit}."));
    }
    let by = pattern!(r"(\d+) by (\d+)").captures(said);
    let shapes = || pattern!(r"LeftShape: \{\d+,(\d+)[,\d]*\}, RightShape: \{\d+,(\d+)").captures(said);
    let found = by.or_else(shapes)?;
    let (one, other): (u64, u64) = (found[1].parse().ok()?, found[2].parse().ok()?);
    let limit = one.min(other);
    let given = one.max(other);
    // In an image model, one size is often twice another.
    let is_limit = USUAL_LIMITS.contains(&limit) && (is_of_positions || (limit == 512 && given % 32 != 0));
    (is_limit && given > limit).then(|| format!(" {given} positions went into a model of {limit}."))
}

/// Why the sizes of an input are not the model's.
pub fn misfit(said: &str) -> Option<String> {
    let sizes: Vec<_> = pattern!(r"index: (\d) Got: (\d+) Expected: (\d+)").captures_iter(said).collect();
    let has = |axis: &str, side: usize| sizes.iter().any(|size| &size[1] == axis && &size[side] == "3");
    let rank = pattern!(r"Invalid rank .*Got: (\d+) Expected: (\d+)").captures(said);
    let ranks = rank.and_then(|rank| Some((rank[1].parse::<u32>().ok()?, rank[2].parse::<u32>().ok()?)));
    let why = match (ranks, &sizes[..]) {
        (Some((got, expected)), _) if expected.checked_sub(got) == Some(1) => "One axis is missing, often the batch's.",
        _ if has("3", 2) && has("1", 3) => "The image has its channels last, and the model wants them first.",
        _ if has("1", 2) && has("3", 3) => "The image has its channels first, and the model wants them last.",
        (_, [only]) if &only[1] == "0" => "Only the batch differs: the model was exported for one batch size.",
        (_, [only]) if (&only[2], &only[3]) == ("4", "3") => "The image may have an alpha channel.",
        _ => return None,
    };
    Some(format!(" {why}"))
}

/// What is wrong with the model's path itself. `line` is as it was logged.
pub fn malformed_path(line: &str) -> Option<String> {
    let path = pattern!(r"(?s)Load model (?:from )?(.*?) ?failed").captures(line)?.get(1)?.as_str();
    let is_garbled = || pattern!(r"^[\p{Han}\p{Hangul}\x{FFFD}?]{4}[^/\\]*$").is_match(path) && !path.contains(".onnx");
    let why = if path.trim().is_empty() || path == "from" {
        "The path is empty."
    } else if path.starts_with(['"', '\'', '\u{201c}']) {
        "The quotation marks are a part of the path: take them out."
    } else if path.contains(['\u{202a}', '\u{200e}', '\u{feff}']) {
        "The path holds an invisible character, as it does when copied from a file's properties: type it again."
    } else if path.contains(|letter: char| letter.is_control() && letter != '\0') {
        "A backslash in the program's source became a control character, as in \\t or \\b: write the path with /."
    } else if pattern!(r"^(?i:https?|file|s3|gs|jar|classpath|content|assets?):").is_match(path) {
        "That is an address, and ONNX Runtime opens only files: give a file's path, or the model's bytes."
    } else if pattern!(r"\.asar[/\\]|\.(jar|apk)!|^/android_asset").is_match(path) {
        "It lies inside an archive, where native code cannot read: unpack it, or give the model's bytes."
    } else if pattern!(r"^/[A-Za-z]:|.[/\\][A-Za-z]:[/\\]").is_match(path) && !path.starts_with(r"\\?") {
        "Something stands before its drive letter, as when a URL is taken for a path, or two paths are joined."
    } else if path.starts_with('~') {
        "Only a shell knows ~, so write the home folder out."
    } else if is_garbled() || pattern!(r"^[A-Za-z./]$").is_match(path) {
        "The path is garbled, as when char and wchar_t are mixed up: on Windows, give a wide string."
    } else {
        return None;
    };
    Some(format!(" {why}"))
}
