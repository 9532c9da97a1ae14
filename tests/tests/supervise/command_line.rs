use botq_tests::eventually;
use serde_json::json;

use crate::scene::Scene;

const RULE: &str = "event = 'remote_command'\nconditions = { subject = 'halt' }\n\
                    [[actions]]\naction = 'pause_queue'\nqueue = '{which}'\n";

#[tokio::test]
async fn a_rule_is_tried_saved_set_off_and_deleted() {
    let scene = Scene::start().await;
    scene.broker.home().write("rule.toml", format!("\u{feff}{}", RULE.replace('\n', "\r\n")));
    scene.run("event command halt --detail which=past").await.succeeded();
    let trial = scene.run("rule try r rule.toml").await.succeeded().stdout;
    assert!(trial.contains("pause_queue queue=\"past\""), "{trial}");
    scene.run("rule save r rule.toml").await.succeeded();
    assert!(scene.run("rule show r").await.succeeded().stdout.contains("subject=\"halt\""));
    scene.run("event command halt --detail which=q").await.succeeded();
    scene.settled("r", 1).await;
    assert_eq!(scene.run("rule outcomes r --state done --json").await.json()["target"], "q");
    assert_eq!(scene.run("rule disable r").await.stdout, "rule r is off\n");
    assert_eq!(scene.run("rule enable r").await.stdout, "rule r is on\n");
    scene.run("rule delete r").await.failed(2, "--yes");
    scene.run("rule delete r --yes").await.succeeded();
    scene.run("rule show r").await.failed(4, "no rule");

    scene.broker.home().write("rule.toml", RULE.replace("queue =", "queu ="));
    scene.run("rule save r rule.toml").await.failed(3, "unknown field `queu`");
}

#[tokio::test]
async fn following_goes_on_across_a_crash_and_keeps_text_from_the_terminal() {
    let mut scene = Scene::start().await;
    let follower = scene.broker.spawn(["admin", "event", "follow", "--type=custom", "--after=0"]);
    scene.run("event emit first --queue q --detail say=\u{1b}[2J\u{9b}").await.succeeded();
    eventually("it prints", async || follower.stdout().contains("first")).await;
    scene.broker.restart().await;
    scene.emit("second", json!({})).await;
    eventually("it prints", async || follower.stdout().contains("second")).await;
    let printed = follower.stdout();
    assert!(printed.lines().count() == 3 && !printed.contains(['\u{1b}', '\u{9b}']), "{printed}");
    let newest = scene.run("event list --type custom --limit 1 --json").await.json();
    assert_eq!(newest["subject"], "second");
}

#[tokio::test]
async fn apply_shows_how_rules_differ_but_never_a_secret() {
    let scene = Scene::start().await;
    let file = |secret: &str| {
        format!(
            "[queues.q]\n[views.urgent]\ntags = 'urgent'\n[rules.r]\nevent = 'item_failed'\n\
             filter = {{ view = 'urgent' }}\nsecret = '{secret}'\nactions = [{{ action = 'pause_queue' }}]"
        )
    };
    let apply = async |file: String, flags: &str| {
        scene.broker.home().write("all.toml", file);
        scene.run(&format!("apply all.toml {flags}")).await
    };
    let made = apply(file("the first of my secrets"), "--yes").await.succeeded().stdout;
    assert!(made.contains("create rule r\n") && !made.contains("secret"), "{made}");
    assert_eq!(apply(file("the first of my secrets"), "--yes").await.stdout, "nothing to change\n");
    let changed = apply(file("the second of my secrets"), "--yes").await.stdout;
    assert_eq!(changed, "update rule r\n  secret: \"(hidden)\" -> \"(another)\"\nmade 1 change\n");
    apply(file("short"), "--yes").await.failed(3, "line 4, column 8: rule \"r\": secret");
    let pruned = apply("[queues.q]".into(), "--yes --prune").await.stdout;
    assert_eq!(pruned, "delete rule r\ndelete view urgent\nmade 2 changes\n");
}

#[tokio::test]
async fn apply_makes_and_prunes_things_that_name_each_other() {
    let scene = Scene::start().await;
    let mut samples = include_str!("../../../docs/configuration.md").split("```toml");
    let sample = samples.find(|sample| sample.contains("[monitors.")).unwrap();
    scene.broker.home().write("all.toml", sample.split("```").next().unwrap());
    let made = scene.run("apply all.toml --yes").await.succeeded().stdout;
    for step in ["calendar office", "monitor alive", "rule halt"] {
        assert!(made.contains(&format!("create {step}\n")), "{made}");
    }
    assert_eq!(scene.run("apply all.toml").await.succeeded().stdout, "nothing to change\n");
    scene.broker.home().write("all.toml", "[queues.q]");
    scene.run("apply all.toml --prune --yes").await.succeeded();
    for noun in ["calendar", "monitor", "rule"] {
        assert_eq!(scene.run(&format!("{noun} list --json")).await.succeeded().stdout, "");
    }
}
