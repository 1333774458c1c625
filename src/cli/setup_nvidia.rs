//! `epbench setup --for`: NVIDIA's libraries for another application.

use std::path::Path;

use super::outcome::{Outcome, print};
use crate::doctor::Target;
use crate::error::{Error, Result};
use crate::machine::Nvidia;
use crate::provider::Provider;
use crate::provider::nvidia::{CUDA, TENSORRT};
use crate::runtime::cards::Card;
use crate::runtime::cuda_sets;
use crate::runtime::fetch::Fetcher;
use crate::runtime::nvidia::Needs;
use crate::text::privacy::scrub;
use crate::text::{distinct, printable_lines};

pub fn run(providers: &[&Provider], path: &Path, nvidia: &Nvidia, fetcher: Fetcher) -> Result<Outcome> {
    if let Some(other) = providers.iter().find(|provider| ![&CUDA, &TENSORRT].contains(provider)) {
        let message = format!("--for fetches NVIDIA's libraries, so it takes cuda or tensorrt, not {}", other.name);
        return Err(Error::input(message));
    }
    let provider = if providers.contains(&&TENSORRT) { &TENSORRT } else { &CUDA };
    let mut builds = Target::find(Some(path), None, Vec::new())?.builds(provider);
    if provider == &CUDA {
        for (advice, _) in &mut builds {
            advice.needs.tensorrt = None;
        }
    }
    let wanted: Vec<(Needs, &String)> = distinct(builds.iter().map(|(advice, host)| (advice.needs, host)));
    let name = provider.name;
    let shown = path.display();
    let (needs, host) = match wanted[..] {
        [only] if only.0.cuda.is_some() => only,
        [] | [_] => {
            return Err(Error::input(format!(
                "{shown} holds no readable {name} provider; `epbench doctor` with that path says what it does hold"
            )));
        }
        _ => {
            return Err(Error::input(format!(
                "{shown} holds {name} providers that need different libraries; give the folder of one, as `epbench doctor` lists them"
            )));
        }
    };
    fetcher.progress.say(format!("Its {name} provider needs {needs}, for {host}."));
    let folder = cuda_sets::for_application(needs, host, name, Card::of(nvidia, 0), fetcher)?;
    let lines = builds[0].0.add_to_path(&[&folder]);
    print(&printable_lines(&format!("The libraries are in {}\n{lines}\n", scrub(&folder.to_string_lossy()))))?;
    Ok(Outcome::Done)
}
