//! Moves bytes for servers and clients, and knows nothing of methods. Serving HTTP is in `crate::http`.

#[cfg(feature = "client-stdio")]
mod client;
mod inbound;
#[cfg(any(feature = "client", feature = "jwt"))]
pub(crate) mod requester;
pub(crate) mod shutdown;
mod stdio;
mod stream;
