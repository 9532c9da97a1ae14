//! Under load, nothing that was acknowledged is lost, no item is handed out twice, and the replicas
//! end the same.

use botq_client::admin::ReplaceMember;
use botq_tests::{count, seeded};
use rand::Rng;
use rand::seq::SliceRandom;

use crate::cluster::Cluster;
use crate::mount::Mount;

#[derive(Debug, Clone, Copy)]
enum Fault {
    KillLeader,
    PauseLeader,
    /// From the clients too.
    IsolateLeader,
    CutLeaderFromPeers,
    /// It hears the others, and they do not hear it.
    MuteLeader,
    /// The third node is in touch with both.
    CutOneLink,
    KillFollower,
    StopLeader,
    HandOver,
}

#[tokio::test]
async fn work_goes_on_through_kills_pauses_and_partitions() {
    use Fault::*;
    let (mut cluster, mut random) = (Cluster::start().await, seeded());
    let mut faults = [
        KillLeader,
        PauseLeader,
        IsolateLeader,
        CutLeaderFromPeers,
        MuteLeader,
        CutOneLink,
        KillFollower,
        StopLeader,
        HandOver,
    ]
    .repeat(count("BOTQ_ROUNDS", 1) as usize);
    faults.shuffle(&mut random);
    let mut load = cluster.load().await;
    for fault in faults {
        let [leader, follower, third] = cluster.roles().await;
        load.run_for(random.random_range(20..200)).await;
        println!("{fault:?} while node {} leads", leader + 1);
        let host = |index: usize| &cluster.nodes[index].host;
        match fault {
            KillLeader => cluster.nodes[leader].kill(),
            PauseLeader => cluster.nodes[leader].pause(),
            IsolateLeader => {
                cluster.cut_from_peers(leader);
                host(leader).cut_from(&cluster.clients);
            }
            CutLeaderFromPeers => cluster.cut_from_peers(leader),
            MuteLeader => {
                [follower, third].into_iter().for_each(|to| host(leader).mute_towards(host(to)))
            }
            CutOneLink => host(leader).cut_from(host(follower)),
            KillFollower => cluster.nodes[follower].kill(),
            StopLeader => cluster.nodes[leader].process().terminate(),
            HandOver => cluster.hand_over(follower).await,
        }
        // More than can have been under way, so the fault is still there when work goes on.
        load.run_for(200).await;
        match fault {
            KillLeader => cluster.nodes[leader].start().await,
            KillFollower => cluster.nodes[follower].start().await,
            PauseLeader => cluster.nodes[leader].resume(),
            StopLeader => {
                cluster.nodes[leader].process().wait().await.succeeded();
                cluster.nodes[leader].start().await;
            }
            _ => cluster.heal(),
        }
        cluster.until_whole().await;
    }
    load.stop().await;
    cluster.audit().await;
    println!("{} replies, {} items", cluster.ledger.replies(), cluster.ledger.items());
}

#[tokio::test]
async fn all_nodes_lose_power_at_once_also_while_a_member_is_being_replaced() {
    let disks = [(); 3].map(|()| Mount::ext4());
    let (mut cluster, mut random) = (Cluster::plan(), seeded());
    for (node, disk) in cluster.nodes.iter_mut().zip(&disks) {
        node.data = disk.path().join("data");
    }
    cluster.form().await;
    let mut load = cluster.load().await;
    for round in 0..count("BOTQ_POWER_LOSSES", 4) {
        load.run_for(random.random_range(50..300)).await;
        let mut replacing = None;
        if round % 2 == 1 {
            let [_, follower, _] = cluster.roles().await;
            cluster.nodes[follower].wipe();
            cluster.nodes[follower].start().await;
            let (client, peer) = (cluster.client().await, cluster.nodes[follower].peer());
            let replace = ReplaceMember { old: peer.clone(), new: peer, dry_run: false };
            replacing = Some(tokio::spawn(async move { client.call(replace).await }));
            load.run_for(random.random_range(1..60)).await;
        }
        let [one, two, three] = &disks;
        let die = || cluster.nodes.iter_mut().for_each(|node| node.kill());
        one.lose_power(|| two.lose_power(|| three.lose_power(die)));
        for node in &mut cluster.nodes {
            node.start().await;
        }
        if let Some(replacing) = replacing {
            crate::soon(replacing).await.unwrap().unwrap();
        }
        cluster.until_whole().await;
    }
    load.run_for(50).await;
    load.stop().await;
    cluster.audit().await;
}
