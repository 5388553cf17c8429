//! The modules of every crate here depend one way.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::Visit;

type Words = Vec<String>;

/// The paths in one file, with each `use` flattened.
#[derive(Default)]
struct Paths(Vec<Words>);

impl Paths {
    fn flatten(&mut self, mut prefix: Words, tree: &syn::UseTree) {
        match tree {
            syn::UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                self.flatten(prefix, &path.tree);
            }
            syn::UseTree::Group(group) => group.items.iter().for_each(|tree| self.flatten(prefix.clone(), tree)),
            syn::UseTree::Name(syn::UseName { ident }) | syn::UseTree::Rename(syn::UseRename { ident, .. }) => {
                prefix.push(ident.to_string());
                self.0.push(prefix);
            }
            syn::UseTree::Glob(_) => self.0.push(prefix),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.flatten(Words::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.0.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }

    /// Within an inline module, `super` is the file itself.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}
}

/// The modules under `source` that lie on a circle among their siblings, or between two circles.
fn in_circles(source: &Path) -> BTreeSet<String> {
    let mut uses = BTreeMap::<String, BTreeSet<String>>::new();
    for file in walkdir::WalkDir::new(source).into_iter().map(|entry| entry.unwrap().into_path()) {
        if file.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let relative = file.strip_prefix(source).unwrap().with_extension("");
        let mut from: Words = relative.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        from.pop_if(|last| ["mod", "lib", "main"].contains(&last.as_str()));
        let mut paths = Paths::default();
        paths.visit_file(&syn::parse_file(&std::fs::read_to_string(&file).unwrap()).unwrap());
        for words in paths.0 {
            let supers = words.iter().take_while(|word| *word == "super").count();
            let to = match words.first().map(String::as_str) {
                Some("crate") => words[1..].to_vec(),
                Some("super") => [&from[..from.len() - supers], &words[supers..]].concat(),
                _ => continue,
            };
            if let Some(depth) = from.iter().zip(&to).position(|(a, b)| a != b) {
                uses.entry(from[..=depth].join("::")).or_default().insert(to[..=depth].join("::"));
            }
        }
    }
    // A module that uses none of the rest, or that none of them uses, is on no circle.
    loop {
        let before = uses.clone();
        uses.retain(|module, used| {
            used.iter().any(|other| before.contains_key(other)) && before.values().any(|others| others.contains(module))
        });
        if uses.len() == before.len() {
            return uses.into_keys().collect();
        }
    }
}

#[test]
fn no_module_uses_one_that_uses_it() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let crates =
        ["generator", "runtime/admin", "runtime/engine", "runtime/gateway", "runtime/service", "runtime/testkit"];
    let found: Vec<_> = crates
        .iter()
        .flat_map(|name| {
            in_circles(&repository.join(name).join("src")).into_iter().map(move |module| format!("{name}: {module}"))
        })
        .collect();
    assert_eq!(found, [""; 0]);
}

#[test]
fn a_circle_through_a_folder_is_found() {
    let source = tempfile::tempdir().unwrap();
    std::fs::create_dir(source.path().join("b")).unwrap();
    for (file, text) in [
        ("a.rs", "use crate::b::{X, Y};"),
        ("b/inner.rs", "fn f() { super::super::a::g() }"),
        ("c.rs", "use crate::a;"),
    ] {
        std::fs::write(source.path().join(file), text).unwrap();
    }
    assert_eq!(Vec::from_iter(in_circles(source.path())), ["a", "b"]);
}

#[test]
fn the_engine_depends_on_no_driver() {
    let arguments = [
        "tree",
        "--locked",
        "--offline",
        "--package=symbolon-engine",
        "--all-features",
        "--edges=normal",
        "--prefix=none",
    ];
    let output = std::process::Command::new(env!("CARGO")).args(arguments).output().unwrap();
    let tree = String::from_utf8(output.stdout).unwrap();
    let packages: BTreeSet<&str> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(packages.contains("tokio"), "{}", String::from_utf8_lossy(&output.stderr));
    for driver in ["lapin", "sqlx", "axum", "reqwest", "hyper"] {
        assert!(!packages.contains(driver), "{driver}");
    }
}
