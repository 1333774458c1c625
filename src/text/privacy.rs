//! Removes host names, user names and home folders from text that will be shared.

use std::sync::{LazyLock, Mutex, PoisonError};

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
    names: Vec<Name>,
    /// The owners of other home folders, as they were met.
    others: Mutex<Vec<String>>,
    /// The hosts of shared folders that have been met, in that order.
    servers: Mutex<Vec<String>>,
}

struct Name {
    real: String,
    stand_in: &'static str,
    /// Finds a name as a part of a folder's name.
    in_a_folder: Regex,
    /// Finds a name as a word of its own, which is no key and no part of one.
    alone: Regex,
}

static IDENTITY: LazyLock<Identity> = LazyLock::new(|| {
    let variable = |name| std::env::var(name).ok();
    let home = std::env::home_dir();
    let users = ["USER", "USERNAME", "LOGNAME"].map(variable);
    let hosts = [sysinfo::System::host_name().ok(), variable("COMPUTERNAME"), variable("HOSTNAME")];
    let home = home.map(|home| home.to_string_lossy().into_owned());
    Identity::new(home, users.into_iter().flatten(), hosts.into_iter().flatten())
});

/// Free text, such as a log, without this machine's name, its user's name or anybody's home folder.
pub fn scrub(text: &str) -> String {
    IDENTITY.scrub(text)
}

/// Scrubs a command, an option or a name, whose meaning must stay. Only folders are changed, and those of two people
/// stay two.
pub fn scrub_paths(text: &str) -> String {
    if text.contains(['/', '\\']) { IDENTITY.scrub_paths(text) } else { text.to_owned() }
}

/// A scrubbed path with this machine's names in it again.
pub fn restore(path: &str) -> String {
    IDENTITY.names.iter().fold(path.to_owned(), |path, name| path.replace(name.stand_in, &name.real))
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
            .filter_map(|(real, stand_in)| {
                // A user called max is not the operator Max.
                let name = escape(&real);
                let case = if stand_in == "HOST" { "(?i)" } else { "" };
                let in_a_folder = Regex::new(&format!(r"(?i)(\b|_){name}(\b|_)")).ok()?;
                let alone = Regex::new(&format!(r"{case}(^|[^\w./\\-]){name}($|[^\w=./\\-]|\.(?:\s|$))")).ok()?;
                Some(Name { real, stand_in, in_a_folder, alone })
            })
            .collect();
        Self { home, names, others: Mutex::default(), servers: Mutex::default() }
    }

    fn scrub(&self, text: &str) -> String {
        // A log from another machine names its writer, for whom these stand-ins work.
        let text = self.without_homes(text, |windows, _| if windows { "%USERPROFILE%" } else { "~" }.to_owned());
        let text = pattern!(r"hostname=[^\s;]+").replace_all(&text, "hostname=HOST");
        let text = without_servers(&self.without_names(&text), |_| "HOST".to_owned());
        self.names.iter().fold(text, |text, name| name.hide(&name.alone, &text))
    }

    fn scrub_paths(&self, text: &str) -> String {
        let text = self.without_homes(text, |_, owner| format!("~user{}", number_among(&self.others, owner)));
        without_servers(&self.without_names(&text), |server| format!("SERVER{}", number_among(&self.servers, server)))
    }

    /// `other` gives the stand-in for somebody else's home, from whether it is on Windows and whose it is.
    fn without_homes(&self, text: &str, other: impl Fn(bool, &str) -> String) -> String {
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
        let homes = [
            pattern!(r#"(?i)\b[a-z]:[/\\]+Users[/\\]+(?<owner>[^/\\"<>|:*?\r\n;]+)(?<after>[/\\])"#),
            pattern!(r#"(?i)\b[a-z]:[/\\]+Users[/\\]+(?<owner>[^/\\"'\s;]+)"#),
            pattern!(r#"(?<before>^|[^\w.~%])/(?:home|Users)/(?<owner>[^/\s"':;]+)"#),
            pattern!(r"(?<before>/Users/)(?<owner>[^/~]+)(?<after>/)"),
        ];
        for (index, home) in homes.into_iter().enumerate() {
            let hide = |found: &Captures| {
                let part = |name| found.name(name).map_or("", |part| part.as_str());
                let stand_in = Some(other(index < 2, part("owner"))).filter(|stand_in| index < 3 || stand_in != "~");
                format!("{}{}{}", part("before"), stand_in.as_deref().unwrap_or("USER"), part("after"))
            };
            text = home.replace_all(&text, hide).into_owned();
        }
        text
    }

    /// Hides names in the folders of each path. A file's own name is the user's choice, and says what it is.
    fn without_names(&self, text: &str) -> String {
        let path = pattern!(r#"(?:^|[^\w.]|\.\.?)[/\\][^"'\r\n,=]*"#);
        let hide = |part: &Captures| {
            let is_file = part[2].is_empty() && pattern!(r"^\S*\.\w").is_match(&part[1]);
            // What follows a path after a space is no longer a folder.
            let (folder, rest) =
                part[0].split_at(part[0].find(' ').filter(|_| part[2].is_empty()).unwrap_or(part[0].len()));
            let names = self.names.iter().filter(|_| !is_file);
            names.fold(folder.to_owned(), |folder, name| name.hide(&name.in_a_folder, &folder)) + rest
        };
        let folders = |path: &Captures| pattern!(r"([^/\\]+)([/\\]|$)").replace_all(&path[0], hide).into_owned();
        path.replace_all(text, folders).into_owned()
    }
}

fn number_among(met: &Mutex<Vec<String>>, name: &str) -> usize {
    let mut met = met.lock().unwrap_or_else(PoisonError::into_inner);
    let index = met.iter().position(|other| other == name).unwrap_or(met.len());
    if index == met.len() {
        met.push(name.to_owned());
    }
    index + 1
}

/// Hides the host in `\\host\share`, however that is spelt, and the owner of a home folder there.
fn without_servers(text: &str, stand_in: impl Fn(&str) -> String) -> String {
    let share = pattern!(
        r#"(?ix) (?<before> (?: ^ | [\s"'`‘“(\[<=;,] | \w\w: ) \\{2,} | [/\\]\?[/\\]+UNC[/\\]+
                          | (?: ^ | [\s"'`‘“(\[<=;,] | file: | smb: ) // )
           (?<host> \w[\w.$@-]* ) (?<slash> [/\\]+ )
           (?: (?<homes> (?:\w\$[/\\]+)? (?:users|homes?) \$? [/\\]+ ) [^/\\"'\r\n;]+ (?<after> [/\\] ) )?"#
    );
    let hide = |found: &Captures| {
        let is_nobodys = pattern!(r"^(HOST|SERVER\d+|(?i:localhost|wsl\$|wsl\.localhost))$").is_match(&found["host"]);
        let host = if is_nobodys { found["host"].to_owned() } else { stand_in(&found["host"].to_lowercase()) };
        let home = found.name("homes").map(|homes| format!("{}USER{}", homes.as_str(), &found["after"]));
        format!("{}{host}{}{}", &found["before"], &found["slash"], home.unwrap_or_default())
    };
    share.replace_all(text, hide).into_owned()
}

impl Name {
    fn hide(&self, place: &Regex, text: &str) -> String {
        place.replace_all(text, |found: &Captures| format!("{}{}{}", &found[1], self.stand_in, &found[2])).into_owned()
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
    fn a_name_that_is_also_a_word_changes_nothing_but_folders() {
        let max = Identity::new(Some("/srv/max".into()), ["max".into()].into_iter(), ["fast".into()].into_iter());
        for kept in ["cuda:cudnn_conv_use_max_workspace=1", "--max-drop", "max=3", "/m/max_pool.onnx", "min/max/opt"] {
            assert_eq!([max.scrub(kept), max.scrub_paths(kept)], [kept; 2]);
        }
        assert_eq!(
            max.scrub_paths("cpu:label=max,model=/my data/max-fast/m.onnx"),
            "cpu:label=max,model=/my data/USER-HOST/m.onnx"
        );
        assert_eq!(
            max.scrub("max@fast ran Max in /data/max at max_level"),
            "USER@HOST ran Max in /data/USER at max_level"
        );
    }

    #[test]
    fn two_homes_stay_two() {
        let identity = Identity::new(None, std::iter::empty(), std::iter::empty());
        let paths = ["/home/jo/best.onnx", r"C:\Users\Al B\best.onnx", "/home/jo/x", "/mnt/c/Users/cy/best.onnx"];
        let expected = ["~user1/best.onnx", r"~user2\best.onnx", "~user1/x", "/mnt/c/Users/~user3/best.onnx"];
        assert_eq!(paths.map(|path| identity.scrub_paths(path)), expected);
    }

    #[test]
    fn the_host_of_a_shared_folder_goes() {
        let identity = Identity::new(None, std::iter::empty(), std::iter::empty());
        for form in [
            r"\\{}\models\m.onnx",
            r#"load "\\?\UNC\{}\app\x.dll""#,
            r#"{"path": "\\\\{}\\app\\x.dll"}"#,
            r"PATH=C:\a;\\{}\cuda",
            "from //{}/models/m.onnx",
            "file://{}/models",
        ] {
            assert_eq!(identity.scrub(&form.replace("{}", "NAS-7.corp.example")), form.replace("{}", "HOST"));
        }
        assert_eq!(identity.scrub(r"\\nas\c$\Users\Jo B\m.onnx"), r"\\HOST\c$\Users\USER\m.onnx");
        assert_eq!(identity.scrub_paths(r"\\a\m \\b\m \\A\m"), r"\\SERVER1\m \\SERVER2\m \\SERVER1\m");
        for kept in [r"C:\\app\\x.dll", r"\\?\C:\app\x", r"..\\models\\m", "https://example.org/a/b", r"\\wsl$\Debian"]
        {
            assert_eq!(identity.scrub(kept), kept);
        }
    }

    #[test]
    fn other_peoples_homes_go_too() {
        let text = r#"load "C:\Users\Jo Bloggs\app\x.dll" and /home/jo/x.so"#;
        assert_eq!(scrubbed("/srv/ann", "ann", text), r#"load "%USERPROFILE%\app\x.dll" and ~/x.so"#);
    }
}
