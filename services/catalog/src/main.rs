//! Runs `catalog`.

#[tokio::main]
async fn main() -> Result<(), symbolon_runtime::StartError> {
    catalog::service().run().await
}
