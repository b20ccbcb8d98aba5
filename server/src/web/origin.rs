//! The names that the server answers to, and the pages that may ask it anything.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, Uri, header};
use spillway_study::{InputError, input_error};

/// Where others reach the server, such as through a proxy.
#[derive(Clone)]
pub struct PublicUrl {
    /// As a browser writes it: in lower case, and without the scheme's own port.
    pub origin: String,
    host: String,
}

impl FromStr for PublicUrl {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        let url: Option<Uri> = text.to_lowercase().parse().ok();
        let parts =
            url.as_ref().filter(|url| url.path() == "/" && url.query().is_none()).and_then(|url| {
                let (scheme, host) = (url.scheme_str()?, url.host()?);
                let usual =
                    [("http", 80), ("https", 443)].into_iter().find(|(own, _)| *own == scheme)?.1;
                let port =
                    url.port_u16().filter(|port| *port != usual).map(|port| format!(":{port}"));
                Some(Self {
                    origin: format!("{scheme}://{host}{}", port.unwrap_or_default()),
                    host: host.to_owned(),
                })
            });
        parts.ok_or(input_error!(
            "give a scheme and a host with no path, such as https://lab.example.org"
        ))
    }
}

#[derive(Clone)]
pub struct Hosts {
    pub bound: SocketAddr,
    pub public: Option<PublicUrl>,
}

impl Hosts {
    /// The origin that links for other people start with, or why the request is refused.
    pub fn check(&self, method: &Method, headers: &HeaderMap) -> Result<String, &'static str> {
        let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = text(header::HOST.as_str()).unwrap_or_default();
        // Anyone can point a name of their own at this address, and then run their pages under it.
        if !host.parse().is_ok_and(|host: Authority| self.answers_to(&host.host().to_lowercase())) {
            return Err(
                "Spillway does not answer to this host name. To serve it under one, start it with --url.",
            );
        }
        let public = self.public.as_ref().map(|public| &*public.origin);
        // The cookie would go along with a request from a page on another port of the same host.
        let is_foreign = text(header::ORIGIN.as_str()).is_some_and(|origin| {
            Some(origin) != public && origin.strip_prefix("http://") != Some(host)
        });
        let follows_link =
            *method == Method::GET && text("sec-fetch-dest").is_none_or(|kind| kind == "document");
        if is_foreign
            || !follows_link && matches!(text("sec-fetch-site"), Some("cross-site" | "same-site"))
        {
            return Err("Only Spillway's own pages may ask this.");
        }
        Ok(public.map_or_else(|| format!("http://{host}"), str::to_owned))
    }

    /// At any port, since a tunnel may have another.
    fn answers_to(&self, host: &str) -> bool {
        match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(ip)
                if ip.is_loopback()
                    || ip == self.bound.ip()
                    || self.bound.ip().is_unspecified() =>
            {
                true
            }
            _ => {
                host == "localhost"
                    || self.public.as_ref().is_some_and(|public| public.host == host)
            }
        }
    }

    /// Whether browsers reach the server by TLS, so that its cookie should travel no other way.
    pub fn is_secure(&self) -> bool {
        self.public.as_ref().is_some_and(|public| public.origin.starts_with("https:"))
    }
}
