//! No file of a crate imports another in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::Visit;

type Module = Vec<String>;

/// Every path that a file names, in `use` or in place.
#[derive(Default)]
struct Paths(Vec<Module>);

impl Paths {
    fn flatten(&mut self, mut prefix: Module, tree: &syn::UseTree) {
        match tree {
            syn::UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                self.flatten(prefix, &path.tree);
            }
            syn::UseTree::Group(group) => group
                .items
                .iter()
                .for_each(|tree| self.flatten(prefix.clone(), tree)),
            syn::UseTree::Name(syn::UseName { ident })
            | syn::UseTree::Rename(syn::UseRename { ident, .. }) => {
                prefix.push(ident.to_string());
                self.0.push(prefix);
            }
            syn::UseTree::Glob(_) => self.0.push(prefix),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.flatten(Module::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.0.push(
                path.segments
                    .iter()
                    .map(|segment| segment.ident.to_string())
                    .collect(),
            );
        }
        syn::visit::visit_path(self, path);
    }

    /// The only modules within a file are its tests.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn read(folder: &Path, module: &[String], files: &mut BTreeMap<Module, String>) {
    for path in folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let own = (!["lib", "main", "mod"].contains(&stem)).then(|| stem.to_owned());
        let module = [module, own.as_slice()].concat();
        if path.is_dir() {
            read(&path, &module, files);
        } else if path.extension().is_some_and(|it| it == "rs") {
            files.insert(module, std::fs::read_to_string(&path).unwrap());
        }
    }
}

/// The file that `path` leads to from the file `from`, if it stays within the crate.
fn resolve(files: &BTreeMap<Module, String>, from: &Module, path: &[String]) -> Option<Module> {
    let mut at = from.clone();
    for segment in path {
        match segment.as_str() {
            "crate" => at.clear(),
            "super" => drop(at.pop()),
            "self" => {}
            _ => match [&at[..], std::slice::from_ref(segment)].concat() {
                inner if files.contains_key(&inner) => at = inner,
                _ => break,
            },
        }
    }
    (at != *from).then_some(at)
}

/// The files that are in a circle, or that lead to one.
fn in_circles(files: &BTreeMap<Module, String>) -> Vec<String> {
    let imports = |(module, text): (&Module, &String)| {
        let mut paths = Paths::default();
        paths.visit_file(&syn::parse_file(text).unwrap());
        let imported: BTreeSet<_> = paths
            .0
            .iter()
            .filter_map(|path| resolve(files, module, path))
            .collect();
        (module.clone(), imported)
    };
    let mut left: BTreeMap<_, _> = files.iter().map(imports).collect();
    while let Some((leaf, _)) = left
        .iter()
        .find(|(_, imported)| imported.iter().all(|it| !left.contains_key(it)))
    {
        left.remove(&leaf.clone());
    }
    left.keys().map(|module| module.join("::")).collect()
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    for name in [
        "crates/api",
        "crates/client",
        "crates/manifest",
        "crates/planner",
        "crates/protocol",
        "crates/sim",
        "e2e",
        "policy",
        "companion-controller",
        "playground",
    ] {
        let mut files = BTreeMap::new();
        read(
            &Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("../..")
                .join(name)
                .join("src"),
            &[],
            &mut files,
        );
        assert!(files.len() > 3);
        assert_eq!(in_circles(&files), [""; 0], "in {name}");
    }
}

#[test]
fn a_child_that_imports_from_its_parent_is_a_circle() {
    let files = [
        (vec!["plan"], "fn run() { steps::next() }"),
        (vec!["plan", "steps"], "use super::{Pass};"),
    ];
    let files =
        files.map(|(module, text)| (module.into_iter().map(String::from).collect(), text.into()));
    assert_eq!(in_circles(&files.into()), ["plan", "plan::steps"]);
}
