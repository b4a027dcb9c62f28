//! Who may call: the checks of the peer, `Host`, `Origin` and credentials.

use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;

use axum::Router;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;
use tower_http::cors::{AllowHeaders, AllowMethods, CorsLayer};

use crate::error::{Error, Refusal, Reply};

type Hook = Box<dyn Fn(Parts) -> Pin<Box<dyn Future<Output = bool> + Send>> + Send + Sync>;

const SHORTEST_TOKEN: usize = 16;

#[derive(Default)]
pub(crate) struct Guard {
    pub token: Option<String>,
    pub hook: Option<Hook>,
    pub hosts: Vec<String>,
    pub origins: Vec<String>,
}

impl Guard {
    pub fn authenticates(&self) -> bool {
        self.token.is_some() || self.hook.is_some()
    }

    /// Refuses options that would not protect, or could never match.
    pub fn check(&self) -> Result<(), Error> {
        let is_weak = |token: &String| token.len() < SHORTEST_TOKEN || !token.bytes().all(|b| b.is_ascii_graphic());
        let is_host = |host: &str| host.parse::<Authority>().is_ok_and(|parsed| parsed.host() == host);
        if self.token.as_ref().is_some_and(is_weak) {
            Err(Error::Invalid(format!("a token needs {SHORTEST_TOKEN} or more ASCII characters, and no space")))
        } else if let Some(host) = self.hosts.iter().find(|host| !is_host(host)) {
            Err(Error::Invalid(format!("{host:?} is not a host; write one such as `graphs.example.com`")))
        } else if let Some(origin) = self.origins.iter().find(|origin| authority_of(origin).is_none()) {
            Err(Error::Invalid(format!("{origin:?} is not an origin; write one such as `http://localhost:5173`")))
        } else if let Some(host) = self.hosts.first().filter(|_| !self.authenticates()) {
            Err(Error::Unprotected(format!("the host name {host}")))
        } else {
            Ok(())
        }
    }

    /// The inspector's files hold no data and need no credentials, which a browser could not send for them.
    pub fn protect(self, api: Router, files: Router) -> Router {
        let origins: Vec<HeaderValue> = self.origins.iter().filter_map(|origin| origin.parse().ok()).collect();
        let guard = Arc::new(self);
        let mut router = api.layer(from_fn_with_state(guard.clone(), authenticate)).merge(files);
        if !origins.is_empty() {
            let cors = CorsLayer::new()
                .allow_origin(origins)
                .allow_methods(AllowMethods::mirror_request())
                .allow_headers(AllowHeaders::mirror_request())
                .expose_headers([header::LOCATION, header::CONTENT_LOCATION]);
            router = router.layer(cors);
        }
        router.layer(from_fn_with_state(guard, check_source))
    }

    /// A page can point a name of its own at this machine, but not `localhost` or an address.
    fn answers_to(&self, host: &str) -> bool {
        match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => address.is_loopback() || self.authenticates(),
            Err(_) => self.hosts.iter().map(String::as_str).chain(["localhost"]).any(|h| h.eq_ignore_ascii_case(host)),
        }
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        let Some(token) = &self.token else { return true };
        let bearer = text(headers, "authorization").and_then(|value| value.split_once(' '));
        let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token);
        bearer
            .into_iter()
            .chain(text(headers, "x-api-key"))
            .any(|given| given.as_bytes().ct_eq(token.as_bytes()).into())
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// The host and port of an origin, which has a scheme and nothing else.
fn authority_of(origin: &str) -> Option<Authority> {
    let uri: Uri = origin.parse().ok()?;
    let (scheme, authority) = (uri.scheme()?, uri.authority()?);
    (origin == format!("{scheme}://{authority}")).then(|| authority.clone())
}

async fn check_source(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Reply<Response> {
    let forbidden = |reason: String| Refusal::new(StatusCode::FORBIDDEN, reason);
    if let Some(ConnectInfo(peer)) = request.extensions().get::<ConnectInfo<SocketAddr>>()
        && !peer.ip().to_canonical().is_loopback()
        && !guard.authenticates()
    {
        return Err(forbidden("a server without `token` or `authenticate` answers only its own machine".into()));
    }
    let given = text(request.headers(), "host").or(request.uri().authority().map(Authority::as_str)).unwrap_or("");
    let host = given.parse::<Authority>().ok().filter(|host| guard.answers_to(host.host()));
    let host = host.ok_or_else(|| forbidden(format!("the Host `{given}` is not allowed; see `Server::allow_host`")))?;
    if let Some(origin) = text(request.headers(), "origin")
        && authority_of(origin) != Some(host)
        && !guard.origins.iter().any(|allowed| allowed == origin)
    {
        return Err(forbidden(format!("the Origin `{origin}` is not allowed; see `Server::allow_origin`")));
    }
    Ok(next.run(request).await)
}

async fn authenticate(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let is_admitted = guard.has_token(&head.headers)
        && match &guard.hook {
            Some(hook) => hook(head.clone()).await,
            None => true,
        };
    if is_admitted {
        return next.run(Request::from_parts(head, body)).await;
    }
    let refusal = Refusal::new(StatusCode::UNAUTHORIZED, "the request's credentials are missing or wrong");
    ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}
