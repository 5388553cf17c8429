//! The `testbed` owner as a process. It prints a line when a handler waits, and a line on its
//! standard input releases one. `TESTBED_STOPS_AT` names a step at which it stops dead.
//! With the argument `listener`, it is the subscriber.
#![allow(clippy::print_stdout)]

use std::sync::Arc;

use symbolon_tests::listener::{self, Witness};
use symbolon_tests::testbed::{Probe, service};

#[tokio::main]
async fn main() -> Result<(), symbolon_runtime::StartError> {
    let probe = Probe::new();
    let watched = Arc::clone(&probe);
    let released = Arc::clone(&probe);
    tokio::spawn(async move {
        loop {
            watched.waiting(1).await;
            println!("waiting");
        }
    });
    std::thread::spawn(move || std::io::stdin().lines().for_each(|_| released.release(1)));
    match std::env::var("TESTBED_STOPS_AT") {
        Ok(point) => symbolon_tests::mortal::run(probe, point).await,
        Err(_) if std::env::args().any(|word| word == "listener") => {
            listener::service(&Witness::obedient(), &Witness::default()).run().await
        }
        Err(_) => service(&probe).run().await,
    }
}
