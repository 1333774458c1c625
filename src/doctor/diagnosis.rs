//! The doctor's answer, as JSON and as text. It holds no host name, user name or home folder.

use std::fmt;

use serde::Serialize;

use super::application::case::ApplicationCase;
use super::application::running;
use super::checks::nvidia;
use super::checks::probe::Probe;
use super::finding::{Problem, Severity};
use super::installed::{Family, Moment};
use super::loader::tree::{ImportTarget, Link, Tree};
use crate::binary::{GpuCode, System};
use crate::runtime::nvidia::Needs;
use crate::text::privacy::scrub;
use crate::text::{distinct, json, list, printable, wrap};

const DEEPEST: usize = 24;

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    /// The root cause first.
    findings: Vec<Problem>,
    runtimes: Vec<Examined>,
}

#[derive(Debug, Serialize)]
pub struct Examined {
    folder: String,
    /// `None` if the file is another library, or the program holds the runtime itself.
    version: Option<String>,
    system: System,
    architecture: &'static str,
    providers: Vec<&'static str>,
    /// The providers whose libraries the running application has loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    loaded_providers: Option<Vec<&'static str>>,
    /// The cards that the CUDA provider has code for.
    gpu_code: Option<GpuCode>,
    #[serde(skip)]
    has_nvidia_provider: bool,
    needs: Needs,
    probes: Vec<Probe>,
    libraries: Vec<TreeNode>,
}

#[derive(Debug, Serialize)]
struct TreeNode {
    name: String,
    status: LibraryStatus,
    path: Option<String>,
    at_run_time: bool,
    needs: Vec<TreeNode>,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
enum LibraryStatus {
    Found,
    System,
    NotChecked,
    OffPath,
    Damaged,
    WrongArchitecture,
    Missing,
}

impl Examined {
    pub fn from_case(case: &ApplicationCase, mut probes: Vec<Probe>) -> Self {
        let installation = case.installation;
        let process = case.search.process;
        for line in probes.iter_mut().flat_map(|probe| &mut probe.output) {
            *line = scrub(line);
        }
        Self {
            folder: scrub(&installation.folder.to_string_lossy()),
            version: installation.version(),
            system: installation.system,
            architecture: installation.arch.name(),
            providers: installation.providers.iter().map(|(provider, _)| provider.name).collect(),
            loaded_providers: (!process.loaded.is_empty())
                .then(|| running::providers(process).iter().map(|provider| provider.name).collect()),
            gpu_code: nvidia::gpu_code(case),
            has_nvidia_provider: installation.providers.iter().any(|(provider, _)| provider.packages.nvidia.is_some()),
            needs: case.advice.needs,
            probes,
            libraries: nodes(&case.tree, None, 0),
        }
    }

    /// Leaves out these libraries, and what they need.
    pub fn without(mut self, names: &[String]) -> Self {
        self.libraries.retain(|node| !names.contains(&node.name));
        self
    }
}

/// A library's own needs are shown only under the one that first asked for it.
fn nodes(tree: &Tree, from: Option<usize>, depth: usize) -> Vec<TreeNode> {
    let node = |link: &Link| {
        let (status, path) = match &link.target {
            ImportTarget::Library(index) if tree.libraries[*index].off_path => {
                (LibraryStatus::OffPath, Some(&tree.libraries[*index].path))
            }
            ImportTarget::Library(index) => (LibraryStatus::Found, Some(&tree.libraries[*index].path)),
            ImportTarget::System => (LibraryStatus::System, None),
            ImportTarget::NotChecked => (LibraryStatus::NotChecked, None),
            ImportTarget::Damaged(path, _) => (LibraryStatus::Damaged, Some(path)),
            ImportTarget::OtherArchitecture(path, _) => (LibraryStatus::WrongArchitecture, Some(path)),
            ImportTarget::Missing(_) => (LibraryStatus::Missing, None),
        };
        let needs = match link.target {
            ImportTarget::Library(index) if tree.libraries[index].parent == from && depth < DEEPEST => {
                nodes(tree, Some(index), depth + 1)
            }
            _ => Vec::new(),
        };
        let at_run_time = matches!(link.moment, Moment::Use | Moment::GuardedUse | Moment::RareUse);
        let path = path.map(|path| scrub(&path.to_string_lossy()));
        TreeNode { name: link.need.name.clone(), status, path, at_run_time, needs }
    };
    let mut seen = std::collections::HashSet::new();
    tree.links_from(from).filter(|link| seen.insert(link.need.name.to_lowercase())).map(node).collect()
}

impl Diagnosis {
    pub fn new(findings: Vec<Problem>, runtimes: Vec<Examined>) -> Self {
        let clean = |finding: Problem| Problem {
            subject: scrub(&finding.subject),
            message: scrub(&finding.message),
            fix: scrub(&finding.fix),
            blocks: None,
            ..finding
        };
        Self { findings: distinct(findings.into_iter().map(clean)), runtimes }
    }

    pub fn has_error(&self) -> bool {
        self.findings.iter().any(Problem::is_error)
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut blocks = Vec::new();
        if !self.has_error() && !self.runtimes.is_empty() {
            blocks.push("No errors were found.\n".to_owned());
        }
        // Twenty missing files with one fix are one problem.
        for (severity, fix) in distinct(self.findings.iter().map(|finding| (finding.severity, &finding.fix))) {
            let group: Vec<_> =
                self.findings.iter().filter(|finding| finding.severity == severity && finding.fix == *fix).collect();
            let codes = distinct(group.iter().map(|finding| json::name(finding.code))).join(", ");
            let title = if severity == Severity::Error { "ERROR".to_owned() } else { format!("{severity:?}") };
            let mut block = format!("{title} [{codes}]\n");
            block.extend(group.iter().map(|finding| wrap(&finding.message, "- ")));
            block.extend(fix.lines().enumerate().map(|(number, line)| {
                if line.starts_with(' ') {
                    format!("     {}\n", printable(line))
                } else {
                    wrap(line, if number == 0 { "Fix: " } else { "     " })
                }
            }));
            blocks.push(block);
        }
        blocks.extend(self.runtimes.iter().map(Examined::to_text));
        f.write_str(&blocks.join("\n"))
    }
}

impl Examined {
    fn to_text(&self) -> String {
        let Self { folder, system, architecture, needs, .. } = self;
        let what = self.version.as_ref().map_or("Libraries".to_owned(), |version| format!("ONNX Runtime {version}"));
        let mut text = wrap(&format!("{what} for {system:?}, {architecture}, in {folder}"), "");
        if needs.cuda.is_some() {
            text += &format!("Its files ask for {needs}.\n");
        } else if self.version.is_some() && !self.has_nvidia_provider {
            text += nvidia::NO_PROVIDER;
        }
        text.extend(
            self.gpu_code.as_ref().map(|code| wrap(&format!("It has GPU code for {}.", nvidia::cards(code)), "")),
        );
        for (ran, outcome) in [(true, "ran"), (false, "did NOT run")] {
            let providers = list(self.probes.iter().filter(|probe| probe.ran == ran).map(|probe| probe.provider));
            if !providers.is_empty() {
                text += &format!("A small convolution {outcome} on {providers}.\n");
            }
        }
        draw(&self.libraries, 1, folder, &mut text);
        text
    }
}

/// Leaves out the system's own libraries where nothing is wrong with them.
fn draw(nodes: &[TreeNode], depth: usize, home: &str, text: &mut String) {
    for node in nodes {
        let family = Family::from_name(&node.name);
        if matches!(node.status, LibraryStatus::Found | LibraryStatus::System | LibraryStatus::NotChecked)
            && (family.is_systems() || family == Family::Python)
        {
            continue;
        }
        let folder = node.path.as_ref().map(|path| crate::files::folder_of(path.as_ref()).to_string_lossy());
        let status = match node.status {
            LibraryStatus::Found | LibraryStatus::System => String::new(),
            other => format!("  {}", json::name(other).to_uppercase().replace('-', " ")),
        };
        let moment = if node.at_run_time { " (at run time)" } else { "" };
        let location =
            folder.filter(|folder| folder != home).map(|folder| format!("  in {folder}")).unwrap_or_default();
        let line = format!("{}{moment}{status}{location}", node.name);
        *text += &format!("{}{}\n", "  ".repeat(depth), printable(&line));
        draw(&node.needs, depth + 1, home, text);
    }
}
