//! Merges label selectors that differ only in the values that they require. For example, `app=a` and
//! `app=b` become `app in (a,b)`.

use std::collections::{BTreeMap, BTreeSet};

/// The most bytes that the label values may take in a URL. Proxies commonly refuse a URL of 8 KiB.
const LONGEST: usize = 4096;
const ENCODED_COMMA: usize = 3;

/// What selectors must have in common to be merged: the keys of their `key=value` requirements, and all
/// their other requirements.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Form {
    keys: Vec<String>,
    /// The requirements that follow the leading `key=value` ones, as text.
    rest: String,
}

/// The label values that one selector requires, in the order of its form's `keys`.
pub(super) type Values = Vec<String>;

/// Splits a selector into its form and its values. The `key=value` requirements must come first, as they
/// do when a `Selector` is displayed.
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

/// How many selectors from the front of `all` fit in one URL. The first always counts, however long it is.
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
    /// A selector that matches every object that any of `wanted` matches. With several keys it may match
    /// more: merging `app=a,tier=x` and `app=b,tier=y` also matches `app=a,tier=y`.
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
