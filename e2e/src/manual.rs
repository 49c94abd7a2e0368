//! The manual's pages, parsed as GitHub renders them.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::paths;

/// One Markdown file.
pub struct Page {
    pub path: PathBuf,
    pub text: String,
}

/// A code block. One that is only indented has no language.
pub struct Block {
    pub language: Option<String>,
    pub code: String,
}

impl Page {
    /// The page at `path`, from the repository's root.
    pub fn open(path: impl AsRef<Path>) -> Self {
        let path = paths::repository("").join(path);
        let text = fs::read_to_string(&path).unwrap();
        Self { path, text }
    }

    /// The README, the changelog, and every page under `docs/`.
    pub fn all() -> Vec<Self> {
        let mut pending = ["README.md", "CHANGELOG.md", "docs"]
            .map(paths::repository)
            .to_vec();
        let mut pages = Vec::new();
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(fs::read_dir(path).unwrap().map(|it| it.unwrap().path()));
            } else if path.extension().is_some_and(|it| it == "md") {
                pages.push(Self::open(path));
            }
        }
        pages
    }

    fn events(&self) -> Parser<'_> {
        Parser::new_ext(&self.text, Options::ENABLE_TABLES)
    }

    pub fn code_blocks(&self) -> Vec<Block> {
        let (mut blocks, mut events) = (Vec::new(), self.events());
        while let Some(event) = events.next() {
            if let Event::Start(Tag::CodeBlock(kind)) = event {
                let language = match kind {
                    CodeBlockKind::Fenced(language) => Some(language.to_string()),
                    CodeBlockKind::Indented => None,
                };
                blocks.push(Block {
                    language,
                    code: text_until(&mut events, TagEnd::CodeBlock),
                });
            }
        }
        blocks
    }

    /// The code of each block in one language.
    pub fn blocks(&self, language: &str) -> Vec<String> {
        let blocks = self.code_blocks().into_iter();
        blocks
            .filter(|it| it.language.as_deref() == Some(language))
            .map(|it| it.code)
            .collect()
    }

    /// The text outside code blocks and code spans, in pieces.
    pub fn prose(&self) -> Vec<String> {
        let (mut prose, mut events) = (Vec::new(), self.events());
        while let Some(event) = events.next() {
            match event {
                Event::Start(Tag::CodeBlock(_)) => drop(text_until(&mut events, TagEnd::CodeBlock)),
                Event::Text(text) => prose.push(text.to_string()),
                _ => {}
            }
        }
        prose
    }

    /// Where each link and image leads.
    pub fn links(&self) -> Vec<String> {
        let target = |event| match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                Some(dest_url.to_string())
            }
            _ => None,
        };
        self.events().filter_map(target).collect()
    }

    /// The anchor that GitHub gives each heading.
    pub fn anchors(&self) -> Vec<String> {
        let (mut anchors, mut events) = (Vec::new(), self.events());
        while let Some(event) = events.next() {
            if let Event::Start(Tag::Heading { level, .. }) = event {
                let title = text_until(&mut events, TagEnd::Heading(level))
                    .to_lowercase()
                    .replace(' ', "-");
                anchors.push(
                    title.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), ""),
                );
            }
        }
        anchors
    }
}

fn text_until(events: &mut Parser<'_>, end: TagEnd) -> String {
    let inside = events.take_while(|event| *event != Event::End(end));
    let text = |event| match event {
        Event::Text(text) | Event::Code(text) => Some(text.to_string()),
        _ => None,
    };
    inside.filter_map(text).collect()
}
