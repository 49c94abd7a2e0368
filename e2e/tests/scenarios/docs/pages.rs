//! Every page renders, and can be reached.

use std::collections::BTreeSet;

use tranche_e2e::manual::Page;

#[test]
fn every_link_leads_somewhere_and_every_page_is_linked_to() {
    let (mut reached, mut broken) = (BTreeSet::new(), Vec::new());
    for page in Page::all() {
        for link in page.links().iter().filter(|it| !it.starts_with("https:")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.path.clone()
            } else {
                page.path.with_file_name(file)
            };
            if target.exists()
                && (anchor.is_empty() || Page::open(&target).anchors().contains(&anchor.to_owned()))
            {
                reached.extend(target.canonicalize().ok().filter(|_| !file.is_empty()));
            } else {
                broken.push(format!("{link} in {}", page.path.display()));
            }
        }
    }

    assert_eq!(broken, [""; 0]);
    let readme = Page::open("README.md").path;
    for page in Page::all().iter().filter(|page| page.path != readme) {
        assert!(
            reached.contains(&page.path.canonicalize().unwrap()),
            "nothing links to {}",
            page.path.display()
        );
    }
}

/// A fence that is left open swallows the next one, and a table that is malformed shows its bars.
#[test]
fn no_page_shows_its_markup() {
    for page in Page::all() {
        let name = page.path.display();
        for block in page.code_blocks() {
            let is_labelled = block.language.is_some_and(|it| !it.is_empty());
            assert!(
                is_labelled && !block.code.contains("```"),
                "{name}: {}",
                block.code
            );
        }
        for text in page.prose() {
            assert!(
                !text.contains(['|', '`']) && !text.contains("]("),
                "{name}: {text}"
            );
        }
    }
}
