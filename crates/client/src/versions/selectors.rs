//! One label selector for several that differ only in the values that they require.

use std::collections::{BTreeMap, BTreeSet};

/// The most bytes that the values may take in a URL. Proxies commonly refuse one of 8 KiB.
const LONGEST: usize = 4096;
const ENCODED_COMMA: usize = 3;

/// What such selectors have in common.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Form {
    keys: Vec<String>,
    /// The other requirements.
    rest: String,
}

/// One for each key.
pub(super) type Values = Vec<String>;

/// Takes apart a selector as it is displayed, which is with its equalities first.
pub(super) fn split(mut selector: &str) -> (Form, Values) {
    let (mut keys, mut values) = (Vec::new(), Vec::new());
    loop {
        let (first, others) = selector.split_once(',').unwrap_or((selector, ""));
        let Some((key, value)) = first.split_once('=').filter(|(_, it)| !it.is_empty()) else {
            let rest = selector.into();
            return (Form { keys, rest }, values);
        };
        keys.push(key.into());
        values.push(value.into());
        selector = others;
    }
}

/// How many of the first can share a list. The very first always can.
pub(super) fn fitting<'a>(all: impl Iterator<Item = &'a Values>) -> usize {
    let mut length = 0;
    let fits = |(index, values): &(usize, &Values)| {
        length += values
            .iter()
            .map(|it| it.len() + ENCODED_COMMA)
            .sum::<usize>();
        *index == 0 || length <= LONGEST
    };
    all.enumerate().take_while(fits).count()
}

impl Form {
    /// A selector that matches all that any of these does. With several keys it may match more.
    pub fn selecting(&self, wanted: &[&Values]) -> String {
        let listings = self.keys.iter().enumerate().map(|(index, key)| {
            let values = wanted.iter().filter_map(|it| Some(it.get(index)?.as_str()));
            let values = Vec::from_iter(BTreeSet::from_iter(values));
            format!("{key} in ({})", values.join(","))
        });
        let rest = Some(self.rest.clone()).filter(|rest| !rest.is_empty());
        Vec::from_iter(listings.chain(rest)).join(",")
    }

    pub fn values_in(&self, labels: &BTreeMap<String, String>) -> Values {
        let value = |key| labels.get(key).cloned().unwrap_or_default();
        self.keys.iter().map(value).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_of_one_form_become_one() {
        let ((form, first), (same, second)) = (
            split("app=a,tier=x,zone in (1,2),!spot"),
            split("app=b,tier=x,zone in (1,2),!spot"),
        );
        assert_eq!(form, same);
        assert_eq!(
            form.selecting(&[&first, &second]),
            "app in (a,b),tier in (x),zone in (1,2),!spot"
        );
        assert_ne!(form, split("app=a,tier=x").0);
    }

    #[test]
    fn a_selector_without_a_value_to_share_stays_as_it_is() {
        for selector in ["app in (a,b)", "app=,tier=x", "gpu"] {
            let (form, values) = split(selector);
            assert_eq!(form.selecting(&[&values]), selector);
        }
    }

    #[test]
    fn a_url_stays_short_and_the_first_is_never_left_out() {
        let of = |length, count| fitting(vec![vec!["a".repeat(length)]; count].iter());
        assert_eq!(
            [of(9, 200), of(61, 200), of(5000, 2), of(1, 0)],
            [200, 64, 1, 0]
        );
    }
}
