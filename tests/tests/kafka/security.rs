//! TLS and SASL, through a front before the mock, and where the secrets must not show.

use botq_protocol::admin::SourceFault;
use botq_tests::{Home, Setup, eventually, files_in};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

use crate::scene::{Scene, Script};

const RIGHT: &str = "s3cret-right";
const WRONG: &str = "s3cret-wrong";

/// Writes `NAME-ca.pem`, and `NAME.pem` with a certificate for loopback and its key.
fn certify(files: &Home, name: &str) -> [std::path::PathBuf; 2] {
    let mut own = CertificateParams::default();
    own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    own.distinguished_name.push(DnType::CommonName, name);
    let authority = CertifiedIssuer::self_signed(own, KeyPair::generate().unwrap()).unwrap();
    let (leaf, key) =
        (CertificateParams::new(["127.0.0.1".into()]).unwrap(), KeyPair::generate().unwrap());
    let both = leaf.signed_by(&key, &authority).unwrap().pem() + &key.serialize_pem();
    [
        files.write(&format!("{name}-ca.pem"), authority.pem()),
        files.write(&format!("{name}.pem"), both),
    ]
}

/// Puts a front before Kafka, and gives the broker these connections to it, each with a source.
async fn behind(scene: &mut Scene, mut settings: Value, connections: &[(&str, String)]) -> Script {
    scene.produce_values(&["1"]);
    let port: u16 = scene.kafka.addresses().rsplit(':').next().unwrap().parse().unwrap();
    settings["broker"] = port.into();
    let front = Script::start("front", settings);
    scene.kafka.call(json!(["advertise", front.greeting]));
    let table = |(name, keys): &(&str, String)| {
        format!("[kafka.{name}]\nbrokers = ['127.0.0.1:{}']\n{keys}\n", front.greeting)
    };
    scene.files.write("botq.toml", connections.iter().map(table).collect::<String>());
    scene.broker.setup.variables.push(("BOTQ_LOG".into(), "trace".into()));
    scene.broker.restart().await;
    for (name, _) in connections {
        scene.save(name, json!({"connection": name})).await;
    }
    front
}

async fn signs_in_with(mechanism: &str, other: &str) {
    let mut scene = Scene::start().await;
    let [_, certificate] = certify(&scene.files, "server");
    let keys = |sasl: &str, password| {
        format!(
            "ca_file = 'server-ca.pem'\nsasl = '{sasl}'\nuser = 'botq'\npassword = '{password}'"
        )
    };
    let connections = [
        ("right", keys(&mechanism.to_lowercase(), RIGHT)),
        ("wrong", keys(mechanism, WRONG)),
        ("other", keys(other, RIGHT)),
        ("nobody", "ca_file = 'server-ca.pem'".into()),
    ];
    let settings = json!({"certificate": certificate, "sasl": [mechanism, "botq", RIGHT]});
    let _front = behind(&mut scene, settings, &connections).await;
    scene.caught_up("right", 1).await;
    assert!(scene.fails("wrong", SourceFault::SignInRefused).await.contains("[kafka.wrong]"));
    assert!(scene.fails("other", SourceFault::SignInRefused).await.contains("mechanism"));
    // Kafka just hangs up on those who do not sign in, as it does when it goes down.
    scene
        .until("nobody", "a hint", |it| {
            it.retrying.as_ref().is_some_and(|why| why.contains("`sasl`"))
        })
        .await;
    eventually("both alerts", async || {
        scene.run("alert list --json").await.json_lines().len() == 2
    })
    .await;

    scene
        .broker
        .home()
        .write("all.toml", "[sources.wrong]\nconnection = 'right'\ntopic = 't'\nqueue = 'q'");
    let mut told = String::new();
    for command in [
        "source list",
        "source show wrong",
        "event list",
        "alert list",
        "audit list",
        "apply all.toml --yes",
        "source start wrong",
    ] {
        told += &scene.run(&format!("{command} --json")).await.succeeded().stdout;
    }
    scene.caught_up("wrong", 1).await;
    scene.broker.kill();
    told += &scene.broker.log();
    told.extend(files_in(scene.broker.data()).values().map(|file| String::from_utf8_lossy(file)));
    // The second is how a log would show it as bytes.
    for secret in ["s3cret", "115, 51, 99, 114, 101, 116"] {
        assert!(told.contains("sign_in_refused") && !told.contains(secret));
    }
}

#[tokio::test]
async fn plain_is_accepted_and_refused_and_the_password_shows_nowhere() {
    signs_in_with("PLAIN", "scram-sha-256").await;
}

#[tokio::test]
async fn scram_with_sha_256_is_accepted_and_refused_and_the_password_shows_nowhere() {
    signs_in_with("SCRAM-SHA-256", "scram-sha-512").await;
}

#[tokio::test]
async fn scram_with_sha_512_is_accepted_and_refused_and_the_password_shows_nowhere() {
    signs_in_with("SCRAM-SHA-512", "plain").await;
}

#[tokio::test]
async fn both_sides_check_the_certificate_of_the_other() {
    let mut scene = Scene::start().await;
    let ([_, certificate], [clients, _]) =
        (certify(&scene.files, "server"), certify(&scene.files, "client"));
    let connections = [
        ("right", "ca_file = 'server-ca.pem'\ncert_file = 'client.pem'".into()),
        ("distrusting", "cert_file = 'client.pem'".into()),
        ("stranger", "ca_file = 'server-ca.pem'\ncert_file = 'server.pem'".into()),
        ("nameless", "ca_file = 'server-ca.pem'".into()),
    ];
    let _front =
        behind(&mut scene, json!({"certificate": certificate, "clients": clients}), &connections)
            .await;
    scene.caught_up("right", 1).await;
    for refused in ["distrusting", "stranger", "nameless"] {
        scene.fails(refused, SourceFault::TlsRefused).await;
    }
}

#[tokio::test]
async fn a_slip_in_a_connection_is_named_at_the_start_without_its_secret() {
    let files = Home::default();
    for (keys, says) in [
        ("brokers = []", "brokers is empty"),
        ("brokers = 'SASL_SSL://me:s3cret@localhost:9092'", "HOST:PORT"),
        ("brokers = 'localhost'\npassword = 's3cret'", "all of sasl, user and password"),
        ("brokers = 'localhost'\nsasl = 's3cret'\nuser = ''\npassword = ''", "scram-sha-256"),
        ("brokers = 'localhost'\npassword = s3cret", "line 3"),
        ("brokers = 'localhost'\npasword = 's3cret'", "unknown field"),
        ("brokers = 'localhost'\ntls = false\nca_file = 'x'", "need tls = true"),
        ("brokers = 'localhost'\nca_file = 'gone.pem'", "gone.pem"),
    ] {
        let config = files.write("botq.toml", format!("[kafka.main]\n{keys}"));
        let run =
            Setup::default().argument("--config").argument(config).try_start().await.err().unwrap();
        assert!(run.stderr.contains(says) && !run.stderr.contains("s3cret"), "{run:?}");
    }
}
