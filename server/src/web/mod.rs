mod access;
mod assets;
mod files;
mod origin;

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use axum::extract::Path;
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Router, middleware};
use leptos::prelude::{LeptosOptions, provide_context};
use leptos_axum::{LeptosRoutes, generate_route_list, render_app_async_with_context};
use spillway_app::{App, shell};
use spillway_study::Digest;
use spillway_study::view::sign_in_url;
use spillway_workflow::{Lab, new_token, person_name};
use tokio::net::TcpListener;
use tower_http::compression::predicate::{DefaultPredicate, NotForContentType, Predicate};
use tower_http::compression::{CompressionLayer, CompressionLevel};

use self::access::Access;
use self::origin::Hosts;
pub use self::origin::PublicUrl;
use crate::arguments::Listen;

/// A bound address, and the token that opens it to whoever started it.
pub struct Site {
    listener: TcpListener,
    hosts: Hosts,
    token: String,
    owner: String,
}

impl Site {
    pub async fn bind(Listen { addr, url, name }: Listen) -> Result<Self> {
        let (owner, listener) = (person_name(&name)?, TcpListener::bind(addr).await);
        let listener = listener
            .with_context(|| format!("cannot listen on {addr}; choose another with --addr"))?;
        let hosts = Hosts { bound: listener.local_addr()?, public: url };
        Ok(Self { listener, hosts, token: new_token(), owner })
    }

    /// A link that signs its holder in and lands on `path`.
    pub fn link(&self, path: &str) -> String {
        let mut address = self.hosts.bound;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let origin =
            self.hosts.public.clone().map_or(format!("http://{address}"), |public| public.origin);
        sign_in_url(&origin, path, &self.token)
    }

    pub async fn serve(self, lab: Lab) -> Result<()> {
        let options = LeptosOptions::builder().output_name("app").build();
        tokio::spawn(lab.clone().work_through_queue());
        tokio::task::spawn_blocking(assets::pack);
        let access = Access {
            lab: lab.clone(),
            hosts: self.hosts,
            owner: (Digest::of(&self.token), self.owner),
        };
        let downloads = Router::new()
            .route("/exports/{name}", get(files::export))
            .route("/files/studies/{name}/{file}", get(files::of_study))
            .route("/files/reports/{id}/{file}", get(files::of_report))
            .with_state(lab.clone());
        let with_lab = move || provide_context(lab.clone());
        let page = {
            let options = options.clone();
            move || shell(options.clone())
        };
        let unless_packed =
            DefaultPredicate::new().and(NotForContentType::const_new("application/zip"));
        let router = downloads
            .route(
                "/pkg/{file}",
                get(async |Path(file): Path<String>, headers| assets::serve(&file, &headers)),
            )
            .route("/sign-out", post(access::sign_out).with_state(access.clone()))
            .leptos_routes_with_context(
                &options,
                generate_route_list(App),
                with_lab.clone(),
                page.clone(),
            )
            .fallback(render_app_async_with_context(with_lab, page))
            .layer(middleware::from_fn_with_state(access, access::guard))
            .layer(
                CompressionLayer::new()
                    .quality(CompressionLevel::Fastest)
                    .compress_when(unless_packed),
            )
            .with_state(options);
        // An answer in several pieces would otherwise wait for the browser to acknowledge the first.
        let listener = self.listener.tap_io(|stream| _ = stream.set_nodelay(true));
        Ok(axum::serve(listener, router).await?)
    }
}
