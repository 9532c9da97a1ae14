//! Finding the leader, with stand-ins for the nodes that do not lead.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use botq_client::admin::{Role, WhoAmI};
use botq_client::*;
use botq_tests::{Broker, Home, PATIENCE, Setup, eventually};
use bytes::BytesMut;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_util::task::AbortOnDropHandle;

use crate::scene::{QUEUE, Scene, soon};

/// Says what it is told to on each connection, again and again.
struct Follower {
    url: String,
    says: watch::Sender<Redirect>,
    _accepting: AbortOnDropHandle<()>,
}

fn redirect(code: Code, leader: Option<String>) -> Redirect {
    Redirect { refusal: Refusal::new(code, format!("said {code}")), leader }
}

impl Follower {
    async fn start(code: Code, leader: Option<String>, tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let scheme = if tls.is_some() { "botqs" } else { "botq" };
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let (says, saying) = watch::channel(redirect(code, leader));
        let accepting = tokio::spawn(async move {
            loop {
                let socket = listener.accept().await.unwrap().0;
                let (tls, saying) = (tls.clone(), saying.clone());
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => repeat(tls.accept(socket).await.ok()?, saying).await,
                        None => repeat(socket, saying).await,
                    }
                });
            }
        });
        Self { url, says, _accepting: AbortOnDropHandle::new(accepting) }
    }
}

async fn repeat(
    mut socket: impl AsyncWrite + Unpin,
    says: watch::Receiver<Redirect>,
) -> Option<()> {
    loop {
        let mut frame = BytesMut::new();
        Reply::Redirect(says.borrow().clone()).encode(Header::default(), &mut frame).ok()?;
        socket.write_all(&frame).await.ok()?;
        socket.flush().await.ok()?;
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

#[tokio::test]
async fn an_election_is_waited_out_and_a_silent_node_holds_nothing_up() {
    let broker = Broker::start().await;
    let silent = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let cut_off = Follower::start(Code::NoMajority, None, None).await;
    let follower = Follower::start(Code::NotLeader, None, None).await;
    let urls = format!("botq://{},{},{}", silent.local_addr().unwrap(), cut_off.url, follower.url);
    let config = broker.config(Role::Bot).url(urls).heartbeat(Duration::from_hours(1));
    let (client, ()) = tokio::join!(soon(Client::connect(config)), async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        follower.says.send_replace(redirect(Code::NotLeader, Some(broker.url())));
    });
    client.unwrap().call(WhoAmI {}).await.unwrap();
}

#[tokio::test]
async fn the_leaders_refusal_of_a_token_is_final() {
    let broker = Broker::start().await;
    let follower = Follower::start(Code::NotLeader, Some(broker.url()), None).await;
    let config = broker.config(Role::Bot).url(&follower.url).token("wrong");
    let refused = soon(Client::connect(config.connect_patience(Duration::MAX))).await;
    assert_eq!(refused.unwrap_err().code(), Some(Code::Unauthenticated));
}

#[tokio::test]
async fn without_a_majority_a_call_fails_and_says_whether_it_was_sent_while_a_patient_one_waits() {
    let mut scene = Scene::new().await;
    let proxy = crate::proxy::Proxy::start(scene.broker.address()).await;
    let follower = Follower::start(Code::NotLeader, Some(proxy.url.clone()), None).await;
    let client = Client::connect(scene.config().url(&follower.url)).await.unwrap();
    proxy.mute();
    let (sent, ()) = tokio::join!(soon(client.add(QUEUE, NewItem::new("sent"))), async {
        proxy.swallowed().await;
        follower.says.send_replace(redirect(Code::NoMajority, None));
        scene.broker.kill();
    });
    let patient = client.patient();
    let waiting = tokio::spawn(async move { patient.add(QUEUE, NewItem::new("patient")).await });
    let unsent = soon(client.add(QUEUE, NewItem::new("unsent"))).await;
    for (error, was_sent) in [(sent.unwrap_err(), true), (unsent.unwrap_err(), false)] {
        assert_eq!(
            (error.code(), error.may_have_taken_effect()),
            (Some(Code::NoMajority), was_sent)
        );
    }
    scene.broker.restart().await;
    follower.says.send_replace(redirect(Code::NotLeader, Some(scene.broker.url())));
    assert_eq!(soon(waiting).await.unwrap(), Ok(Added::Added(2)));
}

#[tokio::test]
async fn a_redirect_leads_neither_out_of_tls_nor_to_a_certificate_that_is_not_trusted() {
    let (home, made) = (Home::default(), rcgen::generate_simple_self_signed(["127.0.0.1".into()]));
    let made = made.unwrap();
    let key = PrivateKeyDer::try_from(made.signing_key.serialize_der()).unwrap();
    let server = ServerConfig::builder_with_provider(tls::provider());
    let server = server.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let server = Arc::new(server.with_single_cert(vec![made.cert.der().clone()], key).unwrap());
    let (plain, secure) = (Broker::start().await, Setup::default().argument("--tls").start().await);

    // Each broker would take the token, so only the client stands in the way.
    let connect = async |leader: &Broker, trusted: String, patience| {
        let tls = Some(server.clone().into());
        let follower = Follower::start(Code::NotLeader, Some(leader.url()), tls).await;
        let config = leader.config(Role::Bot).url(&follower.url).ca(home.write("ca", trusted));
        soon(Client::connect(config.heartbeat(patience))).await
    };
    for (leader, why) in [(&plain, "does not speak TLS"), (&secure, "set BOTQ_CA")] {
        eventually(why, async || {
            let refused = connect(leader, made.cert.pem(), Duration::from_millis(500)).await;
            refused.unwrap_err().to_string().contains(why)
        })
        .await;
    }
    connect(&secure, made.cert.pem() + &secure.home().read("data/ca.pem"), PATIENCE).await.unwrap();
}
