//! Why a watched program's session runs on the processor, and what its errors mean.

use super::finding::{Code, Finding};
use super::{log, predict};
use crate::files;
use crate::machine::Nvidia;
use crate::provider::{self, BASE, NvidiaLibraries, Provider};
use crate::record::watched::{Remedy, Session};
use crate::runtime::locate;
use crate::text::privacy::scrub;
use crate::text::{list, shell};

/// Only the doctor's own words: the runtime's can hold the user's data.
pub fn remedy(error: &str) -> Remedy {
    let kind = error.split(':').next().unwrap_or_default();
    let known = log::recognise(error, None).into_iter().next();
    let quotes = |finding: &Finding| (Code::BadOption..=Code::SessionFailed).contains(&finding.code);
    match known {
        Some(finding) if !quotes(&finding) => of(&finding, ""),
        Some(finding) => Remedy { cause: format!("It is of the kind {}.", finding.code.name()), ..of(&finding, "") },
        None => Remedy {
            cause: format!("It is a {kind}, which the doctor does not know."),
            fix: "The program's own output may show it.".to_owned(),
        },
    }
}

fn of(finding: &Finding, lead: &str) -> Remedy {
    let fix =
        finding.fix.lines().map(|line| line.strip_prefix("  ").map_or(line.to_owned(), |typed| format!("`{typed}`")));
    Remedy { cause: scrub(&format!("{lead}{}", finding.message)), fix: scrub(&fix.collect::<Vec<_>>().join(" ")) }
}

/// `None` unless it runs on the processor while a GPU was asked for, or an NVIDIA card is there.
pub fn fallback(session: &Session, errors: &[String], nvidia: &Nvidia) -> Option<Remedy> {
    (session.provider() == BASE.ort_name).then_some(())?;
    let (denied, later) = (session.denied(), session.setup.providers.iter().skip_while(|name| *name != BASE.ort_name));
    if let Some(behind) = later.skip(1).find(|name| provider::computes(name)) {
        return Some(Remedy {
            cause: format!("It lists {} before {behind}, so that takes every node.", BASE.ort_name),
            fix: format!("Put {behind} first."),
        });
    }
    let usual = provider::ALL.into_iter().find(|known| known.packages.nvidia == Some(NvidiaLibraries::Cuda))?;
    let has_card = nvidia.card_present || !nvidia.gpus.is_empty();
    let (wanted, lead) = match denied.last() {
        Some(&last) => (last, format!("It asked for {}, and did not get it. ", list(&denied))),
        None if has_card && session.calls > 0 => {
            (usual.ort_name, "This machine has an NVIDIA card, and the program never asked for it. ".to_owned())
        }
        None => return None,
    };
    let parts = files::entries(&session.runtime.folder);
    let is_core = |name: &str| locate::is_python_extension(name) || locate::is_runtime(name);
    let core = parts.iter().find(|file| is_core(&files::name_of(file)));
    let provider = Provider::find(wanted).unwrap_or(BASE);
    let is_built = session.runtime.available.iter().any(|name| name == wanted);
    let causes = match core {
        _ if !is_built => {
            log::recognise(&format!("Specified provider '{wanted}' is not in available provider names"), None)
        }
        Some(core) => predict::obstacles(core, &session.search, provider, nvidia),
        None => Vec::new(),
    };
    let raised = errors.iter().filter(|_| !denied.is_empty()).flat_map(|error| log::recognise(error, None));
    let cause = causes.into_iter().chain(raised.filter(|finding| finding.code < Code::ModelTooNew)).next();
    Some(match cause {
        Some(finding) => of(&finding, &lead),
        None if denied.is_empty() => Remedy {
            cause: format!("{lead}Its ONNX Runtime has that provider."),
            fix: format!("If a replay shows that it is faster, put {wanted} first among the session's providers."),
        },
        None => Remedy {
            cause: format!("{lead}Its files look right, so the doctor cannot tell why."),
            fix: format!(
                "Give what the program printed to `epbench doctor --log FILE`, or run `{}`.",
                shell::command(["doctor", &scrub(&session.runtime.folder.to_string_lossy())])
            ),
        },
    })
}
