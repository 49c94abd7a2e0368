//! A made-up history, and what the watcher says of it.

use crate::watcher::excuses::Excuses;
use crate::watcher::exemptions::{Exemption, Exemptions};
use crate::watcher::judge::judge;
use crate::watcher::record::{Object, Record};

pub const NONE: [&str; 0] = [];

#[derive(Default)]
pub struct History {
    pub records: Vec<Record>,
    pub excuses: Excuses,
}

impl History {
    pub fn push(&mut self, uid: &str, seen: f64, object: Option<Object>) {
        self.records.push(Record {
            uid: uid.into(),
            version: self.records.len() as u64,
            in_order: true,
            seen,
            object,
        });
    }

    /// The limits that were overrun, in order.
    pub fn overruns(&self, withheld: Option<Exemption>) -> Vec<String> {
        let report = judge(&self.records, &self.excuses, Exemptions { withheld });
        let limit = |overrun: &String| overrun.split(' ').next().unwrap().into();
        report.overruns.iter().map(limit).collect()
    }

    /// Asserts that nothing was overrun, but that these limits are without the exemption.
    #[track_caller]
    pub fn assert_needs(&self, exemption: Exemption, limits: &[&str]) {
        assert_eq!(self.overruns(None), NONE);
        assert_eq!(self.overruns(Some(exemption)), limits);
        let documented = include_str!("../../../../docs/contributing/exemptions.md");
        assert!(documented.contains(&format!("`{exemption:?}`")));
    }
}
