//! The runtime's imports point one way: down the groups of `mod` lines in its `lib.rs`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// `Error` has a variant for the saver's error, whose message gives the storage format's version.
const EXCEPTION: [&str; 2] = ["error", "checkpoint"];

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

/// The first name of each path from the crate's root, outside comments.
fn imports(code: &str) -> Vec<String> {
    let code: String = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let first = |path: &str| path.trim().chars().take_while(|&it| it.is_alphanumeric() || it == '_').collect();
    let names = code.split("crate::").skip(1).flat_map(|path| match path.strip_prefix('{') {
        Some(group) => group.split(['}', ';']).next().unwrap().split(',').map(first).collect(),
        None => vec![first(path)],
    });
    names.collect()
}

#[test]
fn each_module_imports_only_from_its_own_layer_and_those_below() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("../pregel-runtime/src");
    let lib = fs::read_to_string(src.join("lib.rs")).unwrap().replace('\r', "");
    let modules = |group: &str| -> Vec<String> {
        let declared = group.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
        declared.filter_map(|name| Some(name.strip_suffix(';')?.to_owned())).collect()
    };
    let layers: Vec<_> = lib.split("\n\n").map(modules).filter(|layer| !layer.is_empty()).collect();
    assert!(layers.len() > 5, "{layers:?}");

    let mut upward = BTreeSet::new();
    for (depth, module) in layers.iter().enumerate().flat_map(|(depth, layer)| layer.iter().map(move |it| (depth, it)))
    {
        let files = sources(&src.join(module)).into_iter().filter(|file| file.exists());
        for file in files.filter(|file| !file.strip_prefix(&src).unwrap().iter().any(|folder| folder == "tests")) {
            let names = imports(&fs::read_to_string(&file).unwrap());
            let above = names.into_iter().filter(|name| layers[..depth].iter().any(|layer| layer.contains(name)));
            upward.extend(above.map(|name| [module.clone(), name]));
        }
    }
    assert_eq!(upward, BTreeSet::from([EXCEPTION.map(String::from)]));
}
