mod access;
mod assets;
mod exports;

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use axum::extract::Path;
use axum::routing::get;
use axum::{Router, middleware};
use leptos::prelude::{LeptosOptions, provide_context};
use leptos_axum::{LeptosRoutes, generate_route_list, render_app_async_with_context};
use spillway_app::{App, shell};
use spillway_workflow::Lab;
use tokio::net::TcpListener;

use self::access::Access;

/// A bound address, and the token that opens it.
pub struct Site {
    listener: TcpListener,
    address: SocketAddr,
    access: Access,
}

impl Site {
    pub async fn bind(address: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind(address).await;
        let listener = listener
            .with_context(|| format!("cannot listen on {address}; choose another with --addr"))?;
        let mut address = listener.local_addr()?;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        Ok(Self { listener, address, access: Access::new(address.port()) })
    }

    /// A link that signs its holder in and lands on `path`.
    pub fn link(&self, path: &str) -> String {
        format!("http://{}{path}?token={}", self.address, self.access.token)
    }

    pub async fn serve(self, lab: Lab) -> Result<()> {
        let options = LeptosOptions::builder().output_name("app").build();
        tokio::spawn(lab.clone().work_through_queue());
        let exports = get(exports::serve).with_state(lab.clone());
        let with_lab = move || provide_context(lab.clone());
        let page = {
            let options = options.clone();
            move || shell(options.clone())
        };
        let router = Router::new()
            .route(
                "/pkg/{file}",
                get(async |Path(file): Path<String>, headers| assets::serve(&file, &headers)),
            )
            .route("/exports/{name}", exports)
            .leptos_routes_with_context(
                &options,
                generate_route_list(App),
                with_lab.clone(),
                page.clone(),
            )
            .fallback(render_app_async_with_context(with_lab, page))
            .layer(middleware::from_fn_with_state(self.access, access::guard))
            .with_state(options);
        Ok(axum::serve(self.listener, router).await?)
    }
}
