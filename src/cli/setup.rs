//! `epbench setup`

use std::path::{Path, PathBuf};

use super::outcome::{Outcome, print};
use super::setup_nvidia;
use crate::convert::{self, Tools};
use crate::error::{Error, ErrorKind, Result};
use crate::failure::Code;
use crate::host::{Surroundings, survey};
use crate::machine::{DRIVER_PAGE, Nvidia};
use crate::model::Precision;
use crate::plan::Request;
use crate::progress::Progress::Stderr;
use crate::provider::{self, NvidiaLibraries, Provider, Spec};
use crate::report::table::Table;
use crate::report::write::terminal;
use crate::runtime::fetch::{DownloadPolicy, Fetcher};
use crate::runtime::nvidia::{CudaMajor, no_driver};
use crate::runtime::{Choice, Runtime, Supply, store};
use crate::text::privacy::scrub;
use crate::text::{distinct, printable, units};
use crate::{cache, files, interrupt};

const FETCHER: Fetcher = Fetcher { policy: DownloadPolicy::Always, progress: Stderr };

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "PROVIDER", value_delimiter = ',', help = providers_help())]
    providers: Vec<String>,
    /// Fetch the libraries that this program's provider needs, and say how it finds them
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
    let (tools, names): (Vec<_>, Vec<_>) = args.providers.iter().partition(|name| *name == convert::NAME);
    let providers = distinct(names.iter().map(|name| Provider::named(name)).collect::<Result<Vec<_>>>()?);
    if !tools.is_empty() {
        let folder = Tools::ensure(FETCHER)?.folder;
        print(&format!("{} is in the cache: {}\n", convert::NAME, printable(&scrub(&folder.to_string_lossy()))))?;
        if providers.is_empty() {
            return Ok(Outcome::Done);
        }
    }
    let nvidia = survey::nvidia(&*Request::default().host()?, &Surroundings::default());
    match &args.application {
        Some(path) => setup_nvidia::run(&providers, path, &nvidia, FETCHER),
        None => for_epbench(providers, nvidia, &args),
    }
}

fn providers_help() -> String {
    let fetched = provider::ALL.into_iter().filter(|provider| provider.packages.can_be_fetched());
    let names: Vec<_> = fetched.map(|provider| provider.name).collect();
    let tools = format!("{} for the tools of convert=", convert::NAME);
    format!("{}, or {tools} [default: what a plain run needs here]", names.join(", "))
}

fn for_epbench(mut providers: Vec<&'static Provider>, nvidia: Nvidia, args: &Args) -> Result<Outcome> {
    let choice = args.runtime.as_deref().map_or(Ok(Choice::Default), Choice::parse)?;
    if matches!(choice, Choice::Path(_)) {
        return Err(Error::input("setup fetches a --runtime by its version; for a program's own, use --for PATH"));
    }
    if providers.is_empty() {
        providers = provider::defaults(&nvidia);
        providers.retain(|provider| match provider.packages.nvidia {
            // It is several gigabytes more, so it has to be named.
            Some(NvidiaLibraries::CudaAndTensorRt) => false,
            other => other.is_none() || nvidia.driver.is_some(),
        });
    }
    let supply = Supply { fetcher: FETCHER, lib_dirs: Vec::new(), nvidia, cuda: args.cuda, python: None };
    let mut outcome = Outcome::Done;
    for provider in providers {
        match fetch(provider, &supply, &choice) {
            Ok((runtime, plugin)) => {
                let shown = |path: &Path| printable(&scrub(&path.to_string_lossy()));
                print(&format!("{} is in the cache: {}\n", provider.name, shown(files::folder_of(&runtime.library))))?;
                plugin.iter().try_for_each(|plugin| print(&format!("  with the plugin {}\n", shown(plugin))))?;
                if provider.packages.nvidia.is_some() && supply.nvidia.driver.is_none() {
                    Stderr.warn(format!("{}, so {} will not run here", no_driver(), provider.name));
                }
            }
            Err(error) => {
                let mut failure = error.into_absence()?;
                if failure.code == Code::NoDriver {
                    let without = "or fetch without one by adding --cuda 12 or --cuda 13";
                    failure = failure.fix(format!("install it from {DRIVER_PAGE}, {without}"));
                }
                Stderr.say(format!("error: {}: {failure}", provider.name));
                outcome = Outcome::Partly(ErrorKind::Unavailable);
            }
        }
    }
    Ok(outcome)
}

/// The runtime that has the provider of that name, or the one at that path.
pub fn runtime_named(name: &str) -> Result<Runtime> {
    let nvidia = survey::nvidia(&*Request::default().host()?, &Surroundings::default());
    let supply = Supply { fetcher: FETCHER, lib_dirs: Vec::new(), nvidia, cuda: None, python: None };
    let (provider, choice) = match Provider::find(name) {
        Some(provider) => (provider, Choice::Default),
        None => (provider::BASE, Choice::parse(name)?),
    };
    fetch(provider, &supply, &choice).map(|(runtime, _)| runtime)
}

/// The runtime, and the plugin's library.
fn fetch(provider: &'static Provider, supply: &Supply, choice: &Choice) -> Result<(Runtime, Option<PathBuf>)> {
    if !provider.packages.can_be_fetched() {
        let failure = Code::NoPackage.because("there is no package of it to fetch");
        return Err(failure.fix("run with a --runtime that has it, or with --ep plugin:library=PATH").into());
    }
    let setup = provider::resolve(&Spec::plain(provider), Precision::Fp32, &supply.nvidia)?;
    let plugin = supply.plugin(&setup, choice, None)?;
    Ok((supply.runtime(&setup, choice)?, plugin))
}

fn list() -> Result<Outcome> {
    let row = |folder: &PathBuf| vec![files::name_of(folder), units::size(files::bytes_in(folder))];
    let rows: Vec<_> = store::installed().iter().map(row).collect();
    let location = printable(&scrub(&cache::root().to_string_lossy()));
    print(&if rows.is_empty() {
        format!("There are no packages in {location}\n")
    } else {
        format!("In {location}:\n{}", terminal::table(&Table::new(["package", "size"], rows)))
    })?;
    Ok(Outcome::Done)
}

fn remove(names: &[String]) -> Result<Outcome> {
    let installed = store::installed();
    let mut chosen = if names.is_empty() { installed.clone() } else { Vec::new() };
    for name in names {
        match installed.iter().find(|folder| files::name_of(folder) == *name) {
            Some(folder) => chosen.push(folder.clone()),
            None if name == convert::NAME => {
                chosen.extend(installed.iter().filter(|folder| Tools::are_in(folder)).cloned());
            }
            None => {
                let provider = Provider::named(name)
                    .map_err(|error| Error::input(format!("{error}, or a name from `epbench setup --list`")))?;
                chosen.extend(installed.iter().filter(|folder| store::belongs_to(folder, &provider.packages)).cloned());
            }
        }
    }
    if chosen.is_empty() {
        Stderr.say("There was nothing to remove.");
    }
    for folder in distinct(chosen) {
        cache::remove(&folder)?;
        print(&format!("Removed {}\n", printable(&files::name_of(&folder))))?;
    }
    Ok(Outcome::Done)
}
