use botq_cluster::{detach, peer_name, refuse_member};
use botq_protocol::Code;

use crate::group::{Group, Host, SECRET, until, write};

#[test]
fn a_wiped_node_is_a_stranger_until_it_replaces_its_old_self() {
    let mut group = Group::of(3);
    let wiped = group.follower();
    let peer = group.hosts[wiped].peer.clone();
    group.hosts[wiped].wipe();
    group.hosts[wiped].start(true);
    group.write(5, 100);
    until(|| {
        let mut members = group.term().cluster.status().members.into_iter();
        let problem = members.find(|member| member.peer == peer)?.problem?;
        problem.contains("another data folder").then_some(())
    });
    let status = group.hosts[wiped].cluster().status();
    assert_eq!((status.term, status.members.len()), (0, 0));

    let refusal = group.call(async |cluster| cluster.add(&peer).await).unwrap_err();
    assert_eq!(refusal.code, Code::Conflict);
    for _ in 0..2 {
        group.call(async |cluster| cluster.replace(&peer, &peer).await).unwrap();
    }
    group.assert_alike(3);
}

#[test]
fn the_leader_is_handed_over_replaced_and_removed() {
    let mut group = Group::of(3);
    let next = group.follower();
    let peer = group.hosts[next].peer.clone();
    until(|| {
        _ = group.call(async |cluster| cluster.hand_over(Some(&peer)).await);
        (group.leader() == next).then_some(())
    });
    group.write(3, 100);

    let mut new = Host::new();
    new.start(true);
    let new_peer = new.peer.clone();
    group.hosts.push(new);
    until(|| group.call(async |cluster| cluster.replace(&peer, &new_peer).await).ok());
    group.assert_alike(3);
    let refusal = group.call(async |cluster| cluster.add(&peer).await).unwrap_err();
    assert!(refusal.message.contains("is or was in a cluster"), "{refusal}");

    let leader = group.term().cluster.status().this;
    until(|| group.call(async |cluster| cluster.remove(&leader).await).ok());
    group.write(3, 100);
    group.assert_alike(2);
    assert_ne!(group.term().cluster.status().this, leader);
}

#[test]
fn a_node_with_another_secret_or_with_data_cannot_join() {
    let (mut group, mut host) = (Group::of(1), Host::new());
    host.try_start(true, "another secret, just as long as the first").unwrap();
    let refusal = group.call(async |cluster| cluster.add(&host.peer).await).unwrap_err();
    assert!(refusal.message.contains("another cluster secret"), "{refusal}");

    host.wipe();
    write(&host.store(), "its own", 10).unwrap();
    let error = host.try_start(true, SECRET).unwrap_err();
    assert!(error.to_string().contains("has data"), "{error}");
}

#[test]
fn the_last_node_of_a_lost_majority_is_detached_with_all_that_it_has() {
    // With two, each acknowledged commit is in the follower's log, applied or not.
    let mut group = Group::of(2);
    group.write(20, 100);
    let left = group.follower();
    group.stop(left);
    let host = &group.hosts[left];
    assert!(refuse_member(host.data(), &host.store()).is_err());
    detach(host.data()).unwrap();
    let store = host.store();
    refuse_member(host.data(), &store).unwrap();
    group.assert_complete(&store);
}

#[test]
fn an_address_has_one_spelling() {
    assert_eq!(peer_name(" Node-1.Example.com:07435\n").unwrap(), "node-1.example.com:7435");
    assert_eq!(peer_name("[::1]:7435").unwrap(), "[::1]:7435");
    for bad in ["", "host", "host:0", "0.0.0.0:7435", "::1:7435", "botq://host:7435", "a b:1"] {
        assert!(peer_name(bad).is_err(), "{bad}");
    }
}

#[test]
fn silent_strangers_at_the_peer_port_keep_no_node_out() {
    let (mut group, mut host) = (Group::of(1), Host::new());
    host.start(true);
    group.term();
    let _strangers = [(); 120].map(|()| std::net::TcpStream::connect(&host.peer).unwrap());
    group.call(async |cluster| cluster.add(&host.peer).await).unwrap();
    group.hosts.push(host);
    group.assert_alike(2);
}
