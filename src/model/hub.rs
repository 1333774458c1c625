//! Fetches a file from Hugging Face into the cache of its own clients, in their layout.
//!
//! The `hf-hub` crate does not serve: 0.5 cannot use the system's certificates, and 1.0 adds an
//! async runtime and over a hundred crates to every user's build.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
use ureq::Body;
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};

use crate::error::{Error, ErrorKind, Result};
use crate::progress::Progress;
use crate::recorder::content;
use crate::text::{pattern, units};
use crate::{cache, files, interrupt};

const MAIN: &str = "main";
const UNSAFE_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_').remove(b'-');

#[derive(Clone, Copy)]
pub struct HubFile<'a> {
    pub repository: &'a str,
    /// A commit, a branch or a tag.
    pub revision: &'a str,
    pub name: &'a str,
    pub sha256: Option<&'a str>,
}

/// What the hub says of a file.
struct Listing {
    commit: String,
    /// The name of its blob: its SHA-256, or for a small file its hash in Git.
    etag: String,
}

impl<'a> HubFile<'a> {
    /// Reads `OWNER/REPO/FILE` or `OWNER/REPO@REVISION/FILE`, also as it stands in a page's address.
    pub fn parse(address: &'a str) -> Result<Self> {
        let form = pattern!(r"^/*([\w.-]+/[\w.-]+)(?:@([\w.-]+)|/(?:blob|resolve)/([\w.-]+))?/(.+)$");
        let found = form.captures(address).ok_or_else(|| {
            Error::input(format!(
                "cannot read hf:{address}; write hf:OWNER/REPO/FILE, such as hf:Xenova/all-MiniLM-L6-v2/onnx/model.onnx"
            ))
        })?;
        let part = |group| found.get(group).map(|part| part.as_str());
        let repository = part(1).unwrap_or_default();
        let name = part(4).unwrap_or_default();
        Ok(Self { repository, revision: part(2).or(part(3)).unwrap_or(MAIN), name, sha256: None })
    }

    /// Gives the file's path in a snapshot. If the hub's cache is read-only, epbench's own takes it.
    pub fn get(&self, offline: bool, progress: Progress) -> Result<PathBuf> {
        self.get_in(&hub_cache(), offline, progress).or_else(|error| match error.kind() {
            ErrorKind::Output => self.get_in(&cache::folder("hub")?, offline, progress),
            _ => Err(error),
        })
    }

    fn get_in(&self, cache: &Path, offline: bool, progress: Progress) -> Result<PathBuf> {
        let repository = self.repository;
        let name = self.name;
        let folder = cache.join(format!("models--{}", repository.replace('/', "--")));
        if !name.split('/').chain([self.revision]).all(is_plain) {
            return Err(Error::input(format!(
                "\"{name}\" is no file of {repository}; give its path in the repository"
            )));
        }
        let branch = std::fs::read_to_string(folder.join("refs").join(self.revision));
        let known = folder.join("snapshots").join(branch.as_deref().map_or(self.revision, str::trim)).join(name);
        let is_on = |value: String| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str());
        let offline = offline || variable("HF_HUB_OFFLINE").is_some_and(is_on);
        let is_sound = known.is_file() && self.sha256.is_none_or(|sha256| has_hash(&known, sha256));
        if is_sound && (offline || !branch.is_ok_and(|commit| self.has_left(commit.trim(), progress))) {
            return Ok(known);
        }
        if offline {
            return Err(Error::unavailable(format!(
                "{name} of {repository} is not in the cache; run once without --offline or HF_HUB_OFFLINE"
            )));
        }
        let listing = self.download(&folder, progress)?;
        self.enter(&folder, &listing).map_err(|cause| unwritable(&folder, cause))
    }

    /// Whether its branch is now at another commit. As with the hub's own clients, the cache serves if there is no answer.
    fn has_left(&self, commit: &str, progress: Progress) -> bool {
        match self.look_up(self.revision) {
            Ok(listing) => is_plain(&listing.commit) && listing.commit != commit,
            Err(cause) => {
                progress.warn(format!("the cached {} may be old, since the hub did not answer ({cause})", self.name));
                false
            }
        }
    }

    fn download(&self, folder: &Path, progress: Progress) -> Result<Listing> {
        let listing = self.or_from_main(|revision| self.look_up(revision)).map_err(|cause| self.refusal(&cause))?;
        if is_hash(self.revision, 40) && listing.commit != self.revision {
            return Err(self.refusal(&ureq::Error::StatusCode(404)));
        }
        if !is_plain(&listing.commit) || !is_plain(&listing.etag) {
            return Err(self.failure("the server does not answer as the hub does"));
        }
        let blob = folder.join("blobs").join(&listing.etag);
        let is_sound =
            |file: &Path| if is_hash(&listing.etag, 64) { has_hash(file, &listing.etag) } else { file.is_file() };
        if is_sound(&blob) {
            return Ok(listing);
        }
        let body = self.or_from_main(|revision| request("GET", &self.url(revision), true));
        let body = body.map_err(|cause| self.refusal(&cause))?.into_body();
        let length = body.content_length();
        let size = length.map(|bytes| format!(" ({})", units::size(bytes))).unwrap_or_default();
        progress.say(format!("Fetching {} of {}{size}", self.name, self.repository));
        // The repository's folder is not valid until it has a snapshot, and the hub's clients pass over this one.
        let aside = folder.with_file_name(".locks");
        let staged = std::fs::create_dir_all(&aside).and_then(|()| files::stage_in(&aside));
        let mut staged = staged.map_err(|cause| unwritable(folder, cause))?;
        let mut body = progress.bar(length.unwrap_or(0)).wrap_read(body.into_reader());
        while io::copy(&mut io::Read::take(&mut body, 1 << 20), &mut staged).map_err(|cause| self.failure(cause))? > 0 {
            interrupt::check()?;
        }
        if !is_sound(staged.path()) {
            return Err(self.failure("the download does not have the expected SHA-256 hash"));
        }
        let kept = std::fs::create_dir_all(files::folder_of(&blob)).and_then(|()| files::persist(staged, &blob));
        kept.map(|()| listing).map_err(|cause| unwritable(folder, cause))
    }

    /// Some mirrors serve only the main branch, which may be the commit that is wanted.
    fn or_from_main<T>(&self, ask: impl Fn(&str) -> Result<T, ureq::Error>) -> Result<T, ureq::Error> {
        match ask(self.revision) {
            Err(ureq::Error::StatusCode(_)) if is_hash(self.revision, 40) => ask(MAIN),
            other => other,
        }
    }

    fn url(&self, revision: &str) -> String {
        let name = percent_encoding::utf8_percent_encode(self.name, UNSAFE_IN_A_PATH);
        format!("{}/{}/resolve/{revision}/{name}", endpoint(), self.repository)
    }

    fn look_up(&self, revision: &str) -> Result<Listing, ureq::Error> {
        if let Some(sha256) = self.sha256 {
            return Ok(Listing { commit: self.revision.to_owned(), etag: sha256.to_owned() });
        }
        // The hub redirects a large file to its storage, whose headers are others, and a renamed repository to itself.
        let mut response = request("HEAD", &self.url(revision), false)?;
        if let Some(moved) = header(&response, "location")
            && header(&response, "x-repo-commit").is_none()
        {
            response = request("HEAD", &if moved.starts_with('/') { endpoint() + &moved } else { moved }, false)?;
        }
        let etag = header(&response, "x-linked-etag").or(header(&response, "etag")).unwrap_or_default();
        let etag = etag.trim_start_matches("W/").trim_matches('"').to_owned();
        Ok(Listing { commit: header(&response, "x-repo-commit").unwrap_or_default(), etag })
    }

    /// Puts a blob into its snapshot.
    fn enter(&self, folder: &Path, Listing { commit, etag, .. }: &Listing) -> io::Result<PathBuf> {
        let blob = Path::new("blobs").join(etag);
        let path = folder.join("snapshots").join(commit).join(self.name);
        std::fs::create_dir_all(files::folder_of(&path))?;
        let _ = std::fs::remove_file(&path);
        #[cfg(unix)]
        let linked =
            std::os::unix::fs::symlink(Path::new(&"../".repeat(self.name.split('/').count() + 1)).join(&blob), &path);
        // The hub's clients also do without a link where the system has none.
        #[cfg(not(unix))]
        let linked = Err(());
        linked.or_else(|_| files::rename(&folder.join(&blob), &path))?;
        if commit != self.revision {
            std::fs::create_dir_all(folder.join("refs"))?;
            files::replace(&folder.join("refs").join(self.revision), commit.as_bytes())?;
        }
        Ok(path)
    }

    fn refusal(&self, cause: &ureq::Error) -> Error {
        match cause {
            ureq::Error::StatusCode(code @ (401 | 403 | 404)) if self.sha256.is_none() => Error::input(format!(
                "the hub has no {} in {} that you may read (HTTP {code}); check the name on its page, and set HF_TOKEN \
                 if the repository is private or gated",
                self.name, self.repository
            )),
            _ => self.failure(cause),
        }
    }

    fn failure(&self, cause: impl Display) -> Error {
        let repository = self.repository;
        Error::unavailable(format!(
            "cannot fetch {repository}: {cause}; check the network, or set HF_ENDPOINT to a mirror"
        ))
    }
}

fn request(method: &str, url: &str, follows: bool) -> Result<Response<Body>, ureq::Error> {
    let agent: ureq::Agent = ureq::Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_global(Some(Duration::from_secs(if method == "HEAD" { 10 } else { 4 * 3600 })))
        .max_redirects(if follows { 10 } else { 0 })
        .build()
        .into();
    let token = variable("HF_TOKEN").or_else(|| std::fs::read_to_string(home().join("token")).ok());
    let mut request = ureq::http::Request::builder().method(method).uri(url);
    if let Some(token) = token
        && url.starts_with(&(endpoint() + "/"))
    {
        request = request.header("authorization", format!("Bearer {}", token.trim()));
    }
    agent.run(request.body(())?)
}

fn header(response: &Response<Body>, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}

/// Whether it can be one name in a path, and leads nowhere else.
fn is_plain(name: &str) -> bool {
    !["", ".", ".."].contains(&name) && !name.contains(['/', '\\', ':'])
}

fn is_hash(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

fn has_hash(file: &Path, sha256: &str) -> bool {
    content::sha256([file]).is_ok_and(|found| found == sha256)
}

fn unwritable(folder: &Path, cause: io::Error) -> Error {
    let message =
        format!("cannot write {}: {cause}; free some space, or set HF_HOME to another folder", folder.display());
    Error::new(ErrorKind::Output, message)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn endpoint() -> String {
    variable("HF_ENDPOINT").map_or("https://huggingface.co".to_owned(), |url| url.trim_end_matches('/').to_owned())
}

fn home() -> PathBuf {
    let usual = || variable("XDG_CACHE_HOME").unwrap_or_else(|| "~/.cache".to_owned()) + "/huggingface";
    files::resolve(variable("HF_HOME").unwrap_or_else(usual))
}

fn hub_cache() -> PathBuf {
    variable("HF_HUB_CACHE").map_or_else(|| home().join("hub"), files::resolve)
}
