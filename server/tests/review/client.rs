//! A browser's requests, without the browser.

use reqwest::blocking::{RequestBuilder, Response};
use reqwest::{Method, Url, header, redirect};
use serde_json::{Value, json};

pub struct Client {
    http: reqwest::blocking::Client,
    pub address: Url,
    pub cookie: String,
}

/// Each server function's name and path.
pub fn functions() -> Vec<(&'static str, &'static str)> {
    // The functions register themselves only if the app is linked in.
    std::hint::black_box(spillway_app::shell);
    let paths = leptos::server_fn::axum::server_fn_paths().map(|(path, _)| path);
    paths
        .map(|path| (path["/api/".len()..].trim_end_matches(|c: char| c.is_ascii_digit()), path))
        .collect()
}

impl Client {
    /// Of the server that this link is for.
    pub fn stranger(link: &str) -> Self {
        let http = reqwest::blocking::Client::builder()
            .redirect(redirect::Policy::none())
            .no_proxy()
            .timeout(None);
        Self { http: http.build().unwrap(), address: link.parse().unwrap(), cookie: String::new() }
    }

    pub fn signed_in(link: &str) -> Self {
        let mut client = Self::stranger(link);
        assert_eq!(client.open(link).status(), 303);
        client
    }

    /// Keeps the cookie that it is given.
    pub fn open(&mut self, link: &str) -> Response {
        let response = self.get(link);
        if let Some(set) = response.headers().get(header::SET_COOKIE) {
            self.cookie = set.to_str().unwrap().split(';').next().unwrap().to_owned();
        }
        response
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, self.address.join(path).unwrap())
            .header(header::COOKIE, &self.cookie)
    }

    pub fn get(&self, path: &str) -> Response {
        self.request(Method::GET, path).send().unwrap()
    }

    pub fn text(&self, path: &str) -> String {
        let response = self.get(path);
        let (status, text) = (response.status(), response.text().unwrap());
        assert_eq!(status, 200, "{path}: {text}");
        text
    }

    pub fn calling(&self, function: &str) -> RequestBuilder {
        let found = functions().into_iter().find(|(name, _)| *name == function);
        self.request(Method::POST, found.unwrap_or_else(|| panic!("no function {function}")).1)
    }

    /// Its answer, or its status and what it said.
    pub fn try_call(&self, function: &str, arguments: &Value) -> Result<Value, (u16, String)> {
        let response = self.calling(function).json(arguments).send().unwrap();
        match response.status().as_u16() {
            200 => Ok(response.json().unwrap()),
            status => Err((status, response.text().unwrap())),
        }
    }

    pub fn call(&self, function: &str, arguments: Value) -> Value {
        self.try_call(function, &arguments)
            .unwrap_or_else(|said| panic!("{function} {arguments}: {said:?}"))
    }

    /// A function that takes a study and a page's query.
    pub fn read(&self, function: &str, study: &str, query: &str) -> Value {
        self.call(function, json!({"name": study, "query": query}))
    }

    pub fn publish(&self, id: &str) {
        let hash = self.call("preview_report", json!({"id": id}))["hash"].take();
        self.call("publish", json!({"id": id, "previewed": hash}));
    }

    /// Starts a report on a study, and publishes it under the study's name.
    pub fn report_on(&self, study: &str) {
        assert_eq!(self.call("start_report", json!({"study": study})), study);
        self.publish(study);
    }

    pub fn invite(&self, name: &str, report: Option<&str>) -> String {
        self.call("add_link", json!({"name": name, "report": report})).as_str().unwrap().to_owned()
    }
}
