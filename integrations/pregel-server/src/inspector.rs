//! The inspector's files, which are part of the binary.

use axum::Router;
use axum::extract::OriginalUri;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// Nothing inline and nothing from elsewhere, so even text that became markup could not run.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! files {
    ($($name:literal: $kind:expr,)*) => {
        [$((concat!("/inspector/", $name), $kind, include_str!(concat!("../inspector/", $name)))),*]
    };
}

fn file(kind: &'static str, text: impl IntoResponse) -> impl IntoResponse {
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, text)
}

/// Under a prefix, the page's address has no final slash, so its links start from the prefix's last segment.
async fn page(OriginalUri(uri): OriginalUri) -> impl IntoResponse {
    let last = percent_decode_str(uri.path().rsplit('/').next().unwrap_or_default()).decode_utf8_lossy();
    let last = utf8_percent_encode(&last, const { &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.') });
    let base = format!("\"./{last}/inspector/").replace("//", "/");
    file("text/html; charset=utf-8", include_str!("../inspector/index.html").replace("\"./inspector/", &base))
}

pub(crate) fn router() -> Router {
    let files = files! {
        "api.js": SCRIPT,
        "detail.js": SCRIPT,
        "diagram.js": SCRIPT,
        "dom.js": SCRIPT,
        "form.js": SCRIPT,
        "live.js": SCRIPT,
        "main.js": SCRIPT,
        "thread.js": SCRIPT,
        "timeline.js": SCRIPT,
        "vendor/dagre.js": SCRIPT,
        "icon.svg": "image/svg+xml",
        "style.css": "text/css; charset=utf-8",
    };
    let router = Router::new().route("/", get(page));
    files.into_iter().fold(router, |router, (path, kind, text)| router.route(path, get(async move || file(kind, text))))
}
