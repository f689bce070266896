//! Against a real PostgreSQL: following a table never fails its writes, and a user's publication is respected.

use serde_json::json;
use unstale_net::stream::postgres::{Removal, release};

use super::Mirror;
use super::postgres::Shop;

const PLAIN: &str = "CREATE TABLE stock (id int PRIMARY KEY, count int)";
const PARTITIONED: &str = "CREATE TABLE stock (id int PRIMARY KEY, count int) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF stock FOR VALUES FROM (0) TO (100)";
const WRITES: &str = "INSERT INTO stock (id, count) VALUES (1, 0), (2, 0) ON CONFLICT DO NOTHING;
    UPDATE stock SET count = count + 1; DELETE FROM stock WHERE id = 2";
/// The publication that version 0.1.0 made.
const SHARED: &str = "DO $$ BEGIN EXECUTE format(
    'CREATE PUBLICATION unstale_%s FOR TABLE stock WITH (publish_via_partition_root = true)', 'stock'::regclass::oid); END $$";

/// A table, what is then done to it, and whether it can be followed after that.
const IDENTITIES: &[(&str, &str, bool)] = &[
    (PLAIN, "ALTER TABLE stock REPLICA IDENTITY FULL, ADD twice int GENERATED ALWAYS AS (count * 2) STORED", true),
    (
        PLAIN,
        "ALTER TABLE stock DROP CONSTRAINT stock_pkey, ADD k int GENERATED ALWAYS AS (id) STORED PRIMARY KEY",
        true,
    ),
    (PLAIN, "ALTER TABLE stock REPLICA IDENTITY FULL, ADD twice int GENERATED ALWAYS AS (count * 2) VIRTUAL", false),
    (PLAIN, "ALTER TABLE stock REPLICA IDENTITY NOTHING", false),
    (PLAIN, "ALTER TABLE stock DROP CONSTRAINT stock_pkey", false),
    (PLAIN, "ALTER TABLE stock DROP CONSTRAINT stock_pkey, ADD UNIQUE (id)", false),
    (
        PLAIN,
        "CREATE UNIQUE INDEX k ON stock (id); ALTER TABLE stock REPLICA IDENTITY USING INDEX k; DROP INDEX k",
        false,
    ),
    (PARTITIONED, "ALTER TABLE low REPLICA IDENTITY NOTHING", false),
    (
        PARTITIONED,
        "ALTER TABLE low REPLICA IDENTITY FULL; ALTER TABLE stock ADD k int GENERATED ALWAYS AS (id) STORED",
        true,
    ),
];

impl Shop {
    async fn names(&self, query: &str) -> Vec<String> {
        self.client.query(query, &[]).await.unwrap().iter().map(|row| row.get(0)).collect()
    }

    async fn publications(&self) -> Vec<String> {
        self.names("SELECT pubname::text FROM pg_publication ORDER BY 1").await
    }

    async fn slots(&self) -> Vec<String> {
        self.names("SELECT slot_name::text FROM pg_replication_slots WHERE database = current_database()").await
    }

    async fn refusal(&mut self) -> String {
        self.mirror.sync().await.unwrap_err().to_string()
    }

    /// Turns the follower into one that version 0.1.0 left, which reads the shared publication.
    async fn share_publication(&self) {
        for name in self.publications().await {
            self.run(&format!("DROP PUBLICATION {name}")).await;
        }
        self.run(SHARED).await;
    }
}

async fn remove(mirror: &Mirror, other_sources: &[&Mirror]) -> Option<String> {
    let removal = Removal {
        position: mirror.position.as_deref().unwrap(),
        url: Some(&mirror.url),
        table: Some(&mirror.table),
        publication: mirror.publication.as_deref(),
        other_sources: other_sources.iter().map(|it| (it.table.as_str(), it.position.clone().unwrap())).collect(),
    };
    release(&removal).await.unwrap()
}

#[tokio::test]
async fn after_a_sync_the_application_can_write_whatever_the_replica_identity() {
    for (table, change, is_followed) in IDENTITIES {
        for history in ["never followed", "followed", "published by the first release"] {
            let Some(mut shop) = Shop::new("identities", table).await else { return };
            match history {
                "never followed" => {}
                "followed" => shop.mirror.sync().await.unwrap(),
                _ => shop.run(SHARED).await,
            }
            shop.run(change).await;
            let synced = shop.mirror.sync().await;
            let written = shop.client.batch_execute(WRITES).await;
            assert!(written.is_ok(), "{history}, {change}: {written:?}");
            assert_eq!(synced.is_ok(), *is_followed, "{history}, {change}: {synced:?}");
            if let Err(refusal) = synced {
                assert_eq!((shop.publications().await, shop.slots().await), (vec![], vec![]), "{history}, {change}");
                shop.run(&refusal.to_string().split_once('\n').unwrap().1.replace("(...)", "(id)")).await;
                shop.mirror.sync().await.unwrap();
            }
            let copies = shop.mirror.copies;
            shop.run_and_sync(WRITES).await;
            assert_eq!(shop.mirror.copies, copies, "{history}, {change}");
        }
    }
}

#[tokio::test]
async fn partitions_children_and_generated_columns_that_come_between_syncs_fail_no_write() {
    let late = "CREATE TABLE late (id int PRIMARY KEY, count int); ALTER TABLE late REPLICA IDENTITY NOTHING;
        INSERT INTO late VALUES (100, 0); ALTER TABLE stock ATTACH PARTITION late DEFAULT";
    let child = "CREATE TABLE child () INHERITS (stock); INSERT INTO child VALUES (100, 0)";
    for (table, change) in [(PARTITIONED, late), (PLAIN, child), (PLAIN, IDENTITIES[0].1), (PLAIN, IDENTITIES[1].1)] {
        let Some(mut shop) = Shop::new("between", table).await else { return };
        shop.mirror.sync().await.unwrap();
        shop.run(change).await;
        let written = shop.client.batch_execute(WRITES).await;
        assert!(written.is_ok(), "{change}: {written:?}");
    }
}

#[tokio::test]
async fn a_running_follower_stops_publishing_a_partition_that_loses_its_identity() {
    let Some(mut shop) = Shop::new("running", PARTITIONED).await else { return };
    let mut stream = shop.mirror.open(false).await.unwrap();
    shop.mirror.catch_up(&mut stream).await.unwrap();
    shop.run("ALTER TABLE low REPLICA IDENTITY NOTHING").await;
    let refusal = shop.mirror.catch_up(&mut stream).await.unwrap_err().to_string();
    assert!(refusal.contains("ALTER TABLE public.low REPLICA IDENTITY DEFAULT"), "{refusal}");
    shop.run(WRITES).await;
}

#[tokio::test]
async fn a_detached_partition_is_no_longer_published() {
    let Some(mut shop) = Shop::new("detached", PARTITIONED).await else { return };
    shop.run_and_sync(WRITES).await;
    shop.run_and_sync("ALTER TABLE stock DETACH PARTITION low").await;
    shop.run("ALTER TABLE low REPLICA IDENTITY NOTHING; DELETE FROM low").await;
}

#[tokio::test]
async fn partitions_arrive_whole_whatever_their_order_of_columns_and_however_they_are_published() {
    let high = "CREATE TABLE high (count int, id int PRIMARY KEY); ALTER TABLE stock ATTACH PARTITION high DEFAULT";
    for named in [None, Some("everything"), Some("by_root")] {
        let schema = format!(
            "{PARTITIONED}; {high}; CREATE PUBLICATION everything FOR ALL TABLES;
             CREATE PUBLICATION by_root FOR TABLE stock WITH (publish_via_partition_root = true)"
        );
        let Some(mut shop) = Shop::new("leaves", &schema).await else { return };
        shop.mirror.publication = named.map(String::from);
        shop.run_and_sync(WRITES).await;
        shop.run_and_sync("INSERT INTO stock VALUES (200, 7), (3, 8); UPDATE stock SET id = 300 WHERE id = 1").await;
        assert_eq!(shop.mirror.copies, 1);
    }
}

#[tokio::test]
async fn removing_a_follower_drops_its_own_publication_and_disturbs_no_other() {
    let schema = format!("{PLAIN}; CREATE PUBLICATION theirs FOR TABLE stock");
    let Some(mut shop) = Shop::new("removed", &schema).await else { return };
    let mut other = Mirror { owner: "another index".into(), ..shop.mirror.clone() };
    other.sync().await.unwrap();
    shop.mirror.sync().await.unwrap();
    assert_eq!(remove(&other, &[]).await, None);
    shop.run_and_sync(WRITES).await;
    assert_eq!(shop.mirror.copies, 1);
    assert_eq!(remove(&shop.mirror, &[]).await, None);
    assert_eq!((shop.publications().await, shop.slots().await), (vec!["theirs".into()], vec![]));
}

#[tokio::test]
async fn a_shared_publication_goes_with_its_last_follower() {
    let Some(mut shop) = Shop::new("shared", &format!("{PLAIN}; CREATE TABLE orders (id int PRIMARY KEY)")).await
    else {
        return;
    };
    let mut other = Mirror { owner: "another index".into(), ..shop.mirror.clone() };
    let mut orders = Mirror { owner: "another source".into(), table: "orders".into(), ..shop.mirror.clone() };
    for mirror in [&mut other, &mut orders, &mut shop.mirror] {
        mirror.sync().await.unwrap();
    }
    shop.share_publication().await;
    assert!(remove(&other, &[]).await.unwrap().contains("DROP PUBLICATION"));
    assert_eq!(shop.publications().await.len(), 1);
    assert_eq!(remove(&shop.mirror, &[&orders]).await, None);
    assert!(shop.publications().await.is_empty());
}

#[tokio::test]
async fn a_named_publication_holds_for_the_copy_and_the_log_and_outlives_the_source() {
    let schema = "CREATE TABLE stock (id int PRIMARY KEY, cost int); INSERT INTO stock VALUES (1, 5), (2, 5);
        CREATE PUBLICATION \"It's a Feed\" FOR TABLE stock (id) WHERE (id > 1); CREATE PUBLICATION empty;
        CREATE PUBLICATION keyless FOR TABLE stock (cost) WITH (publish = 'insert')";
    let Some(mut shop) = Shop::new("named", schema).await else { return };
    let theirs = shop.publications().await;
    for (named, says) in [
        (None, "It's a Feed"),
        (Some("missing"), "no publication"),
        (Some("empty"), "does not publish"),
        (Some("keyless"), "leaves out the key"),
    ] {
        shop.mirror.publication = named.map(String::from);
        let refusal = shop.refusal().await;
        assert!(refusal.contains(says) && shop.mirror.rows.is_empty(), "{refusal}");
    }
    shop.mirror.publication = Some("It's a Feed".into());
    shop.mirror.sync().await.unwrap();
    shop.run("INSERT INTO stock VALUES (0, 5), (3, 5), (4, 5); UPDATE stock SET id = -4 WHERE id = 4").await;
    shop.mirror.sync().await.unwrap();
    assert_eq!(json!(shop.mirror.rows), json!({ "2": { "id": 2 }, "3": { "id": 3 } }));
    remove(&shop.mirror, &[]).await;
    assert_eq!(shop.publications().await, theirs);
}

#[tokio::test]
async fn a_restriction_that_comes_later_is_named_and_naming_it_takes_the_hidden_rows_out() {
    let Some(mut shop) = Shop::new("later", PLAIN).await else { return };
    shop.run_and_sync("INSERT INTO stock VALUES (1, 5), (2, 5)").await;
    shop.run_and_sync("CREATE PUBLICATION feed FOR TABLE stock WHERE (id > 1)").await;
    assert!(shop.mirror.said[0].contains("\"feed\""), "{:?}", shop.mirror.said);
    shop.mirror.publication = Some("feed".into());
    shop.mirror.sync().await.unwrap();
    assert_eq!(json!(shop.mirror.rows), json!({ "2": { "id": 2, "count": 5 } }));
    assert_eq!(shop.publications().await, ["feed"]);
}

#[tokio::test]
async fn writes_made_while_the_table_was_out_of_its_publication_are_not_lost() {
    let Some(mut shop) = Shop::new("gap", &format!("{PLAIN}; CREATE PUBLICATION feed FOR TABLE stock")).await else {
        return;
    };
    shop.mirror.publication = Some("feed".into());
    shop.mirror.sync().await.unwrap();
    shop.run("ALTER PUBLICATION feed DROP TABLE stock").await;
    shop.run(WRITES).await;
    shop.run_and_sync("ALTER PUBLICATION feed ADD TABLE stock").await;
}

#[tokio::test]
async fn a_renamed_enum_label_reaches_the_rows_that_hold_it() {
    for (column, value) in [("state", "'new'"), ("state[]", "'{new}'"), ("condition", "'new'")] {
        let schema = format!(
            "CREATE TYPE state AS ENUM ('new'); CREATE DOMAIN condition AS state;
             CREATE TABLE stock (id int PRIMARY KEY, state {column})"
        );
        let Some(mut shop) = Shop::new("labels", &schema).await else { return };
        shop.run_and_sync(&format!("INSERT INTO stock VALUES (1, {value})")).await;
        shop.run_and_sync("ALTER TYPE state RENAME VALUE 'new' TO 'unused'").await;
    }
}
