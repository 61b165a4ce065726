//! How a server is offered over HTTP: on a listener of its own, or mounted in another app.

use std::convert::Infallible;
use std::io;
use std::net::TcpListener;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response};

use super::body::Body;
use super::endpoint::{Access, Endpoint};
use super::listen::{self, bind};
use super::socket::Socket;
use crate::server::{Core, Server};
use crate::telemetry::operator::banner;
use crate::transport::http::auth::Auth;

impl<S> Server<S> {
    /// Serves HTTP at the path `/mcp` until SIGINT, SIGTERM, SIGQUIT or SIGHUP arrives.
    ///
    /// `address` is `HOST:PORT`, or a port alone for `127.0.0.1`. There is no TLS and no authentication; use
    /// [`http`](Self::http) to require tokens.
    pub async fn serve_http(self, address: impl ToString) -> io::Result<()> {
        self.http().serve(bind(address)?).await
    }

    /// Starts setting up HTTP with options, such as authentication, or for mounting in another web application.
    pub fn http(&self) -> Http {
        Http { core: self.core.clone(), access: Access::default() }
    }
}

/// The options for serving HTTP, from [`Server::http`].
///
/// By default a request's `Host` must be `localhost` or an IP address, and its `Origin`, if it has one, must be on
/// loopback. That keeps web pages from reaching a local server through a name that they control.
#[must_use]
pub struct Http {
    core: Arc<Core>,
    access: Access,
}

impl Http {
    /// Also accepts this `Host`, such as `mcp.example.com`, on any port. `*` accepts every one.
    pub fn allow_host(mut self, host: &str) -> Self {
        self.access.guard.allow_host(host);
        self
    }

    /// Also accepts requests from web pages of this `Origin`, such as `https://app.example.com`, and sends the CORS
    /// headers that they need. Those do not allow cookies.
    ///
    /// `*` does so for every one, which lets any web page use a server that has no authentication.
    pub fn allow_origin(mut self, origin: &str) -> Self {
        self.access.guard.allow_origin(origin);
        self
    }

    /// Requires a bearer token with every request. It also [allows the host](Self::allow_host) in the public URL that
    /// `auth` was given.
    pub fn auth(mut self, auth: Auth) -> Self {
        self.access.guard.allow_host(auth.host());
        self.access.auth = Some(auth);
        self
    }

    /// Tells apart callers that are not authenticated, so that each has limits of its own. `name` gives a request's
    /// caller a name, such as its address or its API key. By default each session or connection counts as one caller.
    ///
    /// The name grants nothing: handlers still see an anonymous caller. `name` must not block.
    pub fn name_callers(mut self, name: impl Fn(&Parts) -> Option<String> + Send + Sync + 'static) -> Self {
        self.access.name_caller = Some(Box::new(name));
        self
    }

    /// Serves at `/mcp` until SIGINT, SIGTERM, SIGQUIT or SIGHUP arrives, and prints its address on stderr.
    ///
    /// After the signal, running work gets the limit `http_drain` (5 s by default) to finish, and then this returns.
    ///
    /// Connections are read on threads of their own, and handlers run on the current runtime. The signal handlers stay
    /// installed afterwards. Dropping the future acts as a signal does.
    pub async fn serve(self, listener: TcpListener) -> io::Result<()> {
        banner(format_args!("Serving MCP at http://{}{}", listener.local_addr()?, listen::PATH));
        listen::serve(Endpoint::new(&self.core, self.access, false), listener, None).await
    }

    /// As [`serve`](Self::serve), but it prints no address, and stops when `shutdown` completes instead of at a signal.
    pub async fn serve_until(self, listener: TcpListener, shutdown: impl Future<Output = ()> + Send) -> io::Result<()> {
        listen::serve(Endpoint::new(&self.core, self.access, false), listener, Some(Box::pin(shutdown))).await
    }

    /// A tower service, to mount with axum's `route_service`.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime. Handlers run on the one that is current here.
    pub fn into_service(self) -> HttpService {
        let endpoint = Endpoint::new(&self.core, self.access, true);
        let socket = Socket::new(endpoint.budget(), None);
        HttpService(Arc::new((endpoint, socket)))
    }
}

impl std::fmt::Debug for Http {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Http")
            .field("guard", &self.access.guard)
            .field("auth", &self.access.auth)
            .finish_non_exhaustive()
    }
}

/// The MCP endpoint as a tower service. It answers at whatever path it is mounted on.
///
/// If you use [`Auth`], also mount the service at [`Auth::metadata_path`]. If you do not, your application's own
/// authentication can put a [`Caller`](crate::Caller) in the request's extensions, and that is taken as the caller.
/// Handlers get the other extensions from [`Context::extension`](crate::Context::extension).
///
/// Some protections are then up to your application. It must set a timeout for headers and a cap on connections, and if
/// it blocks its runtime, pings and cancellations are delayed. The service cannot see connections, so all anonymous
/// modern requests share one caller's limits unless [`Http::name_callers`] tells them apart.
#[derive(Clone)]
pub struct HttpService(Arc<(Arc<Endpoint>, Socket)>);

impl HttpService {
    /// Refuses new requests, ends subscriptions, and winds down work in flight.
    ///
    /// Await it in the app's graceful shutdown, which open streams would otherwise hold up for ever.
    pub async fn shutdown(&self) {
        let (endpoint, _) = &*self.0;
        endpoint.wind_down().await;
    }
}

impl<B> tower_service::Service<Request<B>> for HttpService
where
    B: http_body::Body<Data = Bytes> + Send + Unpin + 'static,
{
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Body>, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let service = self.0.clone();
        Box::pin(async move {
            let (endpoint, socket) = &*service;
            Ok(endpoint.handle(request, socket).await)
        })
    }
}

impl std::fmt::Debug for HttpService {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HttpService").finish_non_exhaustive()
    }
}
