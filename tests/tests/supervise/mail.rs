use botq_protocol::admin::ActionState::{Done, Failed};
use botq_tests::{Home, Setup};
use serde_json::{Value, json};

use crate::scene::{Scene, assert_states, mail_settings};
use crate::smtp::{Mood, PASSWORD, Smtp};

fn to(addresses: &[&str]) -> Value {
    json!([{"action": "email", "to": addresses}])
}

#[tokio::test]
async fn the_text_of_an_event_stays_text_in_a_mail() {
    let scene = Scene::start().await;
    let mail =
        json!({"action": "email", "to": ["ops@example.com"], "subject": "{a}", "body": "{b}"});
    scene.on("r", json!([mail])).await;
    let body = "<b>Köln</b>\r\n.\r\nRCPT TO:<other@example.com>\n{a}";
    scene.emit("r", json!({"a": "Hi\r\nBcc: other@example.com", "b": body})).await;
    assert_states(&scene.settled("r", 1).await, &[Done]);
    let [mail] = &scene.smtp.mails()[..] else { panic!("{:?}", scene.smtp.mails()) };
    assert_eq!((&*mail.to, mail.header("Bcc")), ("ops@example.com", None));
    assert_eq!(mail.header("Subject"), Some(r"Hi\r\nBcc: other@example.com"));
    assert_eq!(mail.header("Content-Type"), Some("text/plain; charset=utf-8"));
    assert_eq!(mail.body.trim_end(), body.replace('\r', ""));
    assert!(!scene.smtp.state.lock().unwrap().heard_in_clear.contains("AUTH"));
}

#[tokio::test]
async fn each_reader_has_an_outcome_of_their_own() {
    let tls = |settings| settings + "security = 'tls'\n";
    let scene = Scene::with(Setup::default(), Smtp::start(true).await, tls).await;
    scene.on("r", to(&["nobody@example.com", "ops@example.com", "admins"])).await;
    scene.emit("r", json!({"city": "Bonn"})).await;
    let outcomes = scene.settled("r", 3).await;
    assert_states(&outcomes, &[Failed, Done, Failed]);
    assert!(outcomes[0].message.contains("550") && outcomes[2].message.contains("no admin"));
    let mail = &scene.smtp.mails()[0];
    assert_eq!(mail.header("Subject"), Some("[botq] r: custom r"));
    assert!(mail.body.contains("city: Bonn") && mail.body.contains("/console/events"), "{mail:?}");
}

#[tokio::test]
async fn a_mail_waits_until_wrong_settings_are_mended() {
    let wrong = |settings: String| settings.replace(PASSWORD, "an old password");
    let mut scene = Scene::with(Setup::default(), Smtp::start(false).await, wrong).await;
    scene.on("r", to(&["ops@example.com"])).await;
    scene.emit("r", json!({})).await;
    let outcome = scene.set_back("r").await.message;
    assert!(
        outcome.contains("535") && !(outcome + &scene.broker.log()).contains("an old password")
    );
    scene.files.write("botq.toml", mail_settings(&scene.smtp));
    scene.broker.restart().await;
    assert_states(&scene.settled("r", 1).await, &[Done]);
}

#[tokio::test]
async fn nothing_goes_to_a_server_without_tls_or_with_a_strange_certificate() {
    for (mood, ca_file, cause) in
        [(Mood::Plain, "ca_file", "STARTTLS"), (Mood::Willing, "#", "certificate")]
    {
        let change = |settings: String| settings.replace("ca_file", ca_file);
        let scene = Scene::with(Setup::default(), Smtp::start(false).await, change).await;
        scene.smtp.set(mood);
        scene.on("r", to(&["ops@example.com"])).await;
        scene.emit("r", json!({})).await;
        let outcome = scene.set_back("r").await;
        assert!(outcome.message.contains(cause), "{outcome:?}");
        let state = scene.smtp.state.lock().unwrap();
        assert!(state.mails.is_empty() && !state.heard_in_clear.contains("AUTH"));
    }
}

#[tokio::test]
async fn bad_mail_settings_keep_the_broker_from_starting() {
    let files = Home::default();
    let good = "host = '127.0.0.1'\nfrom = 'botq@example.com'";
    for (settings, cause) in [
        ("host = '127.0.0.1:25'\nfrom = 'botq@example.com'".to_owned(), "a name alone"),
        ("host = '127.0.0.1'\nfrom = 'botq'".into(), "not one mail address"),
        (format!("{good}\nuser = 'botq'"), "both user and password"),
        (
            format!("{good}\nuser = 'botq'\npassword = 918273"),
            "line 5, column 12: write the password or key in",
        ),
        (format!("{good}\nsecurity = 'ssl'"), "starttls"),
        (format!("{good}\nca_file = 'botq.toml'"), "no whole certificate"),
    ] {
        let config = files.write("botq.toml", format!("[mail]\n{settings}"));
        let started = Setup::default().argument("--config").argument(config).try_start().await;
        let said = started.err().expect(cause).stderr;
        assert!(said.contains(cause) && !said.contains("918273"), "{said}");
    }
}
