//! Real servers other than Redis and Valkey, which only their own tests start.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpStream};
use std::process::{Command, Stdio};

use redis::{Client, Connection};
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use tempfile::TempDir;
use ureq::Agent;

use crate::port::Port;
use crate::wait::{PATIENCE, holds_in_time};
use crate::{Process, tools_folder};

/// A program that `scripts/setup/services.sh` has installed, or else the one on `PATH`.
fn program(name: &str) -> Command {
    let installed = tools_folder().join("tools").join(name).join("bin").join(name);
    Command::new(if installed.is_file() { installed } else { name.into() })
}

/// Runs `command` in `dir`, and waits until it listens on the port.
fn serve(mut command: Command, dir: &TempDir, port: &Port) -> Process {
    let log_path = dir.path().join("log");
    let log = File::create(&log_path).expect("creating the log");
    command.current_dir(dir).stdin(Stdio::null()).stderr(log.try_clone().expect("sharing the log")).stdout(log);
    let child = command.spawn();
    let child = Process(child.unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/test installs it")));
    let is_up = holds_in_time(|| TcpStream::connect((Ipv4Addr::LOCALHOST, port.number)).is_ok());
    assert!(is_up, "{command:?} did not start:\n{}", fs::read_to_string(log_path).unwrap_or_default());
    child
}

/// An empty Kvrocks on a free loopback port.
pub struct Kvrocks {
    /// First, so that it ends before its folder and port are given up.
    _child: Process,
    _dir: TempDir,
    port: Port,
}

impl Kvrocks {
    /// Starts it, and waits until it listens.
    pub fn start() -> Self {
        let (dir, port) = (TempDir::with_prefix("keyward-").expect("a temporary folder"), Port::claim());
        let mut command = program("kvrocks");
        command.args(["--bind", "127.0.0.1", "--port", &port.number.to_string(), "--workers", "2", "--dir", "."]);
        Self { _child: serve(command, &dir, &port), _dir: dir, port }
    }

    /// `redis://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port.number)
    }

    /// A new connection.
    pub fn connection(&self) -> Connection {
        Client::open(self.url()).and_then(|client| client.get_connection()).expect("connecting to Kvrocks")
    }
}

/// SeaweedFS as an S3 store on loopback ports, with one pair of static keys and the empty bucket `backups`.
pub struct ObjectStore {
    /// First, so that it ends before its folder and ports are given up.
    _child: Process,
    _dir: TempDir,
    /// Of its master, volume server, filer and S3 gateway. Each also uses the port 10,000 above.
    ports: [Port; 4],
    bucket: Bucket,
    agent: Agent,
}

impl ObjectStore {
    const KEY_ID: &str = "keyward-test-id";
    const SECRET: &str = "keyward-test-secret";

    /// Starts it, and waits until it stores objects.
    pub fn start() -> Self {
        let (dir, ports) =
            (TempDir::with_prefix("keyward-").expect("a temporary folder"), [(); 4].map(|()| Port::claim()));
        let keys = format!(r#"{{"accessKey": "{}", "secretKey": "{}"}}"#, Self::KEY_ID, Self::SECRET);
        let users = format!(r#"{{"identities": [{{"name": "test", "credentials": [{keys}], "actions": ["Admin"]}}]}}"#);
        fs::write(dir.path().join("users.json"), users).expect("writing the keys");
        let mut command = program("weed");
        command.args(["server", "-ip=127.0.0.1", "-dir=.", "-s3", "-s3.config=users.json", "-s3.port.iceberg=0"]);
        command.args(["-master.telemetry=false", "-master.electionTimeout=1s", "-master.volumeSizeLimitMB=1000"]);
        command.args(["-volume.max=30", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]);
        let parts = ["master", "volume", "filer", "s3"].iter().zip(&ports);
        command.args(parts.map(|(part, port)| format!("-{part}.port={}", port.number)));
        let endpoint = format!("http://127.0.0.1:{}", ports[3].number).parse().expect("a URL");
        let store = Self {
            _child: serve(command, &dir, &ports[3]),
            _dir: dir,
            ports,
            bucket: Bucket::new(endpoint, UrlStyle::Path, "backups", "us-east-1").expect("a bucket"),
            agent: Agent::config_builder().proxy(None).build().new_agent(),
        };
        let create = store.bucket.create_bucket(&Self::credentials()).sign(PATIENCE);
        assert!(holds_in_time(|| store.agent.put(create.as_str()).send_empty().is_ok()), "no bucket could be made");
        // The gateway answers before the volume server has joined.
        let put = store.bucket.put_object(Some(&Self::credentials()), "ready").sign(2 * PATIENCE);
        assert!(holds_in_time(|| store.agent.put(put.as_str()).send("ready").is_ok()), "no object could be stored");
        let delete = store.bucket.delete_object(Some(&Self::credentials()), "ready").sign(PATIENCE);
        store.agent.delete(delete.as_str()).call().expect("emptying the bucket");
        store
    }

    /// The loopback port that speaks S3.
    pub fn port(&self) -> u16 {
        self.ports[3].number
    }

    /// The key's id, its secret, and the endpoint at this loopback port, as environment variables.
    pub fn variables(port: u16) -> [(&'static str, String); 3] {
        [
            ("AWS_ACCESS_KEY_ID", Self::KEY_ID.into()),
            ("AWS_SECRET_ACCESS_KEY", Self::SECRET.into()),
            ("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}")),
        ]
    }

    /// A signed URL that any client can download this object from.
    pub fn url(&self, key: &str) -> String {
        self.bucket.get_object(Some(&Self::credentials()), key).sign(100 * PATIENCE).into()
    }

    /// Stores an object.
    pub fn put(&self, key: &str, bytes: &[u8]) {
        let url = self.bucket.put_object(Some(&Self::credentials()), key).sign(PATIENCE);
        self.agent.put(url.as_str()).send(bytes).expect("uploading");
    }

    /// The bytes of an object of up to 10 MB.
    pub fn get(&self, key: &str) -> Vec<u8> {
        self.agent.get(self.url(key)).call().and_then(|mut reply| reply.body_mut().read_to_vec()).expect("downloading")
    }

    fn credentials() -> Credentials {
        Credentials::new(Self::KEY_ID, Self::SECRET)
    }
}
