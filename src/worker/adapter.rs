//! Chooses the display adapter for a provider that takes one.
//!
//! With no `device_id` the runtime takes the fastest, and does not tell which that is. So it is
//! chosen here in the same way, and its number is passed on.

use crate::failure::{Code, Failure};
use crate::os::Adapter;
use crate::record::DeviceFacts;
use crate::text::list;

/// `adapters` come fastest first. Those that are software are refused.
pub fn choose(name: &str, adapters: &[Adapter], wanted: Option<u32>) -> Result<(u32, DeviceFacts), Failure> {
    let usable = || adapters.iter().filter(|adapter| !adapter.software);
    match (usable().find(|adapter| wanted.is_none_or(|id| id == adapter.id)), wanted) {
        (Some(adapter), _) => Ok((adapter.id, DeviceFacts { name: adapter.name.clone(), software: false })),
        (None, Some(id)) if usable().next().is_some() => {
            let known = list(usable().map(|adapter| format!("{} ({})", adapter.id, adapter.name)));
            Err(Code::NoDevice
                .because(format!("{name} found no GPU number {id}"))
                .fix(format!("give a device_id of {known}")))
        }
        _ => Err(Code::NoDevice
            .because(format!("{name} found no GPU"))
            .fix("it needs a graphics card with a Direct3D 12 driver")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_laptop_gets_its_fast_adapter_unless_another_is_named() {
        let adapters = [(1, "discrete", false), (0, "integrated", false), (2, "basic", true)]
            .map(|(id, name, software)| Adapter { id, name: name.into(), software });
        let chosen = |wanted| choose("it", &adapters, wanted).map(|(id, device)| (id, device.name));
        assert_eq!(chosen(None), Ok((1, "discrete".into())));
        assert_eq!(chosen(Some(0)), Ok((0, "integrated".into())));
        assert!(chosen(Some(2)).unwrap_err().to_string().ends_with("1 (discrete) and 0 (integrated)"));
        assert!(choose("it", &adapters[2..], None).unwrap_err().to_string().contains("Direct3D 12 driver"));
    }
}
