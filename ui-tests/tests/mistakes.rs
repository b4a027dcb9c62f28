//! Each file in `mistakes/` makes one mistake, and must give the one error in its `.stderr`.
//!
//! `TRYBUILD=overwrite` records the errors anew.

use std::fs;

#[test]
fn each_mistake_gives_its_recorded_error() {
    trybuild::TestCases::new().compile_fail("tests/mistakes/*.rs");
}

#[test]
fn each_mistake_gives_one_error_in_the_users_file() {
    let mut checked = 0;
    for entry in fs::read_dir("tests/mistakes").unwrap() {
        let source = entry.unwrap().path();
        if source.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let text = fs::read_to_string(source.with_extension("stderr")).unwrap();
        let diagnostics = text.lines().filter(|line| line.starts_with("error") || line.starts_with("warning"));
        assert_eq!(diagnostics.count(), 1, "{text}");
        let place = text.lines().find_map(|line| line.trim_start().strip_prefix("--> "));
        assert!(place.is_some_and(|place| place.starts_with("tests/mistakes/")), "{text}");
        // rustc quotes the standard library only where its source is installed.
        assert!(!text.contains("$RUST"), "{text}");
        checked += 1;
    }
    assert!(checked > 0);
}
