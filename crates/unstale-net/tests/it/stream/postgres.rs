//! Against a real PostgreSQL. Each test has a database of its own.

use serde_json::{Value, json};
use tokio_postgres::Client;
use unstale_net::postgres::connect;
use unstale_net::stream::postgres::{Removal, held_back, release};

use super::{Mirror, service};

/// Too random to compress, so PostgreSQL stores it out of line.
const LARGE: &str = "(SELECT string_agg(md5(random()::text), ' ') FROM generate_series(1, 300))";

pub struct Shop {
    pub client: Client,
    pub mirror: Mirror,
}

impl Shop {
    pub async fn new(name: &str, schema: &str) -> Option<Shop> {
        let server = service("UNSTALE_TEST_REPLICATION")?;
        let admin = connect(&server).await.unwrap();
        let slots = "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = $1";
        admin.execute(slots, &[&name]).await.unwrap();
        admin.batch_execute(&format!("DROP DATABASE IF EXISTS {name} WITH (FORCE)")).await.unwrap();
        admin.batch_execute(&format!("CREATE DATABASE {name}")).await.unwrap();
        let url = format!("{}/{name}", server.rsplit_once('/').unwrap().0);
        let client = connect(&url).await.unwrap();
        client.batch_execute(schema).await.unwrap();
        Some(Shop { client, mirror: Mirror { url, table: "public.stock".into(), ..Mirror::default() } })
    }

    pub async fn run(&self, sql: &str) {
        self.client.batch_execute(sql).await.unwrap();
    }

    /// Compares with the server's own JSON of each row.
    pub async fn assert_mirrored(&self, after: &str) {
        let rows = self.client.query("SELECT id::text, to_jsonb(stock) FROM stock", &[]).await.unwrap();
        let table: std::collections::BTreeMap<String, Value> = rows.iter().map(|it| (it.get(0), it.get(1))).collect();
        assert_eq!(self.mirror.rows, table, "after {after}");
    }

    pub async fn run_and_sync(&mut self, sql: &str) {
        self.run(sql).await;
        self.mirror.sync().await.unwrap();
        self.assert_mirrored(sql).await;
    }
}

#[tokio::test]
async fn every_kind_of_write_arrives_and_large_unchanged_values_stay_whole() {
    let schema = "CREATE TABLE stock (id int PRIMARY KEY, count int, text text, twice int GENERATED ALWAYS AS (count * 2) STORED)";
    for (name, last) in [("writes", "ALTER TABLE stock DROP twice"), ("writes_generated", "")]
        .into_iter()
        .chain([("writes_full", "ALTER TABLE stock DROP twice, REPLICA IDENTITY FULL")])
    {
        let Some(mut shop) = Shop::new(name, &format!("{schema}; {last}")).await else { return };
        for sql in [
            &format!("INSERT INTO stock SELECT i, 0, {LARGE} FROM generate_series(1, 5) i"),
            "UPDATE stock SET count = 1",
            "UPDATE stock SET id = 10 WHERE id = 1; UPDATE stock SET id = 1 WHERE id = 2",
            "UPDATE stock SET count = 2 WHERE id = 3; DELETE FROM stock WHERE id = 3",
            "BEGIN; DELETE FROM stock; ROLLBACK",
            "UPDATE stock SET text = NULL WHERE id = 4",
            "CREATE TABLE other AS SELECT generate_series(1, 9999)",
            "INSERT INTO stock SELECT generate_series(100, 2600)",
        ] {
            shop.run_and_sync(sql).await;
        }
        assert_eq!(shop.mirror.copies, 1);
    }
}

#[tokio::test]
async fn what_the_log_does_not_tell_is_made_up_by_a_new_copy_while_following() {
    let schema = "CREATE TABLE stock (id int PRIMARY KEY, name text) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF stock FOR VALUES FROM (0) TO (5); CREATE TABLE high PARTITION OF stock DEFAULT";
    let Some(mut shop) = Shop::new("altered", schema).await else { return };
    let mut stream = shop.mirror.open(false).await.unwrap();
    for sql in [
        "INSERT INTO stock SELECT generate_series(1, 9), 'lamp'",
        "UPDATE stock SET id = 20 WHERE id = 1",
        "ALTER TABLE stock ADD colour text DEFAULT 'red'",
        "ALTER TABLE stock RENAME name TO title",
        "TRUNCATE low",
        "TRUNCATE stock; INSERT INTO stock VALUES (3, 'desk'), (7, 'rug')",
        "DROP TABLE high",
    ] {
        shop.run(sql).await;
        shop.mirror.catch_up(&mut stream).await.unwrap();
        shop.assert_mirrored(sql).await;
    }
}

#[tokio::test]
async fn nothing_is_lost_when_the_reader_dies_before_storing_or_the_slot_or_the_store_is_lost() {
    let Some(mut shop) = Shop::new("lost", "CREATE TABLE stock (id int PRIMARY KEY)").await else { return };
    shop.run_and_sync("INSERT INTO stock VALUES (1), (2)").await;
    let backup = shop.mirror.clone();

    shop.run("INSERT INTO stock VALUES (3)").await;
    let (mut doomed, mut stream) = (shop.mirror.clone(), shop.mirror.open(false).await.unwrap());
    while doomed.rows.len() < 3 {
        doomed.step(&mut stream).await.unwrap();
    }
    drop(stream);
    shop.run_and_sync("").await;
    assert_eq!(shop.mirror.copies, 1);

    shop.mirror = backup;
    shop.run_and_sync("").await;
    assert!(shop.mirror.said[0].contains("restored"), "{:?}", shop.mirror.said);

    let (url, position) = (shop.mirror.url.clone(), shop.mirror.position.clone().unwrap());
    assert!(held_back(&url, &position).await.unwrap().is_some());
    release(&Removal { url: Some(&url), table: Some("stock"), position: &position, ..Removal::default() })
        .await
        .unwrap();
    assert_eq!(held_back(&url, &position).await.unwrap(), None);
    shop.run_and_sync("DELETE FROM stock WHERE id = 1").await;
    assert!(shop.mirror.said[1].contains("no longer has"), "{:?}", shop.mirror.said);
}

#[tokio::test]
async fn a_burst_of_updates_to_one_row_is_delivered_once() {
    let Some(mut shop) = Shop::new("burst", "CREATE TABLE stock (id int PRIMARY KEY, n int)").await else { return };
    shop.run_and_sync("INSERT INTO stock VALUES (1, 0)").await;
    shop.run_and_sync(&"UPDATE stock SET n = n + 1;".repeat(50)).await;
    // A stall of the machine can split the burst.
    assert!((2..8).contains(&shop.mirror.delivered), "{}", shop.mirror.delivered);
}

#[tokio::test]
async fn values_have_the_same_json_in_a_copy_and_in_the_log() {
    let schema = r#"CREATE DOMAIN money2 AS numeric(9, 3); CREATE TABLE "Odd ""one" (shop text, "S K U" text, price money2,
        huge numeric, ok bool, at timestamptz, tags text[], grid int[], spec jsonb, ratio float8, photo bytea,
        PRIMARY KEY (shop, "S K U") INCLUDE (ok)); ALTER DATABASE kinds SET DateStyle = German"#;
    let Some(mut shop) = Shop::new("kinds", schema).await else { return };
    shop.mirror.table = "public.Odd \"one".into();
    for sku in ["copied", "logged"] {
        let sql = format!(
            r#"INSERT INTO "Odd ""one" VALUES ('a,b', '{sku}', 1.299, 12345678901234567890.5, true, '2026-08-01 08:00+02',
            ARRAY['x "y"', NULL, 'NULL', 'é'], '{{{{1,2}},{{3,4}}}}', '{{"w": 2}}', 'NaN', 'ab')"#
        );
        shop.run(&sql).await;
        shop.mirror.sync().await.unwrap();
        let expected = json!({
            "shop": "a,b", "S K U": sku, "price": 1.299, "huge": "12345678901234567890.5", "ok": true, "ratio": "NaN",
            "at": "2026-08-01T06:00:00Z", "tags": ["x \"y\"", null, "NULL", "é"], "grid": [[1, 2], [3, 4]], "spec": {"w": 2},
        });
        assert_eq!(shop.mirror.rows[&format!("a%2Cb,{sku}")], expected);
    }
}

#[tokio::test]
async fn a_publications_columns_and_filter_hold_for_the_copy_too() {
    let schema = "CREATE TABLE stock (id int PRIMARY KEY, cost int); INSERT INTO stock VALUES (1, 5), (2, 5);
        CREATE PUBLICATION unstale FOR TABLE stock (id) WHERE (id > 1)";
    let Some(mut shop) = Shop::new("narrow", schema).await else { return };
    shop.mirror.sync().await.unwrap();
    shop.run("INSERT INTO stock VALUES (0, 5), (3, 5)").await;
    shop.mirror.sync().await.unwrap();
    assert_eq!(json!(shop.mirror.rows), json!({ "2": { "id": 2 }, "3": { "id": 3 } }));
}

#[tokio::test]
async fn the_statements_in_the_error_are_all_that_a_server_needs() {
    let schema = "DROP ROLE IF EXISTS reader; CREATE ROLE reader LOGIN; CREATE UNLOGGED TABLE stock (id int)";
    let Some(mut shop) = Shop::new("unready", schema).await else { return };
    shop.mirror.url = format!("postgres://reader@{}", shop.mirror.url.rsplit_once('@').unwrap().1);
    let error = shop.mirror.sync().await.unwrap_err().to_string();
    // Had we published a table with no key, this would fail.
    shop.run("INSERT INTO stock VALUES (1); UPDATE stock SET id = 2").await;
    let statements = error.split_once('\n').unwrap().1.replace("(...)", "(id)");
    shop.run_and_sync(&statements).await;

    shop.run("ALTER TABLE stock ENABLE ROW LEVEL SECURITY").await;
    shop.mirror.position = None;
    assert!(shop.mirror.sync().await.unwrap_err().to_string().contains("BYPASSRLS"));
    shop.mirror.table = "stocks; DROP TABLE stock".into();
    assert!(shop.mirror.sync().await.unwrap_err().to_string().contains("there is no table"));
}

#[tokio::test]
async fn each_kind_of_password_login_works_and_a_wrong_password_is_not_shown() {
    let Some(mut shop) = Shop::new("logins", "CREATE TABLE stock (id int PRIMARY KEY)").await else { return };
    // .ci/services/streams.sh asks each of these roles for its kind of password, and takes `plain` only without TLS.
    // The server's certificate is signed with SHA-384, which channel binding has to follow.
    shop.run(
        "DROP ROLE IF EXISTS scram, hashed, clear, plain; CREATE ROLE scram REPLICATION LOGIN PASSWORD 'hunter2';
         CREATE ROLE plain REPLICATION LOGIN PASSWORD 'hunter2';
         CREATE ROLE clear REPLICATION LOGIN PASSWORD 'hunter2';
         SET password_encryption = md5; CREATE ROLE hashed REPLICATION LOGIN PASSWORD 'hunter2';
         GRANT SELECT ON stock TO PUBLIC; CREATE PUBLICATION unstale FOR TABLE stock",
    )
    .await;
    let place = shop.mirror.url.rsplit_once('@').unwrap().1.to_string();
    let logins = [
        ("scram", "channel_binding=require"),
        ("scram", ""),
        ("scram", "sslmode=require&sslnegotiation=direct"),
        ("plain", ""),
        ("scram", "sslmode=disable"),
        ("hashed", ""),
        ("clear", ""),
    ];
    for (id, (user, options)) in logins.into_iter().enumerate() {
        shop.mirror.url = format!("postgres://{user}:hunter2@{place}?{options}");
        shop.run_and_sync(&format!("INSERT INTO stock VALUES ({id})")).await;
    }
    shop.mirror.url = format!("postgres://scram:hunter3@{place}");
    let error = shop.mirror.sync().await.unwrap_err().to_string();
    assert!(error.contains("password") && !error.contains("hunter"), "{error}");
}
