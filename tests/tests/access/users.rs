//! Links, passwords and sessions.

use botq_protocol::Code;
use botq_protocol::admin::*;
use botq_tests::{PATIENCE, Setup, eventually_some, files_in};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::caller::Caller;
use crate::scene::{PASSWORD, Scene, refused, session};

fn link_in(text: &str) -> Option<String> {
    text.split_whitespace().find(|word| word.contains("/console/link/")).map(Into::into)
}

async fn is_signed_in(scene: &Scene, session: &str) -> bool {
    scene.http(session).send("GET /v1/me", "").await.status == 200
}

#[tokio::test]
async fn the_printed_link_makes_one_first_user() {
    let scene = Scene::start().await;
    let link = eventually_some("the link", async || link_in(&scene.broker.log())).await;
    assert!(link.starts_with(&scene.broker.http_url()), "{link}");
    let follow = async |name, password| {
        scene.post("/v1/sessions", json!({"link": link, "name": name, "password": password})).await
    };
    follow("ann", "short").await.assert_refused(400, "invalid", "8 characters");
    let (ann, bob) = tokio::join!(follow("ann", PASSWORD), follow("bob", PASSWORD));
    let (first, second) = if ann.status == 200 { (ann, bob) } else { (bob, ann) };
    second.assert_refused(401, "unauthenticated", "has been used");
    let me = scene.http(&session(&first)).get("/v1/me").await;
    assert_eq!(json!([me["kind"], me["grants"]]), json!(["user", [{"role": "admin"}]]));
    let name = me["name"].as_str().unwrap().into();
    scene.admin.call(DeleteUser { name, dry_run: false }).await.unwrap();
    assert_eq!(follow("eve", PASSWORD).await.status, 401);
}

#[tokio::test]
async fn a_new_password_ends_all_sessions_and_links() {
    let scene = Scene::start().await;
    let first = scene.user("ann", &["viewer"]).await;
    let second = scene.connect(&session(&scene.sign_in("ann", PASSWORD).await)).await;
    let link = scene.admin.call(ResetUser { name: "ann".into() }).await.unwrap().link;
    let change =
        |old: &str| ChangePassword { password: old.into(), new_password: "another one".into() };
    refused(second.call(change("not the password")).await, Code::Invalid);
    let third = second.call(change(PASSWORD)).await.unwrap().session;
    refused(second.call(WhoAmI {}).await, Code::Unauthenticated);
    assert!(!is_signed_in(&scene, &first).await && is_signed_in(&scene, &third).await);
    assert_eq!(scene.follow(&link, "by a stale link").await.status, 401);
    assert_eq!(scene.sign_in("ann", PASSWORD).await.status, 401);

    let link = scene.admin.call(ResetUser { name: "ann".into() }).await.unwrap().link;
    assert!(!is_signed_in(&scene, link.rsplit('/').next().unwrap()).await);
    scene.follow(&link, "a third password").await.json();
    assert!(!is_signed_in(&scene, &third).await);
    assert_eq!(scene.follow(&link, "a fourth password").await.status, 401);
    scene.sign_in(" ann ", "a third password").await.json();
}

#[tokio::test]
async fn signing_out_ends_one_session_and_disabling_ends_all() {
    let scene = Scene::start().await;
    let first = scene.user("ann", &["viewer"]).await;
    let second = session(&scene.sign_in("ann", PASSWORD).await);
    scene.http(&first).post("/v1/me/sign-out", json!({})).await;
    assert!(!is_signed_in(&scene, &first).await && is_signed_in(&scene, &second).await);
    assert_eq!((scene.events("sign_in").await.len(), scene.events("sign_out").await.len()), (2, 1));

    let switch = |disabled| UpdateUser { name: "ann".into(), disabled, ..Default::default() };
    scene.admin.call(switch(Some(true))).await.unwrap();
    let (disabled, unknown) = (scene.sign_in("ann", PASSWORD).await, scene.sign_in("x", "y").await);
    assert_eq!((disabled.status, disabled.body), (401, unknown.body));
    scene.admin.call(switch(Some(false))).await.unwrap();
    assert!(!is_signed_in(&scene, &second).await);
    scene.sign_in("ann", PASSWORD).await.json();
}

#[tokio::test]
async fn accounts_outlive_a_crash_and_the_store_has_no_secret() {
    let mut scene = Scene::start().await;
    let ann = scene.user("ann", &["editor:queue=mine"]).await;
    let (kept, revoked) =
        (scene.token("kept", &["bot"]).await, scene.token("gone", &["bot"]).await);
    scene.admin.call(RevokeToken { name: "gone".into(), dry_run: false }).await.unwrap();
    let owners = scene.broker.admin_token().to_owned();
    scene.broker.kill();
    let has = |text: &str| {
        let mut files = files_in(scene.broker.data()).into_iter();
        files.any(|(_, bytes)| String::from_utf8_lossy(&bytes).contains(text))
    };
    assert_eq!(["$argon2id$", &ann, &kept, PASSWORD].map(has), [true, false, false, false]);
    scene.broker.restart().await;
    for (secret, works) in [(&ann, true), (&kept, true), (&owners, true), (&revoked, false)] {
        assert_eq!(is_signed_in(&scene, secret).await, works);
    }
    scene.sign_in("ann", PASSWORD).await.json();
}

/// The text of the first mail that is delivered to `server`.
async fn receive_mail(server: TcpListener) -> std::io::Result<String> {
    let (input, mut output) = server.accept().await?.0.into_split();
    let (mut lines, mut text) = (BufReader::new(input).lines(), None);
    output.write_all(b"220 ready\r\n").await?;
    while let Some(line) = lines.next_line().await? {
        match (&mut text, &*line) {
            (None, "DATA") => {
                text = output.write_all(b"354 go on\r\n").await.map(|()| Some(vec![]))?
            }
            (None, _) => output.write_all(b"250 ok\r\n").await?,
            (Some(_), ".") => break,
            (Some(text), _) => text.push(line),
        }
    }
    output.write_all(b"250 taken\r\n").await?;
    // Quoted-printable breaks long lines so.
    Ok(text.unwrap_or_default().join("\n").replace("=\n", ""))
}

#[tokio::test]
async fn a_forgotten_password_is_reset_by_mail_and_the_asker_learns_nothing() {
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let home = botq_tests::Home::default();
    let port = server.local_addr().unwrap().port();
    let mail =
        format!("host = '127.0.0.1'\nport = {port}\nsecurity = 'none'\nfrom = 'botq@example.com'");
    let config = home.write("botq.toml", format!("[mail]\n{mail}"));
    let scene =
        Scene::on(Setup::default().argument("--config").argument(config).start().await).await;
    scene.user("ann", &["viewer"]).await;
    let email = Some("ann@example.com".into());
    scene.admin.call(UpdateUser { name: "ann".into(), email, ..Default::default() }).await.unwrap();
    let ask = async |name| scene.post("/v1/resets", json!({"name": name})).await;
    assert_eq!(ask("nobody").await.json(), ask("ann").await.json());

    let mail = tokio::time::timeout(PATIENCE, receive_mail(server)).await.unwrap().unwrap();
    assert!(mail.contains("To: ann@example.com"), "{mail}");
    for (file, bytes) in files_in(scene.broker.data()) {
        assert!(!String::from_utf8_lossy(&bytes).contains("botql_"), "a link in {file:?}");
    }
    scene.sign_in("ann", PASSWORD).await.json();
    scene.follow(&link_in(&mail).unwrap(), "a new password").await.json();
    scene.sign_in("ann", "a new password").await.json();
    assert_eq!(scene.events("reset_asked").await.len(), 1);
    for name in ["nobody", "ann"] {
        assert_eq!(
            [ask(name).await.status, ask(name).await.status, ask(name).await.status],
            [200, 200, 429]
        );
    }
}

#[tokio::test]
async fn a_byte_order_mark_spoils_neither_a_token_file_nor_a_sign_in() {
    let mut scene = Scene::start().await;
    scene.user("ann", &["viewer"]).await;
    let token = scene.broker.bot_token().to_owned();
    std::fs::write(scene.broker.data().join("bot.token"), format!("\u{feff}{token}\r\n")).unwrap();
    scene.broker.restart().await;
    assert!(is_signed_in(&scene, &token).await);
    let body = format!("\u{feff}{}", json!({"name": "ann", "password": PASSWORD}));
    let nobody = Caller::new(&scene.broker).with("Content-Type: application/json");
    nobody.send("POST /v1/sessions", body).await.json();
}
