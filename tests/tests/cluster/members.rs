//! Changing who is in the cluster, from the command line.

use botq_client::admin::{GetCluster, MemberRole};
use botq_client::{Client, NewItem};
use botq_tests::{Process, eventually};

use crate::cluster::{Cluster, QUEUE};
use crate::node::Node;

#[tokio::test]
async fn a_single_broker_becomes_a_cluster_with_its_data_and_outlives_its_first_machine() {
    let mut cluster = Cluster::plan();
    cluster.nodes[0].serve(&[]).await.unwrap();
    cluster.take_up().await;
    let mut load = cluster.load().await;
    load.run_heavily_for(5_000_000).await;
    load.stop().await;
    assert!(cluster.botq("admin cluster status").await.stdout.contains("in no cluster"));
    cluster.botq("admin cluster add 192.0.2.2:7435").await.failed(5, "--peer");

    let mut load = cluster.load().await;
    cluster.nodes[0].serve_in_cluster(&[]).await.unwrap();
    for index in [1, 2] {
        cluster.nodes[index].start().await;
        // Until it is added, it has an authority of its own.
        let own = cluster.nodes[index].data.join("ca.pem");
        let health = cluster.curl(index, &format!("--cacert {} /health", own.display())).await;
        assert_eq!((health.status, &health.json()["code"]), (503, &"unavailable".into()));
        cluster
            .botq(&format!("admin cluster add {}", cluster.nodes[index].peer()))
            .await
            .succeeded();
    }
    cluster.until_whole().await;
    cluster.hand_over(2).await;
    let first = cluster.nodes[0].peer();

    // On a follower's own machine the command line needs no settings.
    let follower = &cluster.nodes[1];
    let mut command = follower.home.command(["admin", "cluster", "status"]);
    command.env("BOTQ_URL", follower.url());
    let mut shown = follower.host.within(|| Process::spawn(&mut command));
    assert!(shown.wait().await.succeeded().stdout.contains(&first));

    cluster.nodes[0].wipe();
    cluster.nodes[0] = Node::new(cluster.clients.neighbour(4));
    cluster.nodes[0].start().await;
    let replace = format!("admin cluster replace {first} {}", cluster.nodes[0].peer());
    cluster.botq(&replace).await.failed(2, "add --yes");
    cluster.botq("admin cluster remove 192.0.2.9:7435 --yes").await.failed(4, "not a member");
    let trial = cluster.botq(&format!("{replace} --dry-run --json")).await.succeeded();
    assert!(trial.stdout.contains(&first));
    cluster.botq(&format!("{replace} --yes")).await.succeeded();
    cluster.until_whole().await;

    // The load's clients were never given the new address.
    cluster.hand_over(0).await;
    load.run_for(100).await;
    load.stop().await;
    cluster.audit().await;
    assert_eq!(
        cluster.botq("admin cluster compare --json").await.succeeded().json()["identical"],
        true
    );

    let [leader, ..] = cluster.roles().await;
    let removed = cluster.nodes[leader].peer();
    cluster.botq(&format!("admin cluster remove {removed} --yes")).await.succeeded();
    let members = cluster.call(GetCluster {}).await.members;
    assert!(members.len() == 2 && members.iter().all(|member| member.peer != removed));
    cluster.nodes[leader].kill();
    cluster.client().await.add(QUEUE, NewItem::new("1")).await.unwrap();
}

#[tokio::test]
async fn a_node_that_has_missed_more_than_the_log_holds_catches_up_under_load_and_leads() {
    let mut cluster = Cluster::start().await;
    let [leader, behind, _] = cluster.roles().await;
    let peer = cluster.nodes[behind].peer();
    cluster.nodes[behind].kill();
    let mut load = cluster.load().await;
    load.run_heavily_for(20_000_000).await;
    load.stop().await;
    eventually("the leader's log no longer reaches back to it", async || {
        let members = cluster.call(GetCluster {}).await.members;
        let lag = members.iter().find(|member| member.peer == peer).unwrap().lag;
        let leader = members.iter().find(|member| member.role == MemberRole::Leader).unwrap();
        lag > leader.report.as_ref().map(|report| report.log_entries)
    })
    .await;

    let mut load = cluster.load().await;
    cluster.nodes[behind].start().await;
    cluster.until_whole().await;
    assert!(cluster.nodes[behind].process().stderr().contains("installed a snapshot"));
    cluster.hand_over(behind).await;
    cluster.nodes[leader].kill();
    load.run_for(100).await;
    load.stop().await;
    cluster.nodes[leader].start().await;
    cluster.audit().await;
}

#[tokio::test]
async fn a_node_with_another_secret_is_not_let_in_and_gets_nothing() {
    let mut cluster = Cluster::plan();
    cluster.nodes[0].serve_in_cluster(&[]).await.unwrap();
    cluster.take_up().await;
    cluster.nodes[1].home.write("secret", "the secret of some other cluster altogether");
    cluster.nodes[1].start().await;
    let refused = cluster.botq(&format!("admin cluster add {}", cluster.nodes[1].peer())).await;
    assert!(!refused.status.success() && refused.stderr.contains("secret"), "{refused:#?}");

    assert_eq!(cluster.call(GetCluster {}).await.members.len(), 1);
    assert!(!cluster.nodes[1].home.read("data/admin.token").contains(&cluster.token));
    let config =
        cluster.config().url(cluster.nodes[1].url()).ca(cluster.nodes[1].data.join("ca.pem"));
    let outside = Client::connect(config.connect_patience(std::time::Duration::ZERO)).await;
    assert!(outside.unwrap_err().to_string().contains("not a member"));
    cluster.client().await.add(QUEUE, NewItem::new("1")).await.unwrap();
}
