//! Writing to the user's terminal.

use std::io::{self, Write};
use std::sync::OnceLock;

use jiff::Timestamp;

/// What each command in a message needs at its end, to reach the cluster that the user named.
static CLUSTER_FLAGS: OnceLock<String> = OnceLock::new();

/// Takes each flag that chose the cluster, with its value.
pub fn name_the_cluster(flags: impl IntoIterator<Item = (&'static str, String)>) {
    let flags = flags
        .into_iter()
        .filter_map(|(flag, value)| Some(format!(" {flag} {}", shlex::try_quote(&value).ok()?)));
    CLUSTER_FLAGS.get_or_init(|| flags.collect());
}

/// Rewrites each `kubectl` command that `text` has between backticks. Text from the cluster may have stray backticks.
fn map_commands(text: &str, rewrite: impl Fn(&str) -> String) -> String {
    let mut parts = text.split("`kubectl ");
    let before = parts.next().unwrap_or_default().to_owned();
    parts.fold(before, |done, part| match part.split_once('`') {
        Some((arguments, after)) => format!(
            "{done}`{}`{after}",
            rewrite(&format!("kubectl {arguments}"))
        ),
        None => format!("{done}`kubectl {part}"),
    })
}

/// A message, with its commands made ready to paste.
pub fn pasteable(text: &str) -> String {
    let flags = CLUSTER_FLAGS.get().map_or("", String::as_str);
    plain(&map_commands(text, |command| format!("{command}{flags}")))
}

/// Text from the cluster stays text: it cannot move the cursor or change the colour.
pub fn plain(text: &str) -> String {
    text.chars()
        .map(|c| {
            if c.is_control() && c != '\n' {
                '\u{fffd}'
            } else {
                c
            }
        })
        .collect()
}

pub fn say(text: &str) -> anyhow::Result<()> {
    show(&plain(text))
}

/// Prints text with our own colours in it, which are left out of a pipe or with NO_COLOR.
pub fn show(styled: &str) -> anyhow::Result<()> {
    Ok(writeln!(anstream::stdout(), "{}", styled.trim_end())?)
}

/// A title, with text beside it that is wrapped to 80 columns. A command stays on one line.
pub fn field(title: &str, text: &str) -> String {
    let (title, indent) = (format!("{title:<11}"), " ".repeat(11));
    let layout = textwrap::Options::new(80)
        .initial_indent(&title)
        .subsequent_indent(&indent)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(!text.contains("`kubectl "));
    let unbroken = map_commands(&pasteable(text), |command| command.replace(' ', "\u{a0}"));
    textwrap::fill(&unbroken, layout).replace('\u{a0}', " ")
}

pub fn report(error: &anyhow::Error) {
    // A reader such as `head` has seen all that it wants.
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return;
    }
    eprintln!("error: {}", pasteable(&explain(error)));
}

/// An error and its causes, on one line.
pub fn explain(error: &anyhow::Error) -> String {
    let mut causes: Vec<String> = Vec::new();
    for cause in error.chain() {
        if let Some(kube::Error::Api(status)) = cause.downcast_ref() {
            causes.push(status.message.clone());
            break;
        }
        // Some errors repeat their cause.
        let text = cause.to_string();
        if !causes.last().is_some_and(|last| last.contains(&text)) {
            causes.push(text);
        }
    }
    plain(&causes.join(": "))
}

/// Rows with their columns lined up, as kubectl prints them.
pub fn table(rows: &[Vec<String>]) -> anyhow::Result<String> {
    let mut writer = tabwriter::TabWriter::new(Vec::new()).padding(3);
    for row in rows {
        let cells: Vec<_> = row
            .iter()
            .map(|cell| plain(cell).replace('\n', " "))
            .collect();
        writeln!(writer, "{}", cells.join("\t"))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// How long ago something was, in one unit, as kubectl prints an age.
pub fn age(then: Timestamp, now: Timestamp) -> String {
    match now.duration_since(then).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_names_the_cluster_whatever_backticks_come_before_it() {
        name_the_cluster([
            ("--context", "prod".into()),
            ("--kubeconfig", "my file".into()),
        ]);
        assert_eq!(
            pasteable("no option `fast. Run `kubectl a` or `kubectl b`, not `kubectl c"),
            "no option `fast. Run `kubectl a --context prod --kubeconfig 'my file'` \
             or `kubectl b --context prod --kubeconfig 'my file'`, not `kubectl c"
        );
    }
}
