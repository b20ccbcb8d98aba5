//! Signing in, as in Jupyter: a link carries a token, which is swapped for a cookie.

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use spillway_study::Digest;

const SIGN_IN_PAGE: &str = include_str!("../../assets/sign-in.html");
/// Scripts may be inline because hydration's are. Nothing may come from, or go to, another host.
const CONTENT_POLICY: &str = "default-src 'self' 'unsafe-inline' 'wasm-unsafe-eval'; \
    img-src 'self' data: blob:; frame-ancestors 'none'";

#[derive(Clone)]
pub struct Access {
    pub token: String,
    /// Browsers share cookies between ports, so each port has its own.
    cookie: String,
}

impl Access {
    pub fn new(port: u16) -> Self {
        Self { token: hex::encode(rand::random::<[u8; 24]>()), cookie: format!("spillway-{port}") }
    }

    /// Compares hashes, so that the time taken says nothing about the token.
    fn accepts(&self, offered: &str) -> bool {
        Digest::of(&offered) == Digest::of(&self.token)
    }
}

/// The cookie would go along with a request from a page on another port of the same host.
fn is_from_elsewhere(headers: &HeaderMap) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    text(header::ORIGIN)
        .is_some_and(|origin| origin.split_once("://").map(|(_, host)| host) != text(header::HOST))
}

pub async fn guard(
    State(access): State<Access>,
    cookies: CookieJar,
    request: Request,
    next: Next,
) -> Response {
    let linked = request
        .uri()
        .query()
        .and_then(|query| query.split('&').find_map(|pair| pair.strip_prefix("token=")));
    let mut response = if linked.is_some_and(|token| access.accepts(token)) {
        let cookie = Cookie::build((access.cookie, access.token))
            .path("/")
            .http_only(true)
            .same_site(SameSite::Lax);
        // One slash only: two would name another host.
        let path = format!("/{}", request.uri().path().trim_start_matches(['/', '\\']));
        (cookies.add(cookie), Redirect::to(&path)).into_response()
    } else if is_from_elsewhere(request.headers()) {
        (StatusCode::FORBIDDEN, "Only Spillway's own pages may ask this.").into_response()
    } else if cookies.get(&access.cookie).is_some_and(|cookie| access.accepts(cookie.value())) {
        next.run(request).await
    } else {
        (StatusCode::UNAUTHORIZED, Html(SIGN_IN_PAGE)).into_response()
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
