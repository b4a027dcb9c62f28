//! A span together with its subscriber, so that both can be taken to another thread.

use tracing::dispatcher::{self, DefaultGuard};
use tracing::span::EnteredSpan;
use tracing::{Dispatch, Span};

pub(super) struct Place {
    dispatch: Dispatch,
    span: Span,
    /// Whether `span` was made for this place, and is not the one around it.
    is_own: bool,
}

/// A span is left before its subscriber is, so the fields keep this order.
pub(crate) struct Entered {
    _span: EnteredSpan,
    _dispatch: DefaultGuard,
}

impl Place {
    /// In `span`, or where the caller is if the subscriber filters that span out.
    pub(super) fn inside(span: Span) -> Self {
        let is_own = !span.is_disabled();
        let span = if is_own { span } else { Span::current() };
        Place { dispatch: dispatcher::get_default(Dispatch::clone), span, is_own }
    }

    pub(super) fn enter(&self) -> Entered {
        let dispatch = dispatcher::set_default(&self.dispatch);
        Entered { _span: self.span.clone().entered(), _dispatch: dispatch }
    }

    pub(super) fn record(&self, field: &str, value: &str) {
        if self.is_own {
            self.span.record(field, value);
        }
    }
}

impl Drop for Place {
    /// `tracing-subscriber` releases a span's parent through the thread's default subscriber.
    fn drop(&mut self) {
        dispatcher::with_default(&self.dispatch, || self.span = Span::none());
    }
}

/// Makes `job` run in the caller's span and under the caller's subscriber, whichever thread runs it.
#[inline]
pub(crate) fn carry<T>(job: impl FnOnce() -> T + Send) -> impl FnOnce() -> T + Send {
    let place = super::has_subscriber().then(|| Box::new(Place::inside(Span::none())));
    move || {
        let _entered = place.as_deref().map(Place::enter);
        job()
    }
}
