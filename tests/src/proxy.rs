//! A loopback proxy in front of one of the test's own servers, through which it breaks connections.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use url::Url;

#[derive(Clone, Copy, Default)]
struct State {
    cuts: u32,
    is_down: bool,
    holds_answers: bool,
    half_closes: u32,
    loses_commit_answer: bool,
    distance: Duration,
}

pub struct Proxy(watch::Sender<State>);

impl Proxy {
    /// Points `url` at the proxy.
    pub async fn before(url: &mut String) -> Self {
        let mut parsed = Url::parse(url).unwrap();
        let server = (parsed.host_str().unwrap().to_owned(), parsed.port().unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        parsed.set_host(Some("127.0.0.1")).unwrap();
        parsed.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        *url = parsed.into();
        let control = watch::Sender::new(State::default());
        let state = control.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                if !state.borrow().is_down {
                    tokio::spawn(carry(client, server.clone(), state.clone()));
                }
            }
        });
        Self(control)
    }

    /// Adds this to each round trip.
    pub fn set_distance(&self, distance: Duration) {
        self.0.send_modify(|state| state.distance = distance);
    }

    /// Ends every connection, and loses what was being held back.
    pub fn cut(&self) {
        self.0.send_modify(|state| *state = State { cuts: state.cuts + 1, holds_answers: false, ..*state });
    }

    /// An outage: ends every connection, and accepts none until it is over.
    pub fn set_down(&self, is_down: bool) {
        self.0.send_modify(|state| {
            *state = State { cuts: state.cuts + u32::from(is_down), is_down, holds_answers: false, ..*state }
        });
    }

    /// The server still hears everything, but the client hears nothing more.
    pub fn hold_answers(&self) {
        self.0.send_modify(|state| state.holds_answers = true);
    }

    pub fn release_answers(&self) {
        self.0.send_modify(|state| state.holds_answers = false);
    }

    /// Each client reads an end, while its server goes on hearing it.
    pub fn half_close(&self) {
        self.0.send_modify(|state| state.half_closes += 1);
    }

    /// For PostgreSQL without TLS: ends the next connection on which a commit is answered, in place of that answer.
    pub fn lose_next_commit_answer(&self) {
        self.0.send_modify(|state| state.loses_commit_answer = true);
    }
}

async fn carry(mut client: TcpStream, server: (String, u16), state: watch::Sender<State>) -> std::io::Result<()> {
    let first = *state.borrow();
    let until = async |holds: &(dyn Fn(&State) -> bool + Sync)| drop(state.subscribe().wait_for(holds).await);
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (mut from_client, mut to_client) = client.split();
    let (mut from_server, mut to_server) = server.split();
    let is_cut = |now: &State| now.cuts != first.cuts;
    let is_half_closed = |now: &State| now.half_closes != first.half_closes;
    let answers = async {
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = from_server.read(&mut buffer).await? {
            until(&|now| !now.holds_answers && !is_cut(now)).await;
            if !first.distance.is_zero() {
                tokio::time::sleep(first.distance).await;
            }
            if is_half_closed(&state.borrow()) {
                to_client.shutdown().await?;
                std::future::pending::<()>().await;
            }
            let is_commit = || buffer[..length].windows(7).any(|tag| tag == b"COMMIT\0");
            if state.borrow().loses_commit_answer && is_commit() {
                state.send_modify(|now| now.loses_commit_answer = false);
                break;
            }
            to_client.write_all(&buffer[..length]).await?;
        }
        Ok(())
    };
    tokio::select! {
        sent = tokio::io::copy(&mut from_client, &mut to_server) => sent.map(drop),
        answered = answers => answered,
        () = until(&is_cut) => Ok(()),
    }
}
