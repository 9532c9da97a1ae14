//! SeaweedFS on loopback. Tests look at its objects through its filer, and so not by botq's own code.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::process::Command;

use botq_tests::{Home, Port, Process, eventually};
use serde_json::{Value, json};

pub const KEY_ID: &str = "AKIDBOTQTEST";
pub const SECRET: &str = "s3cretOfTheTests";
const SERVICES: [&str; 4] = ["master", "volume", "filer", "s3"];

pub struct Seaweed {
    process: Option<Process>,
    /// For each of the services: HTTP, then gRPC.
    ports: [[Port; 2]; 4],
    home: Home,
}

async fn curl(arguments: &[&str]) -> Option<Vec<u8>> {
    let mut curl = tokio::process::Command::new("curl");
    let output = curl.args(["--silent", "--fail", "--max-time", "20", "--noproxy", "*"]);
    let output = output.args(arguments).output().await.expect("curl");
    output.status.success().then_some(output.stdout)
}

impl Seaweed {
    /// With the bucket `bucket`, which the key may read, write and list.
    pub async fn start() -> Self {
        let (home, ports) = (Home::default(), [(); 4].map(|()| [Port::reserve(), Port::reserve()]));
        let keys = [json!({"accessKey": KEY_ID, "secretKey": SECRET})];
        let botq =
            json!({"name": "botq", "credentials": keys, "actions": ["Read", "Write", "List"]});
        home.write("s3.json", json!({"identities": [botq]}).to_string());
        let mut seaweed = Self { process: None, ports, home };
        seaweed.restart().await;
        seaweed
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub async fn restart(&mut self) {
        self.kill();
        let mut weed = Command::new(std::env::var_os("BOTQ_WEED").unwrap_or("weed".into()));
        weed.current_dir(self.home.path()).env_clear().env("HOME", self.home.path());
        weed.envs(std::env::var_os("PATH").map(|path| ("PATH", path))).args(
            "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none \
             -master.volumeSizeLimitMB=256 -volume.max=40 -volume.minFreeSpace=0 -s3 -s3.config=s3.json \
             -s3.port.iceberg=0"
                .split(' '),
        );
        for (service, [http, grpc]) in SERVICES.iter().zip(&self.ports) {
            weed.arg(format!("-{service}.port={}", http.address.port()));
            weed.arg(format!("-{service}.port.grpc={}", grpc.address.port()));
        }
        self.process = Some(Process::spawn(&mut weed));
        let (probe, status) = (self.at("ready"), format!("http://{}/status", self.address()));
        eventually("SeaweedFS takes writes", async || {
            curl(&[&status]).await.is_some() && curl(&["--form", "file=1", &probe]).await.is_some()
        })
        .await;
    }

    /// Of S3.
    pub fn address(&self) -> SocketAddr {
        self.ports[3][0].address
    }

    fn at(&self, path: &str) -> String {
        format!("http://{}/buckets/bucket/{path}", self.ports[2][0].address)
    }

    /// The names in a folder of the bucket, sorted.
    pub async fn names(&self, folder: &str) -> Vec<String> {
        let url = self.at(&format!("{folder}/?limit=10000"));
        let Some(list) = curl(&["--header", "Accept: application/json", &url]).await else {
            assert!(curl(&[&self.at("ready")]).await.is_some(), "the filer does not answer");
            return Vec::new();
        };
        let list: Value = serde_json::from_slice(&list).unwrap();
        let paths = list["Entries"].as_array().into_iter().flatten().map(|it| &it["FullPath"]);
        paths.map(|path| path.as_str().unwrap().rsplit('/').next().unwrap().into()).collect()
    }

    /// How many uploads have parts and are not completed. Empty folders linger for a while.
    pub async fn unfinished_uploads(&self) -> usize {
        let mut count = 0;
        for upload in self.names(".uploads").await {
            count += usize::from(!self.names(&format!(".uploads/{upload}")).await.is_empty());
        }
        count
    }

    pub async fn get(&self, path: &str) -> Vec<u8> {
        curl(&[&self.at(path)]).await.unwrap()
    }

    pub async fn put(&self, path: &str, content: &[u8]) {
        let file = self.home.write("upload", content);
        curl(&["--upload-file", file.to_str().unwrap(), &self.at(path)]).await.unwrap();
    }

    pub async fn objects(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let mut objects = BTreeMap::new();
        for name in self.names(folder).await {
            objects.insert(name.clone(), self.get(&format!("{folder}/{name}")).await);
        }
        objects
    }
}

impl Drop for Seaweed {
    /// Its local sockets are at fixed places, named by its ports.
    fn drop(&mut self) {
        self.kill();
        for (service, [http, grpc]) in SERVICES.iter().zip(&self.ports) {
            let (http, grpc) = (http.address.port(), grpc.address.port());
            for name in [format!("{service}-{http}"), format!("{service}-grpc-{grpc}")] {
                _ = std::fs::remove_file(format!("/tmp/seaweedfs-{name}.sock"));
            }
        }
    }
}
