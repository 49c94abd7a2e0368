//! Command lines as a user would type them, with kubectl, helm and the plugin on PATH.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::process::Process;
use crate::{paths, wait};

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output();
        let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        Self {
            code: output.status.code().expect("an exit code"),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    /// The output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).expect("JSON")
    }

    /// All that a command printed, which must have failed with this code.
    #[track_caller]
    pub fn failed(self, code: i32) -> String {
        let printed = self.stdout + &self.stderr;
        assert_eq!(self.code, code, "{printed}");
        printed
    }
}

/// A command in the background. Dropping it kills it.
pub struct Job {
    pub(crate) process: Process,
    pub(crate) log: PathBuf,
}

impl Job {
    /// All that it has printed so far.
    pub fn printed(&self) -> String {
        fs::read_to_string(&self.log).expect("read a job's output")
    }

    /// Waits until it has printed `words`, and fails at once if it ends without them.
    #[track_caller]
    pub fn await_words(&mut self, words: &str) {
        wait::until(&format!("a command to print {words:?}"), || {
            self.process.exited().is_some() || says(&self.printed(), words)
        });
        assert_says(&self.printed(), &[words]);
    }

    pub fn is_running(&mut self) -> bool {
        self.process.exited().is_none()
    }

    /// Waits until it exits, which must be with this code, and returns all that it printed.
    #[track_caller]
    pub fn await_exit(mut self, code: i32) -> String {
        let status = wait::value("a command to end", || self.process.exited());
        assert_eq!(status.code(), Some(code), "{}", self.printed());
        self.printed()
    }
}

/// A path in the repository, as one word of a command line.
pub fn quoted(path: &str) -> String {
    format!("'{}'", paths::repository(path).display())
}

fn says(text: &str, words: &str) -> bool {
    let flat = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    flat(text).contains(&flat(words))
}

/// Asserts that `text` has each phrase, however it is wrapped or aligned.
#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(says(text, phrase), "{phrase:?} is not in:\n{text}");
    }
}
