//! `botq serve --config`.

use botq_protocol::{NewItem, Time};
use botq_tests::{Home, Process, Setup};
use serde_json::json;

use crate::admin;

#[tokio::test]
async fn the_file_gives_what_the_flags_do_not_and_its_paths_start_at_its_folder() {
    let home = Home::default();
    std::fs::create_dir(home.path().join("etc")).unwrap();
    let file = "\u{feff}data = 'store'\r\nlisten = '127.0.0.1:0'\r\nhttp = 'localhost:0'\r\n";
    home.write("etc/botq.toml", file);
    let mut serve = Process::spawn(&mut home.command(["serve", "--config", "etc/botq.toml"]));
    let line = serve.first_line().await.unwrap();
    assert!(!line.contains(":7433 ") && !line.ends_with(":7434"), "{line}");
    assert!(!home.read("etc/store/admin.token").is_empty());
}

#[tokio::test]
async fn a_request_wins_over_a_flag_and_a_flag_over_the_file() {
    let home = Home::default();
    let file = home.write("botq.toml", "date_order = 'dmy'\ndata = 'unused'\nhttp = '127.0.0.1:0'");
    let mut broker = Setup::default().argument("--config").argument(file).start().await;
    broker.create_queue("q", json!({})).await;
    let due: Time = "2999-03-09T12:00:00Z".parse().unwrap();
    broker.client().await.add("q", NewItem::new("0").defer(due)).await.unwrap();
    let count = "item count q --deferred 09/03/2999 --time-zone UTC";
    assert_eq!(admin(&broker, count).await.succeeded().stdout, "1\n");
    broker.setup.arguments.push("--date-order=mdy".into());
    broker.restart().await;
    assert_eq!(admin(&broker, count).await.succeeded().stdout, "0\n");
    assert_eq!(admin(&broker, &format!("{count} --date-order dmy")).await.stdout, "1\n");
    assert!(!home.path().join("unused").exists());
}

#[tokio::test]
async fn a_mistake_is_refused_with_its_line_and_column() {
    let home = Home::default();
    let cases = [
        ("\r\n  lisen = '127.0.0.1:0'", "line 2, column 3: unknown field `lisen`"),
        ("\u{feff}date_order = 'ymd'", "line 1, column 14: unknown variant `ymd`"),
        ("http = 7434", "line 1, column 8: write it in quotes"),
        ("listen = '127.0.0.1'", "HOST:PORT"),
        (r#"data = "C:\botq""#, "single quotes"),
        ("commit_timeout = '2m'\ndisk_reserve = 'much'", "line 2, column 16"),
        ("data = ''", "name a folder"),
        ("data: here", "line 1, column"),
    ];
    let serve = "serve --config botq.toml --listen 127.0.0.1:0 --http 127.0.0.1:0";
    for (file, message) in cases {
        home.write("botq.toml", file);
        Process::run(&mut home.command(serve.split(' '))).await.failed(3, message);
    }
}
