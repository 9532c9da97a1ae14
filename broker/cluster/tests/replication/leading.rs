use botq_protocol::{Code, Refusal};

use crate::group::{Group, LOG_BYTES, has, run, until, write};

#[test]
fn a_leader_without_a_majority_refuses_reads_and_writes_for_the_rest_of_its_term() {
    let mut group = Group::of(3);
    let leader = group.leader();
    let (store, lease) = (group.term().store.clone(), group.term().lease.clone());
    (1..3).for_each(|step| group.stop((leader + step) % 3));
    let refusal = Refusal::from(write(&store, "in doubt", 10).unwrap_err());
    assert_eq!(refusal.code, Code::Unavailable);
    assert!(!lease.holds() && run(lease.confirm()).is_err());

    (1..3).for_each(|step| group.hosts[(leader + step) % 3].start(false));
    assert!(write(&store, "late", 10).unwrap_err().is_deposed());
    drop(store);
    group.write(1, 10);
    group.assert_alike(3);
    assert!(!has(&group.term().store, "late") && !lease.holds());
}

#[test]
fn the_log_shrinks_and_a_node_that_was_away_catches_up_from_a_snapshot() {
    let mut group = Group::of(3);
    let away = group.follower();
    group.stop(away);
    group.write(50, 100_000);
    for host in [(away + 1) % 3, (away + 2) % 3].map(|index| &group.hosts[index]) {
        until(|| {
            let files = std::fs::read_dir(host.data().join("raft")).unwrap();
            let bytes: u64 =
                files.flatten().flat_map(|file| file.metadata()).map(|file| file.len()).sum();
            (bytes < 2 * LOG_BYTES).then_some(())
        });
    }
    group.hosts[away].start(false);
    group.write(5, 100);
    group.assert_alike(3);
}

#[test]
fn a_comparison_shows_the_replica_that_differs() {
    let mut group = Group::of(3);
    let odd = group.follower();
    group.stop(odd);
    write(&group.hosts[odd].store(), "behind the cluster's back", 10).unwrap();
    group.hosts[odd].start(false);
    let digests: Vec<_> = until(|| {
        let digests = group.call(async |cluster| cluster.compare().await).unwrap();
        digests.into_iter().map(|(peer, digest)| Some((peer, digest.ok()?))).collect()
    });
    let is_alone = |digest| digests.iter().filter(|(_, other)| other == digest).count() == 1;
    let alone = digests.iter().filter(|(_, digest)| is_alone(digest)).map(|(peer, _)| peer);
    assert_eq!(Vec::from_iter(alone), [&group.hosts[odd].peer]);
}
