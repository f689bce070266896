//! Against librdkafka's mock cluster, fed by librdkafka's producer: see `kafka_cluster.py`.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use unstale_net::stream::Error;

use super::{Mirror, service};

struct Cluster {
    process: Child,
    replies: Lines<BufReader<ChildStdout>>,
    address: String,
}

impl Cluster {
    async fn start(arguments: &[&str]) -> Option<(Cluster, Mirror)> {
        let mut command = Command::new(service("UNSTALE_TEST_KAFKA_PYTHON")?);
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kafka_cluster.py")).args(arguments);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let mut replies = BufReader::new(process.stdout.take().unwrap()).lines();
        let address = replies.next_line().await.unwrap().unwrap();
        let mirror = Mirror { url: format!("kafka://{address}/stock"), ..Mirror::default() };
        Some((Cluster { process, replies, address }, mirror))
    }

    async fn call(&mut self, call: Value) -> Value {
        self.process.stdin.as_mut().unwrap().write_all(format!("{call}\n").as_bytes()).await.unwrap();
        serde_json::from_str(&self.replies.next_line().await.unwrap().unwrap()).unwrap()
    }
}

#[tokio::test]
async fn every_partition_is_read_in_every_compression_and_a_bad_message_blocks_nothing() {
    let Some((mut cluster, mut mirror)) = Cluster::start(&[]).await else { return };
    cluster.call(json!(["produce", [["a", {"n": 1}, 2], ["b", "{oops", 2], ["c", {"n": 1}, 2], ["a", null, 2]]])).await;
    let mut expected = json!({ "c": { "n": 1 } });
    for codec in ["none", "gzip", "snappy", "lz4", "zstd"] {
        let row = |n| json!({ "n": n, "text": "compresses well ".repeat(20) });
        let messages: Vec<_> = (0..1200).map(|n| (format!("{codec}{n}"), row(n))).collect();
        cluster.call(json!(["produce", messages, codec])).await;
        expected.as_object_mut().unwrap().extend(messages);
        mirror.sync().await.unwrap();
        assert!(json!(mirror.rows) == expected, "{codec}");
    }
    assert_eq!(mirror.said, ["partition 2, offset 1: it is not JSON (line 1, column 2)"]);
    assert_eq!(mirror.delivered, 6003);
}

#[tokio::test]
async fn older_brokers_are_spoken_to_in_their_versions() {
    let Some((mut cluster, mirror)) = Cluster::start(&[]).await else { return };
    cluster.call(json!(["produce", [["a", {"n": 1}]]])).await;
    cluster.call(json!(["mock", "set_apiversion", 3, 0, 8])).await;
    for newest_fetch in [4, 6, 8, 9] {
        cluster.call(json!(["mock", "set_apiversion", 1, 0, newest_fetch])).await;
        let mut mirror = mirror.clone();
        mirror.sync().await.unwrap();
        assert_eq!(mirror.rows.len(), 1);
    }
}

#[tokio::test]
async fn reading_goes_on_at_a_new_leader() {
    let Some((mut cluster, mut mirror)) = Cluster::start(&["1"]).await else { return };
    cluster.call(json!(["mock", "partition_set_leader", "stock", 0, 1])).await;
    let mut stream = mirror.open(false).await.unwrap();
    mirror.catch_up(&mut stream).await.unwrap();
    cluster.call(json!(["mock", "partition_set_leader", "stock", 0, 2])).await;
    cluster.call(json!(["produce", [["a", {"n": 1}]]])).await;
    mirror.catch_up(&mut stream).await.unwrap();
    cluster.call(json!(["mock", "partition_set_leader", "stock", 0, 3])).await;
    cluster.call(json!(["mock", "broker_set_down", 2])).await;
    cluster.call(json!(["produce", [["b", {"n": 1}]]])).await;
    mirror.catch_up(&mut stream).await.unwrap();
    assert_eq!((mirror.rows.len(), mirror.delivered), (2, 2));
}

#[tokio::test]
async fn a_log_that_was_cut_and_has_grown_again_is_reported() {
    let Some((mut cluster, mut mirror)) = Cluster::start(&["1"]).await else { return };
    cluster.call(json!(["produce", [["a", {}], ["b", {}]]])).await;
    mirror.sync().await.unwrap();
    cluster.call(json!(["mock", "partition_set_leader", "stock", 0, 2])).await;
    cluster.call(json!(["produce", [["c", {}], ["d", {}], ["e", {}]]])).await;
    mirror.clone().sync().await.unwrap();
    // The mock never cuts a log. So the position is made that of a reader whom the old leader gave two more messages.
    let mut position: Value = serde_json::from_str(mirror.position.as_ref().unwrap()).unwrap();
    position["offsets"]["0"] = 4.into();
    position["epochs"]["0"][1] = 4.into();
    mirror.position = Some(position.to_string());
    let error = mirror.sync().await.unwrap_err();
    assert!(matches!(&error, Error::Expired(text) if text.starts_with("offsets 2 to 3 ")), "{error}");
}

#[tokio::test]
async fn a_sasl_session_is_renewed_on_its_own_connection() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().to_str().unwrap();
    let Some((mut cluster, mut mirror)) = Cluster::start(&["1", "SCRAM-SHA-256", folder]).await else { return };
    cluster.call(json!(["limit_sessions", 1500])).await;
    let login = "app=1,eu:p/w+d@hunter2";
    mirror.url = format!("kafka://{login}@{}/stock?ca={folder}/ca.pem&sasl=scram-sha-256", cluster.address);
    let mut stream = mirror.open(false).await.unwrap();
    let renewed = async {
        while cluster.call(json!(["renewals"])).await == 0 {
            mirror.step(&mut stream).await.unwrap();
        }
    };
    tokio::time::timeout(crate::site::PATIENCE, renewed).await.unwrap();
    cluster.call(json!(["produce", [["a", {"n": 1}]]])).await;
    mirror.catch_up(&mut stream).await.unwrap();
    assert_eq!(mirror.rows.len(), 1);
}

#[tokio::test]
async fn an_expired_offset_is_reported_until_the_topic_is_read_afresh() {
    let Some((mut cluster, mut mirror)) = Cluster::start(&["1"]).await else { return };
    cluster.call(json!(["produce", [["first", {}]]])).await;
    mirror.sync().await.unwrap();
    // The mock keeps 5 MB of a partition.
    let flood: Vec<_> = (0..14).map(|n| json!([n.to_string(), { "text": "x".repeat(600_000) }])).collect();
    cluster.call(json!(["produce", flood])).await;
    for _ in 0..2 {
        let error = mirror.sync().await.unwrap_err();
        assert!(matches!(&error, Error::Expired(text) if text.starts_with("offsets 1 to ")), "{error}");
    }
    let mut stream = mirror.open(true).await.unwrap();
    mirror.catch_up(&mut stream).await.unwrap();
    assert!(mirror.rows.contains_key("13") && !mirror.rows.contains_key("0"));
}

#[tokio::test]
async fn a_topic_that_was_made_again_is_not_taken_for_the_old_one() {
    let Some((_old, mut mirror)) = Cluster::start(&["1"]).await else { return };
    mirror.sync().await.unwrap();
    let (_new, other) = Cluster::start(&["1"]).await.unwrap();
    mirror.url = other.url;
    assert!(matches!(mirror.sync().await, Err(Error::Expired(_))));
}

#[tokio::test]
async fn tls_and_each_sasl_mechanism_let_us_in_and_a_refusal_says_why() {
    for mechanism in ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path().to_str().unwrap();
        let Some((mut cluster, _)) = Cluster::start(&["2", mechanism, folder]).await else { return };
        cluster.call(json!(["produce", [["a", {"n": 1}]]])).await;
        let (login, ca) = ("app=1,eu:p/w+d@hunter2@", format!("ca={folder}/ca.pem"));
        let other = if mechanism == "PLAIN" { "scram-sha-256" } else { "plain" };
        for (login, options, refusal) in [
            (login, format!("{ca}&sasl={mechanism}"), None),
            ("", format!("{ca}&cert={folder}/leaf.pem&key={folder}/leaf.key"), None),
            ("app=1,eu:hunter3@", format!("{ca}&sasl={mechanism}"), Some("refused the user or password")),
            (login, format!("{ca}&sasl={other}"), Some("it offers")),
            (login, format!("sasl={mechanism}"), Some("certificate")),
            ("", ca.clone(), Some("USER:PASSWORD@")),
            ("", String::new(), Some("tls=true")),
        ] {
            let url = format!("kafka://{login}{}/stock?{options}", cluster.address);
            let mut mirror = Mirror { url, ..Mirror::default() };
            match (mirror.sync().await.map_err(|error| error.to_string()), refusal) {
                (Ok(()), None) => assert_eq!(mirror.rows.len(), 1),
                (Err(error), Some(cause)) => assert!(error.contains(cause) && !error.contains("hunter"), "{error}"),
                (outcome, _) => panic!("{options}: {outcome:?}"),
            }
        }
    }
}
