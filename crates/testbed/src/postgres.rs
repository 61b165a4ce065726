//! A private PostgreSQL cluster, in a temporary directory and on a loopback port.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use crate::{Database, free_address, program_or_skip};

/// Waits for its input to end, which it does however this process does, and then removes the cluster.
const JANITOR: &str = r#"read -r _; "$0" stop --mode=immediate; rm -rf "$PGDATA""#;

/// It is removed when this is dropped, or when the process ends.
pub struct Postgres {
    programs: Programs,
    janitor: Child,
    databases: AtomicU32,
}

struct Programs {
    directory: PathBuf,
    data: PathBuf,
    port: u16,
    /// The user and group to run as, since PostgreSQL refuses to run as root.
    account: Option<(u32, u32)>,
}

impl Postgres {
    /// Starts a cluster, or says that the test is skipped.
    pub fn start() -> Option<Self> {
        let debian = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let initdb = program_or_skip("initdb", debian.map(|version| version.path().join("bin")))?;
        let programs = Programs {
            directory: initdb.canonicalize().ok()?.parent()?.into(),
            data: tempfile::Builder::new().prefix("sidetone-postgres").tempdir().expect("a directory").keep(),
            port: free_address().port(),
            account: (id(&["-u"]) == Some(0)).then(unprivileged_account),
        };
        #[cfg(unix)]
        if let Some((user, group)) = programs.account {
            std::os::unix::fs::chown(&programs.data, Some(user), Some(group)).expect("root may give it away");
        }
        let mut janitor = programs.command("sh".into());
        janitor.args(["-c", JANITOR]).arg(programs.directory.join("pg_ctl"));
        let janitor = janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let cluster = Self { janitor: janitor.expect("sh starts"), programs, databases: AtomicU32::new(0) };
        cluster.programs.run("initdb", &["--no-sync", "--auth=trust", "--username=test", "--locale=C", "-EUTF8"]);
        cluster.resume();
        Some(cluster)
    }

    /// Stops it as a crash would.
    pub fn crash(&self) {
        self.programs.run("pg_ctl", &["stop", "--mode=immediate"]);
    }

    /// Starts it again, and waits until it accepts connections.
    pub fn resume(&self) {
        let settings = "-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=500";
        self.programs.run("pg_ctl", &["start", "--log=log", "--options", settings]);
    }

    /// Makes an empty database.
    pub fn database(&self) -> Database {
        let name = format!("test{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.programs.run("createdb", &["--host=127.0.0.1", "--username=test", "--template=template0", &name]);
        Database::at(format!("postgres://test@127.0.0.1:{}/{name}?sslmode=disable", self.programs.port))
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _nothing_more_to_try = self.janitor.wait();
    }
}

impl Programs {
    fn command(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.data).env("PGDATA", &self.data).env("PGPORT", self.port.to_string());
        #[cfg(unix)]
        {
            use std::os::unix::process::CommandExt;
            // In a group of its own, the janitor survives a Ctrl-C.
            command.process_group(0);
            if let Some((user, group)) = self.account {
                command.uid(user).gid(group);
            }
        }
        command
    }

    fn run(&self, name: &str, arguments: &[&str]) {
        let output = self.command(self.directory.join(name)).args(arguments).output().expect("it is installed");
        let log = || std::fs::read_to_string(self.data.join("log")).unwrap_or_default();
        assert!(output.status.success(), "{name} failed: {}\n{}", String::from_utf8_lossy(&output.stderr), log());
    }
}

fn unprivileged_account() -> (u32, u32) {
    let account = ["postgres", "nobody"].iter().find_map(|name| id(&["-u", name]).zip(id(&["-g", name])));
    account.expect("the user `postgres` or `nobody` exists")
}

fn id(arguments: &[&str]) -> Option<u32> {
    String::from_utf8(Command::new("id").args(arguments).output().ok()?.stdout).ok()?.trim().parse().ok()
}
