//! `epbench setup`

use std::path::{Path, PathBuf};

use super::{Outcome, print};
use crate::doctor::Target;
use crate::error::{Error, ErrorKind, Result};
use crate::measure::process::{Launcher, Surroundings};
use crate::measure::{Request, machine, plan};
use crate::provider::{CUDA, Device, Provider, Spec, TENSORRT};
use crate::record::Nvidia;
use crate::report::table::Table;
use crate::runtime::cards::Card;
use crate::runtime::fetch::Fetcher;
use crate::runtime::nvidia::{CudaMajor, DRIVER_PAGE, NO_DRIVER, Needs};
use crate::runtime::{Choice, Supply, store};
use crate::text::privacy::scrub;
use crate::text::{distinct, printable, printable_lines, units};
use crate::{cache, files, interrupt, progress};

#[derive(clap::Args)]
pub struct Args {
    /// cpu, cuda, tensorrt, openvino, webgpu or directml [default: what a plain run needs here]
    #[arg(value_name = "PROVIDER", value_delimiter = ',')]
    providers: Vec<String>,
    /// Fetch the libraries that this application's provider needs, and say how it finds them
    #[arg(long = "for", value_name = "PATH", conflicts_with_all = ["cuda", "runtime"])]
    application: Option<PathBuf>,
    /// Which CUDA to fetch [default: chosen from the driver and the card]
    #[arg(long)]
    cuda: Option<CudaMajor>,
    /// Which ONNX Runtime to fetch [default: the newest that suits]
    #[arg(long, value_name = "VERSION")]
    runtime: Option<String>,
    /// Show what is in the cache
    #[arg(long, exclusive = true)]
    list: bool,
    /// Remove these providers' packages, or names from --list; with none, every package
    #[arg(long, conflicts_with_all = ["application", "cuda", "runtime"])]
    remove: bool,
}

pub fn run(args: Args) -> Result<Outcome> {
    interrupt::catch();
    if args.list {
        return list();
    }
    if args.remove {
        return remove(&args.providers);
    }
    let providers = distinct(args.providers.iter().map(|name| Provider::named(name)).collect::<Result<Vec<_>>>()?);
    match &args.application {
        Some(path) => for_application(&providers, path),
        None => for_epbench(providers, &args),
    }
}

fn survey() -> Result<Nvidia> {
    Ok(machine::nvidia(&Launcher::new(None, Request::default().timeout)?, &Surroundings::default()))
}

fn for_epbench(mut providers: Vec<&'static Provider>, args: &Args) -> Result<Outcome> {
    let choice = args.runtime.as_deref().map_or(Ok(Choice::Default), Choice::parse)?;
    if matches!(choice, Choice::Path(_)) {
        return Err(Error::input("setup fetches a --runtime by its version; for an application's own, use --for PATH"));
    }
    let nvidia = survey()?;
    if providers.is_empty() {
        // TensorRT is several gigabytes more, so it has to be named.
        let suits = |provider: &&Provider| *provider != &TENSORRT && (*provider != &CUDA || nvidia.driver.is_some());
        providers =
            plan::default_specs(&nvidia).into_iter().map(|Spec { provider, .. }| provider).filter(suits).collect();
    }
    let supply = Supply { fetcher: Fetcher::Willing, lib_dirs: Vec::new(), nvidia, cuda: args.cuda };
    let mut outcome = Outcome::Done;
    for provider in providers {
        match supply.runtime(provider, &choice, 0) {
            Ok(runtime) => {
                let folder = scrub(&files::folder_of(&runtime.library).to_string_lossy());
                print(&format!("{} is in the cache: {}\n", provider.name, printable(&folder)))?;
                if provider.device == Device::Nvidia && supply.nvidia.driver.is_none() {
                    progress::warn(format!("{NO_DRIVER}, so {} will not run here", provider.name));
                }
            }
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                let fix =
                    format!("; install it from {DRIVER_PAGE}, or fetch without one by adding --cuda 12 or --cuda 13");
                let fix = if error.to_string() == NO_DRIVER { &fix } else { "" };
                progress::say(format!("error: {}: {error}{fix}", provider.name));
                outcome = Outcome::Partly(ErrorKind::Unavailable);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(outcome)
}

fn for_application(providers: &[&Provider], path: &Path) -> Result<Outcome> {
    if let Some(other) = providers.iter().find(|provider| provider.device != Device::Nvidia) {
        return Err(Error::input(format!(
            "--for fetches NVIDIA's libraries, so it takes cuda or tensorrt, not {}",
            other.name
        )));
    }
    let provider = if providers.contains(&&TENSORRT) { &TENSORRT } else { &CUDA };
    let mut builds = Target::find(Some(path), None, Vec::new())?.builds(provider);
    builds.iter_mut().filter(|_| provider == &CUDA).for_each(|(advice, _)| advice.needs.tensorrt = None);
    let wanted: Vec<(Needs, &String)> = distinct(builds.iter().map(|(advice, host)| (advice.needs, host)));
    let (name, shown) = (provider.name, path.display());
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
    progress::say(format!("Its {name} provider needs {needs}, for {host}."));
    let folder = store::for_application(needs, host, name, Card::of(&survey()?, 0))?;
    let lines = builds[0].0.add_to_path(&[&folder]);
    print(&printable_lines(&format!("The libraries are in {}\n{lines}\n", scrub(&folder.to_string_lossy()))))?;
    Ok(Outcome::Done)
}

fn list() -> Result<Outcome> {
    let rows: Vec<_> = store::installed()
        .iter()
        .map(|folder| vec![files::name_of(folder), units::size(files::bytes_in(folder))])
        .collect();
    let place = printable(&scrub(&cache::root().to_string_lossy()));
    print(&match rows.is_empty() {
        true => format!("There are no packages in {place}\n"),
        false => format!("In {place}:\n{}", Table::new(["package", "size"], rows).to_text()),
    })?;
    Ok(Outcome::Done)
}

fn remove(names: &[String]) -> Result<Outcome> {
    let installed = store::installed();
    let mut chosen = if names.is_empty() { installed.clone() } else { Vec::new() };
    for name in names {
        match installed.iter().find(|folder| files::name_of(folder) == *name) {
            Some(folder) => chosen.push(folder.clone()),
            None => {
                let provider = Provider::named(name)
                    .map_err(|error| Error::input(format!("{error}, or a name from `epbench setup --list`")))?;
                chosen.extend(installed.iter().filter(|folder| store::belongs_to(folder, provider)).cloned());
            }
        }
    }
    if chosen.is_empty() {
        progress::say("There was nothing to remove.");
    }
    for folder in distinct(chosen) {
        store::remove(&folder)?;
        print(&format!("Removed {}\n", printable(&files::name_of(&folder))))?;
    }
    Ok(Outcome::Done)
}
