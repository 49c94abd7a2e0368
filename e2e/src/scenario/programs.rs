//! Commands whose exit code matters, or that run while a release goes on.

use super::Scenario;
use crate::terminal::{Job, Ran};
use crate::wait;

impl Scenario {
    pub fn sh(&self, line: &str) -> Ran {
        self.cluster.sh(line)
    }

    pub fn start_job(&self, command: &str) -> Job {
        self.cluster.start_job(command)
    }

    /// Runs `kubectl replace`, and again if a status write comes between its read and its write.
    pub fn replace(&self, args: &str) -> Ran {
        let line = format!("kubectl replace {args} -n {}", self.namespace);
        wait::value("kubectl replace to meet no conflict", || {
            Some(self.sh(&line)).filter(|ran| !ran.stderr.contains("the object has been modified"))
        })
    }

    /// Runs `kubectl tranche` in the namespace.
    pub fn tranche(&self, args: &str) -> Ran {
        self.sh(&self.tranche_line(args))
    }

    pub fn start_tranche(&self, args: &str) -> Job {
        self.start_job(&self.tranche_line(args))
    }

    pub fn tranche_line(&self, args: &str) -> String {
        format!("kubectl tranche {args} -n {}", self.namespace)
    }

    /// Writes a file that goes when the cluster does, and returns its path.
    pub fn write(&self, name: &str, contents: &str) -> String {
        let name = format!("{}-{name}", self.namespace);
        self.cluster.file(&name, contents).display().to_string()
    }
}
