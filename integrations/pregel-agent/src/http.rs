//! The HTTP client of models and MCP servers.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use rustls::crypto::{CryptoProvider, ring};

/// It trusts the system's certificates. Left to choose a crypto provider, reqwest panics if none is installed.
static TLS: LazyLock<Result<rustls::ClientConfig, rustls::Error>> = LazyLock::new(|| {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange; a program can install a provider that has it")]
    let provider = CryptoProvider::get_default().cloned().unwrap_or_else(|| Arc::new(ring::default_provider()));
    let mut config = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config)
});

pub(crate) fn client() -> Result<reqwest::Client, pregel_runtime::BoxError> {
    let builder = reqwest::Client::builder()
        .tls_backend_preconfigured(TLS.clone()?)
        .connect_timeout(Duration::from_secs(30))
        // A redirect would take Anthropic's `x-api-key` header along to another host.
        .redirect(reqwest::redirect::Policy::none());
    Ok(builder.build()?)
}
