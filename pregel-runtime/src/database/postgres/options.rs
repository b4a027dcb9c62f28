//! Where a PostgreSQL server is and how to trust it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::failure;
use crate::database::Error;

/// How to reach a PostgreSQL server. A URL converts to this, with the defaults.
///
/// Whenever TLS is used, the server's certificate and host name are verified.
///
/// ```
/// use pregel_runtime::checkpoint::PostgresOptions;
///
/// let options = PostgresOptions::new("postgres://app:secret@db.internal/app?sslmode=require").pool_size(4);
/// assert!(!format!("{options:?}").contains("secret"));
/// ```
#[derive(Clone)]
pub struct PostgresOptions {
    url: String,
    roots: Option<Vec<u8>>,
    pub(super) pool_size: usize,
    pub(super) timeout: Duration,
}

impl PostgresOptions {
    /// Takes a `postgres://` URL, which may have the parameters `sslmode` and `sslrootcert`.
    pub fn new(url: impl Into<String>) -> Self {
        PostgresOptions { url: url.into(), roots: None, pool_size: 16, timeout: Duration::from_secs(30) }
    }

    /// Trusts these PEM certificates, in place of the system's and of `sslrootcert`.
    #[must_use]
    pub fn root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.roots = Some(pem.into());
        self
    }

    /// The most connections to use for calls, at least 1. The default is 16. A saver has one more, for its claims.
    #[must_use]
    pub fn pool_size(mut self, connections: usize) -> Self {
        self.pool_size = connections.max(1);
        self
    }

    /// How long a statement may take, waiting and reconnecting included. The default is 30 seconds.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// No part of the URL goes into an error: in a malformed one, any part may be the password.
    pub(super) fn resolve(&self) -> Result<(Config, MakeRustlsConnect), Error> {
        let malformed = || {
            failure(
                "the URL is malformed or has an unknown parameter; write postgres://user:password@host:port/database, \
                 with special characters percent-encoded",
            )
        };
        if !self.url.starts_with("postgres://") && !self.url.starts_with("postgresql://") {
            return Err(malformed());
        }
        // tokio-postgres knows neither `sslrootcert` nor the modes that verify, so those two are read here.
        let host = self.url.find('@').unwrap_or(0);
        let (address, query) = self.url.split_at(self.url[host..].find('?').map_or(self.url.len(), |at| host + at));
        let (mut mode, mut root_file, mut others) = (None, None, Vec::new());
        for parameter in query.trim_start_matches('?').split('&') {
            match parameter.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", value)) => root_file = Some(percent_decode_str(value).decode_utf8_lossy()),
                _ => others.push(parameter),
            }
        }
        let url =
            if others.is_empty() || query.is_empty() { address.into() } else { [address, &others.join("&")].join("?") };
        let mut config: Config = url.parse().map_err(|_| malformed())?;
        config.ssl_mode(match mode {
            Some("disable") => SslMode::Disable,
            Some("allow" | "prefer") => SslMode::Prefer,
            Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => {
                return Err(failure("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"));
            }
            // Whoever names a root expects it to be checked.
            None if root_file.is_some() || self.roots.is_some() => SslMode::Require,
            None => config.get_ssl_mode(),
        });
        let roots = match (&self.roots, root_file.as_deref()) {
            _ if config.get_ssl_mode() == SslMode::Disable => RootCertStore::empty(),
            (Some(pem), _) => parse_roots(pem)?,
            (None, None | Some("system")) => system_roots(),
            (None, Some(file)) => parse_roots(
                &std::fs::read(file).map_err(|error| failure(format!("cannot read sslrootcert: {error}")))?,
            )?,
        };
        Ok((config, connector(roots)?))
    }
}

fn system_roots() -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
}

fn parse_roots(pem: &[u8]) -> Result<RootCertStore, Error> {
    let invalid = |reason: &dyn fmt::Display| failure(format!("invalid root certificate: {reason}"));
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(pem) {
        roots.add(certificate.map_err(|error| invalid(&error))?).map_err(|error| invalid(&error))?;
    }
    if roots.is_empty() { Err(invalid(&"the PEM text holds none")) } else { Ok(roots) }
}

fn connector(roots: RootCertStore) -> Result<MakeRustlsConnect, Error> {
    // Left to choose a provider, rustls panics in a program that has two and has installed neither.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange; a program can install a provider that has it")]
    let provider = CryptoProvider::get_default().cloned().unwrap_or_else(|| Arc::new(ring::default_provider()));
    let builder = ClientConfig::builder_with_provider(provider);
    let builder = builder.with_safe_default_protocol_versions().map_err(failure)?;
    let mut config = builder.with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(MakeRustlsConnect::new(config))
}

impl<T: AsRef<str>> From<T> for PostgresOptions {
    fn from(url: T) -> Self {
        Self::new(url.as_ref())
    }
}

impl fmt::Debug for PostgresOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut options = f.debug_struct("PostgresOptions");
        options.field("pool_size", &self.pool_size).field("timeout", &self.timeout).finish_non_exhaustive()
    }
}
