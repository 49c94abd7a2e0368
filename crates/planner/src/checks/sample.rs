//! The nodes that a check looks at.

use jiff::Timestamp;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UpdatedNode {
    pub name: String,
    /// When the node's new pod was created, or had its scheduling gate removed. The `otherPods` check stores
    /// the start of its comparison here instead.
    pub since: Timestamp,
}

/// Up to `most` of `items`, evenly spaced from the first to the last.
pub(crate) fn spread<T: Clone>(items: &[T], most: usize) -> Vec<T> {
    let (count, last) = (most.min(items.len()), items.len().saturating_sub(1));
    let place = |index: usize| (index * last).checked_div(count - 1).unwrap_or(0);
    (0..count)
        .map(|index| items[place(index)].clone())
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_sample_has_both_ends_and_no_item_twice() {
        let of = |count, most| super::spread(&Vec::from_iter(0..count), most);
        assert_eq!(
            [of(0, 3), of(2, 3), of(4, 3), of(101, 3), of(9, 1)],
            [&[][..], &[0, 1], &[0, 1, 3], &[0, 50, 100], &[0]]
        );
    }
}
