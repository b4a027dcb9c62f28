//! Compiles and runs the code in the manual.

pub mod elsewhere;

macro_rules! pages {
    ($($name:ident = $path:literal;)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    macros = "docs/macros.md";
    store = "docs/store.md";
}
