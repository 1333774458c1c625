//! Removes host names, user names and home folders from text that will be shared.

use std::sync::LazyLock;

use regex::{Captures, Regex, escape};

use super::pattern;

/// Account and machine names that are also ordinary words here. They identify nobody, and
/// replacing them would garble sentences and the paths of system files.
const ORDINARY: &[&str] = &[
    "root",
    "user",
    "users",
    "admin",
    "test",
    "localhost",
    "ubuntu",
    "debian",
    "linux",
    "windows",
    "cpu",
    "gpu",
    "cuda",
    "nvidia",
    "tensorrt",
    "openvino",
    "webgpu",
    "onnx",
    "onnxruntime",
    "epbench",
    "model",
    "runtime",
    "python",
    "node",
    "lib",
    "bin",
    "app",
    "dev",
    "host",
    "worker",
    "default",
];

struct Identity {
    home: Option<Regex>,
    names: Vec<(Regex, &'static str)>,
}

static IDENTITY: LazyLock<Identity> = LazyLock::new(|| {
    let variable = |name| std::env::var(name).ok();
    let home = std::env::home_dir();
    let users = ["USER", "USERNAME", "LOGNAME"].map(variable);
    let hosts = [sysinfo::System::host_name().ok(), variable("COMPUTERNAME"), variable("HOSTNAME")];
    Identity::new(
        home.map(|home| home.to_string_lossy().into_owned()),
        users.into_iter().flatten(),
        hosts.into_iter().flatten(),
    )
});

/// The text without this machine's name, its user's name or anybody's home folder.
pub fn scrub(text: &str) -> String {
    IDENTITY.scrub(text)
}

impl Identity {
    fn new(home: Option<String>, users: impl Iterator<Item = String>, hosts: impl Iterator<Item = String>) -> Self {
        let home = home.map(|home| home.trim_end_matches(['/', '\\']).to_owned()).filter(|home| home.len() > 3);
        let home = home.and_then(|home| {
            let parts: Vec<_> = home.split(['/', '\\']).map(escape).collect();
            Regex::new(&format!(r#"(?i)(^|[^\w.]){}($|[/\\"'\s:;,)`])"#, parts.join(r"[/\\]+"))).ok()
        });
        let hosts = hosts.flat_map(|host| [host.clone(), host.split('.').next().unwrap_or_default().to_owned()]);
        let names = hosts
            .map(|host| (host, "HOST"))
            .chain(users.map(|user| (user, "USER")))
            .filter(|(name, _)| name.chars().count() > 2 && !ORDINARY.contains(&name.to_lowercase().as_str()))
            .filter_map(|(name, stand_in)| {
                Some((Regex::new(&format!(r"(?i)(\b|_){}(\b|_)", escape(&name))).ok()?, stand_in))
            })
            .collect();
        Self { home, names }
    }

    fn scrub(&self, text: &str) -> String {
        let mut text = text.to_owned();
        if let Some(home) = &self.home {
            let stand_in = if cfg!(windows) { "%USERPROFILE%" } else { "~" };
            // Twice, because neighbours in a list of paths share the separator between them.
            for _ in 0..2 {
                text = home
                    .replace_all(&text, |found: &Captures| format!("{}{stand_in}{}", &found[1], &found[2]))
                    .into_owned();
            }
        }
        // Logs and folders from other machines name other people.
        let windows_home = pattern!(r#"(?i)\b[a-z]:[/\\]+Users[/\\]+(?:[^/\\"<>|:*?\r\n;]+([/\\])|[^/\\"'\s;]+)"#);
        text = windows_home.replace_all(&text, "%USERPROFILE%$1").into_owned();
        text = pattern!(r#"(^|[^\w.~%])/(?:home|Users)/[^/\s"':;]+"#).replace_all(&text, "$1~").into_owned();
        text = pattern!(r"(/Users/)[^/]+/").replace_all(&text, "${1}USER/").into_owned();
        text = pattern!(r"hostname=[^\s;]+").replace_all(&text, "hostname=HOST").into_owned();
        for (name, stand_in) in &self.names {
            text = name
                .replace_all(&text, |found: &Captures| format!("{}{stand_in}{}", &found[1], &found[2]))
                .into_owned();
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrubbed(home: &str, user: &str, text: &str) -> String {
        Identity::new(Some(home.into()), [user.into()].into_iter(), ["lab-7.example.org".into()].into_iter())
            .scrub(text)
    }

    #[cfg(unix)]
    #[test]
    fn names_go_and_paths_still_work() {
        let text = "/srv/ann/a:/srv/ann/b /data/ann/m.onnx on lab-7; hostname=other ; cannot plan";
        assert_eq!(scrubbed("/srv/ann", "ann", text), "~/a:~/b /data/USER/m.onnx on HOST; hostname=HOST ; cannot plan");
        assert_eq!(scrubbed("/root", "root", "root cause: /root/x /opt/root/x"), "root cause: ~/x /opt/root/x");
    }

    #[test]
    fn other_peoples_homes_go_too() {
        let text = r#"load "C:\Users\Jo Bloggs\app\x.dll" and /home/jo/x.so"#;
        assert_eq!(scrubbed("/srv/ann", "ann", text), r#"load "%USERPROFILE%\app\x.dll" and ~/x.so"#);
    }
}
