//! The `symbolon-admin` program.

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::process::ExitCode {
    symbolon_admin::run().await
}
