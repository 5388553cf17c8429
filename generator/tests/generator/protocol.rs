//! The runtime's structs for the `.proto` files that the generator ships.

use std::path::Path;

use prost_build::{Config, Module};

const FILES: [&str; 2] = ["symbolon/v1/envelope.proto", "symbolon/v1/checkpoint.proto"];

/// They are committed, so that building the runtime needs no Protobuf compiler.
#[test]
fn the_runtimes_structs_are_those_of_the_shipped_files() {
    let generator = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = protox::compile(FILES, [generator.join("proto")]).unwrap().file;
    let requests = files.into_iter().map(|mut file| {
        if file.package() != "symbolon.v1" {
            return (Module::from_parts(["imported"]), file);
        }
        // Of the options, only `Visibility` travels in an envelope. The two envelopes of views are read like any other.
        let is_options = file.name().ends_with("options.proto");
        file.message_type
            .retain(|message| !is_options && !["CheckpointQuery", "CheckpointReply"].contains(&message.name()));
        file.enum_type.retain(|values| values.name() == "Visibility");
        file.source_code_info = None;
        (Module::from_parts(["protocol"]), file)
    });
    let mut config = Config::new();
    config.bytes(["."]).format(false);
    // A reader stores it with its progress.
    config.message_attribute("symbolon.v1.Checkpoint", "#[derive(serde::Serialize, serde::Deserialize)]");
    let expected = config.generate(requests.collect()).unwrap().remove(&Module::from_parts(["protocol"])).unwrap();

    let path = generator.join("../runtime/wire/src/protocol.rs");
    if std::env::var_os("SYMBOLON_WRITE_PROTOCOL").is_some() {
        std::fs::write(&path, &expected).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == expected, "run this test with SYMBOLON_WRITE_PROTOCOL=1");
}
