//! The manual's pages can be reached, their links lead somewhere, and something compiles their code.

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// Each page, as `docs/name.md`.
fn pages() -> Vec<String> {
    let names = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let pages: Vec<_> = names.map(|name| format!("docs/{}", name.display())).filter(|it| it.ends_with(".md")).collect();
    assert!(!pages.is_empty());
    pages
}

fn anchor(heading: &str) -> String {
    let is_kept = |letter: &char| letter.is_alphanumeric() || " -_".contains(*letter);
    heading.trim_start_matches('#').trim().to_lowercase().chars().filter(is_kept).collect::<String>().replace(' ', "-")
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for page in pages().into_iter().chain(["README.md".into()]) {
        let (path, text) = (root().join(&page), read(&root().join(&page)));
        let prose: String = text.split("```").step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.parent().unwrap().join(file) };
            let has_heading = || read(&target).lines().any(|line| line.starts_with('#') && anchor(line) == wanted);
            assert!(target.exists() && (wanted.is_empty() || has_heading()), "{page} links to {link}");
        }
    }
}

#[test]
fn every_page_is_in_the_readme_and_its_code_is_a_doctest() {
    let readme = read(&root().join("README.md"));
    let crates = ["tests", "integrations/pregel-agent", "integrations/pregel-server", "integrations/pregel-temporal"];
    let included = crates.map(|folder| read(&root().join(folder).join("src/lib.rs"))).concat();
    for page in pages() {
        assert!(readme.contains(&format!("({page})")), "the README does not list {page}");
        let has_code = read(&root().join(&page)).contains("```rust");
        assert!(!has_code || included.contains(&format!("{page}\"")), "nothing compiles {page}");
    }
}
