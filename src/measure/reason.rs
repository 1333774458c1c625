pub fn explain(
    f: &crate::worker::protocol::Failure,
    _: &[String],
    _: &super::plan::Entry,
    _: &crate::record::Nvidia,
) -> (crate::record::Status, String) {
    (crate::record::Status::Failed, f.message.clone())
}
