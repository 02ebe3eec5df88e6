//! Replies: pages, redirects, and errors in words for a browser.

use crate::error::{Code, Error, ErrorKind, Result};
use crate::guard::Pause;
use crate::model::Name;
use crate::model::text::{harmless, harmless_lines};
use askama::Template;
use askama::filters::{Escaper, Html};
use hyper::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use std::fmt;
use std::io::Write as _;
use std::time::Instant;

const HTML: &str = "text/html; charset=utf-8";

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; form-action 'self'; \
                      base-uri 'none'; frame-ancestors 'none'";

/// Every response has these. Browsers heed the last one only over https.
const SECURITY_HEADERS: [(&str, &str); 9] = [
    ("content-security-policy", CONTENT_POLICY),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-robots-tag", "noindex"),
    ("strict-transport-security", "max-age=31536000"),
];

/// The escaper of every template: no markup, direction override or invisible character takes effect.
#[derive(Clone, Copy)]
pub struct SafeText;

impl Escaper for SafeText {
    fn write_escaped_str<W: fmt::Write>(&self, page: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(page, &harmless_lines(text))
    }
}

/// What the shared layout template needs.
#[derive(Clone, Default)]
pub struct Layout {
    /// Who is signed in.
    pub person: Option<Name>,
    pub csrf: String,
    /// The page key, if this request has shown it or a code. Forms send it back.
    pub key: String,
    /// The pauses in the person's projects, each with its project.
    pub pauses: Vec<(Name, Pause)>,
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
    /// The reply is held back until this moment. No worker waits meanwhile.
    pub not_before: Option<Instant>,
}

/// Why a form is shown again.
pub struct Problem {
    status: StatusCode,
    pub text: String,
}

#[derive(Template)]
#[template(config = "src/pages/askama.toml", path = "notice.html")]
struct Notice {
    layout: Layout,
    title: &'static str,
    text: String,
}

impl Reply {
    pub fn text(media_type: &str, body: String) -> Self {
        Self { status: StatusCode::OK, headers: HeaderMap::new(), body, not_before: None }
            .with(header::CONTENT_TYPE, media_type)
    }

    pub fn page(page: &impl Template) -> Result<Self> {
        Self::form(page, None)
    }

    /// A page that may be showing a problem, and then has its status.
    pub fn form(page: &impl Template, problem: Option<&Problem>) -> Result<Self> {
        let body = page.render().map_err(|cause| Error::failed(Code::PageFailed, cause.to_string()))?;
        Ok(Self { status: problem.map_or(StatusCode::OK, |problem| problem.status), ..Self::text(HTML, body) })
    }

    pub fn redirect(address: &str) -> Self {
        Self { status: StatusCode::SEE_OTHER, ..Self::text(HTML, String::new()).with(header::LOCATION, address) }
    }

    pub fn into_response(self) -> hyper::Response<String> {
        let mut response = hyper::Response::new(self.body);
        (*response.status_mut(), *response.headers_mut()) = (self.status, self.headers);
        let fixed =
            SECURITY_HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
        response.headers_mut().extend(fixed);
        response
    }

    pub fn with(mut self, name: HeaderName, value: &str) -> Self {
        if let Ok(value) = HeaderValue::from_str(value) {
            self.headers.append(name, value);
        }
        self
    }
}

impl Problem {
    /// Returns the error itself if filling in the form again could not help.
    pub fn of(error: Error) -> Result<Self> {
        let (status, _, text) = explain(&error);
        if status == StatusCode::NOT_FOUND || status.is_server_error() { Err(error) } else { Ok(Self { status, text }) }
    }
}

pub fn no_page() -> Error {
    Error::refused(Code::UnknownPage, "there is no such page")
}

pub fn failure(layout: Layout, error: &Error) -> Reply {
    if error.kind == ErrorKind::Failed {
        let _ = writeln!(std::io::stderr(), "error: a page failed: {}", harmless(&error.to_string()));
    }
    let (status, title, text) = explain(error);
    let body = Notice { layout, title, text }.render().unwrap_or_default();
    Reply { status, ..Reply::text(HTML, body) }
}

/// The status, title and text of an error's page. An error that could name a path, a flag or someone else's
/// project gets a fixed text.
fn explain(error: &Error) -> (StatusCode, &'static str, String) {
    let (status, title, text) = match (error.code, error.kind) {
        (_, ErrorKind::Failed) => (
            StatusCode::SERVICE_UNAVAILABLE,
            "Something went wrong",
            Some("That could not be done. Try again in a moment; if it goes on, the server's log says why."),
        ),
        (Code::UnknownToken, _) => (
            StatusCode::NOT_FOUND,
            "No such request",
            Some(
                "This link is not a request of yours. Check that you copied all of it. \
                 If it is for another of your names, sign out and open it again.",
            ),
        ),
        (Code::UnknownInvitation, _) => (StatusCode::NOT_FOUND, "This invitation is closed", None),
        (
            Code::UnknownPage | Code::UnknownProject | Code::UnknownPerson | Code::UnknownConnection | Code::NotAMember,
            _,
        ) => (StatusCode::NOT_FOUND, "No such page", Some("There is nothing here that you can open.")),
        (Code::CodeRequired, _) => {
            (StatusCode::FORBIDDEN, "A code is needed", Some("This takes a code. Enter one from your authenticator."))
        }
        (Code::WrongHost, _) => (StatusCode::MISDIRECTED_REQUEST, "Wrong address", None),
        (Code::BodyTooLarge, _) => (StatusCode::PAYLOAD_TOO_LARGE, "That was too much", None),
        (Code::TooSlow, _) => (StatusCode::REQUEST_TIMEOUT, "That took too long", None),
        (_, ErrorKind::Input) => (StatusCode::BAD_REQUEST, "That did not work", None),
        (_, ErrorKind::Refused) => (StatusCode::FORBIDDEN, "That was refused", None),
        (_, ErrorKind::TooMany) => (StatusCode::TOO_MANY_REQUESTS, "Try again later", None),
    };
    let own_words = || [Some(&error.message), error.hint.as_ref()].into_iter().flatten().map(|part| sentence(part));
    (status, title, text.map_or_else(|| own_words().collect::<Vec<_>>().join(" "), str::to_owned))
}

fn sentence(text: &str) -> String {
    let mut letters = text.trim_end_matches('.').chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}
