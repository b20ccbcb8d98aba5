//! Signing in, as in Jupyter: a link carries a token, which is swapped for a cookie.

use anyhow::Result;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use spillway_study::Digest;
use spillway_study::view::{Role, Visitor};
use spillway_workflow::Lab;

use super::files::failure;
use super::origin::Hosts;

const SIGN_IN_PAGE: &str = include_str!("../../assets/sign-in.html");
/// Scripts may be inline because hydration's are. Nothing may come from, or go to, another host.
const CONTENT_POLICY: &str = "default-src 'self' 'unsafe-inline' 'wasm-unsafe-eval'; \
    img-src 'self' data: blob:; form-action 'self'; frame-ancestors 'none'";
/// A cookie has a token for each of a mentor's reports, newest first.
const MOST_TOKENS: usize = 50;
const SEPARATOR: &str = ".";

#[derive(Clone)]
pub struct Access {
    pub lab: Lab,
    pub hosts: Hosts,
    /// The hash of the token that was printed at the start, and its holder's name.
    pub owner: (Digest, String),
}

impl Access {
    /// Browsers share cookies between ports, so each port has its own.
    fn cookie_name(&self) -> String {
        format!("spillway-{}", self.hosts.bound.port())
    }

    fn cookie(&self, value: String) -> Cookie<'static> {
        let cookie = Cookie::build((self.cookie_name(), value)).path("/").permanent();
        cookie.http_only(true).same_site(SameSite::Lax).secure(self.hosts.is_secure()).build()
    }

    fn is_owners(&self, token: &str) -> bool {
        Digest::of(&token) == self.owner.0
    }

    async fn answer(
        &self,
        cookies: CookieJar,
        mut request: Request,
        next: Next,
    ) -> Result<Response> {
        let origin = match self.hosts.check(request.method(), request.headers()) {
            Ok(origin) => origin,
            Err(reason) => return Ok((StatusCode::FORBIDDEN, reason).into_response()),
        };
        let held = cookies
            .get(&self.cookie_name())
            .map(|cookie| cookie.value().to_owned())
            .unwrap_or_default();
        let held = Vec::from_iter(held.split(SEPARATOR).take(MOST_TOKENS));
        let signed_out = || (StatusCode::UNAUTHORIZED, Html(SIGN_IN_PAGE)).into_response();
        if let Some((token, rest)) = split_token(request.uri()) {
            let kept = if self.is_owners(token) {
                Some(vec![token])
            } else {
                self.lab.open_link(token, &held).await?
            };
            return Ok(kept.map_or_else(signed_out, |kept| {
                (cookies.add(self.cookie(kept.join(SEPARATOR))), Redirect::to(&rest))
                    .into_response()
            }));
        }
        let holder = if self.is_owners(held[0]) {
            Some((self.owner.1.clone(), Role::Researcher))
        } else {
            self.lab.holder(&held).await?
        };
        let Some((name, role)) = holder else { return Ok(signed_out()) };
        request.extensions_mut().insert(Visitor { name, role, origin });
        Ok(next.run(request).await)
    }
}

/// An address's token, and the address without it.
fn split_token(address: &Uri) -> Option<(&str, String)> {
    let (tokens, rest): (Vec<_>, Vec<_>) =
        address.query()?.split('&').partition(|pair| pair.starts_with("token="));
    // One slash only: two would name another host.
    let path = address.path().trim_start_matches(['/', '\\']);
    let rest = format!("/{path}?{}", rest.join("&"));
    Some((tokens.first()?.strip_prefix("token=")?, rest.trim_end_matches('?').to_owned()))
}

pub async fn guard(
    State(access): State<Access>,
    cookies: CookieJar,
    request: Request,
    next: Next,
) -> Response {
    let mut response =
        access.answer(cookies, request, next).await.unwrap_or_else(|error| failure(&error));
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // What one person may read must not be kept for the next, by a proxy or a browser.
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

pub async fn sign_out(State(access): State<Access>, cookies: CookieJar) -> impl IntoResponse {
    (cookies.remove(access.cookie(String::new())), Redirect::to("/"))
}
