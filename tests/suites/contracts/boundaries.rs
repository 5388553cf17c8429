//! What each crate may depend on.

use std::process::Command;

fn assert_free_of(package: &str, forbidden: &[&str]) {
    let arguments = ["tree", "--offline", "--edges", "normal", "--prefix", "none", "--package", package];
    let output = Command::new(env!("CARGO")).args(arguments).output().unwrap();
    let tree = String::from_utf8(output.stdout).unwrap();
    assert!(tree.contains("symbolon-core"), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(tree.lines().find(|line| forbidden.iter().any(|name| line.starts_with(name))), None, "in {package}");
}

#[test]
fn a_model_has_no_protobuf_driver_or_executor() {
    for model in ["practice-model", "catalog-model", "specimen-model"] {
        assert_free_of(model, &["prost", "lapin", "sqlx", "tokio"]);
    }
}

#[test]
fn generated_messaging_and_the_generator_open_no_socket() {
    for package in ["practice-context", "symbolon"] {
        assert_free_of(package, &["lapin", "sqlx", "tokio"]);
    }
}

#[test]
fn a_storage_free_service_has_no_database_driver() {
    assert_free_of("estimates", &["sqlx"]);
}

#[test]
fn only_an_adaptor_names_its_driver() {
    let sources = symbolon_tests::real::repository().join("runtime/service/src");
    for (driver, adaptors) in [
        ("sqlx", &["persistence"][..]),
        ("lapin", &["messaging"]),
        ("axum", &["http"]),
        ("reqwest", &["http", "realtime"]),
    ] {
        let found = Command::new("grep")
            .args(["-rlE", &format!(r"\b{driver}::|use {driver}\b")])
            .arg(&sources)
            .output()
            .unwrap();
        let files = String::from_utf8(found.stdout).unwrap();
        let is_at_home = |file: &str| adaptors.iter().any(|adaptor| file.contains(&format!("/src/adaptors/{adaptor}")));
        assert!(!files.is_empty() && files.lines().all(is_at_home), "{driver}: {files}");
    }
}
