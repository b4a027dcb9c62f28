//! The `#[tool]` macro of `pregel-agent`, which documents it.

mod generate;
mod parse;

use proc_macro::TokenStream;
use quote::quote;

/// Defined in `pregel-agent-macros`.
#[proc_macro_attribute]
pub fn tool(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let mut function = syn::parse_macro_input!(item as syn::ItemFn);
    // The function is emitted even after an error, so that its callers and the editor keep working.
    let tool = match parse::tool(&attribute.into(), &mut function) {
        Ok(tool) => generate::tool(&function, &tool),
        Err(error) => error.to_compile_error(),
    };
    quote!(#function #tool).into()
}
