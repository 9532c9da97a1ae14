//! Running a failed item again.

use botq_client::admin::{Relation, ReprocessCounts};
use botq_client::*;

use crate::scene::*;
use crate::{assert_shows, bad};

#[tokio::test]
async fn each_run_links_to_the_original_and_a_success_resolves_it() {
    let scene = Scene::new().await;
    scene.add(NewItem::new("1").key("k").header("from", "here")).await;
    scene.add(plain()).await;
    scene.work(bad()).await;
    scene.work(bad()).await;
    let said = scene.ok("item reprocess work 1 --set-data 2 --comment typo").await;
    assert_eq!(said, "reprocessed 1 item: 1\nadded as: 3\n");
    scene.cli("item retry work 1").await.failed(5, "reprocess");
    scene.work(bad()).await;
    assert_eq!(
        scene.info().await.reprocessing,
        ReprocessCounts { failed: 2, reprocessed: 1, unresolved: 2 }
    );

    scene.ok("item reprocess work 3 --set-key other --set-header from=there").await;
    let run = scene.take().await;
    assert_eq!((run.id, &*run.data, run.key.as_deref()), (4, &b"2"[..], Some("other")));
    assert_eq!(run.headers, [("from".to_owned(), "there".to_owned())]);
    scene.end(&run, ()).await;

    let original = scene.item(1).await;
    assert_eq!(Vec::from_iter(original.child_ids(Relation::Reprocessing)), [3, 4]);
    assert_eq!((original.state, original.data.unwrap().get()), (State::Completed, "1"));
    assert_shows(&scene.ok("item show work 4").await, "parent work/1 (reprocessing)");
    assert_shows(&scene.ok("queue show work").await, "2, of which 1 reprocessed and 1 unresolved");
    assert_eq!(scene.listed("--reprocessed true").await, [1]);
    assert_eq!(scene.listed("--parent 1").await, [3, 4]);
}
