//! The HTTP client.

/// An HTTP client. It trusts the private CA too, and follows no redirect, which would carry a key elsewhere.
pub fn builder(ca_file: Option<&std::path::Path>) -> Result<reqwest::ClientBuilder, String> {
    install_tls();
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    let Some(path) = ca_file else { return Ok(client) };
    let trusted = std::fs::read(path).ok().and_then(|pem| reqwest::Certificate::from_pem_bundle(&pem).ok());
    Ok(client.tls_certs_merge(trusted.ok_or("SYMBOLON_CA_FILE is not a readable file of PEM certificates")?))
}

/// Chooses ring for HTTP clients, unless the program has chosen already.
pub(crate) fn install_tls() {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds in a fraction of the time")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
