//! PostgreSQL when connections break, and when a writer stops in the middle of a transaction.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use unstale_core::Time;
use unstale_store::{Batch, Store};

use crate::rig::*;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    /// The server commits, and the client is not told.
    AnswerLost,
    /// The connection closes as soon as the server has taken a writer's lock.
    Cut,
    /// The connection stays open from then on, and says nothing more.
    Frozen,
}

/// A store reached through a relay, in which the next `faults` transactions that write go wrong.
async fn relayed(rig: &Rig, fault: Fault, faults: Arc<AtomicUsize>) -> Store {
    let server = unstale_postgres::Server::parse(&rig.place.url()).unwrap().name();
    let address = server.split('/').next().unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = rig.place.url().replace(&address, &listener.local_addr().unwrap().to_string());
    let relay = move |mut client: TcpStream, address: String, faults: Arc<AtomicUsize>| async move {
        let mut server = TcpStream::connect(address).await?;
        let (mut asked, mut answered) = (vec![0; 1 << 16], vec![0; 1 << 16]);
        // The statement that takes a writer's lock answers with the time that it may idle.
        let sign: &[u8] = if fault == Fault::AnswerLost { b"COMMIT\0" } else { b"10s" };
        loop {
            tokio::select! {
                read = client.read(&mut asked) => match read? {
                    0 => return std::io::Result::Ok(()),
                    count => server.write_all(&asked[..count]).await?,
                },
                read = server.read(&mut answered) => {
                    let answer = &answered[..read?];
                    let is_due = answer.windows(sign.len()).any(|bytes| bytes == sign);
                    if is_due && faults.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() {
                        if fault == Fault::Frozen {
                            tokio::io::copy(&mut server, &mut tokio::io::sink()).await?;
                        }
                        return Ok(());
                    }
                    if answer.is_empty() {
                        return Ok(());
                    }
                    client.write_all(answer).await?;
                }
            }
        }
    };
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, address.clone(), faults.clone()));
        }
    });
    Store::connect(&format!("{url}&sslmode=disable")).await.unwrap()
}

#[tokio::test]
async fn a_write_whose_connection_breaks_takes_place_once() {
    for fault in [Fault::Cut, Fault::AnswerLost] {
        let (Some(rig), faults) = (Rig::postgres().await, Arc::new(AtomicUsize::new(0))) else { return };
        let store = relayed(&rig, fault, faults.clone()).await;
        faults.store(1, Relaxed);
        assert!(store.spend(10, None, Time(0)).await.unwrap());
        assert_eq!(faults.swap(1, Relaxed), 0);
        let done = store.commit(Batch::of([first("/a", sections(&[1]))]).unwrap(), Time(1)).await.unwrap();
        assert_eq!((faults.load(Relaxed), done.added, done.refused.len(), rig.log().await.len()), (0, 1, 0, 1));
        assert_eq!(rig.place.number("SELECT tokens FROM spending").await, 10);
    }
}

#[tokio::test]
async fn a_writer_that_freezes_gives_way_and_its_work_is_done_when_it_wakes() {
    let (Some(rig), faults) = (Rig::postgres().await, Arc::new(AtomicUsize::new(0))) else { return };
    let store = relayed(&rig, Fault::Frozen, faults.clone()).await;
    faults.store(1, Relaxed);
    let batch = Batch::of([first("/frozen", sections(&[1]))]).unwrap();
    let frozen = tokio::spawn(async move { store.commit(batch, Time(1)).await });
    while faults.load(Relaxed) > 0 {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    rig.put("/other", sections(&[2]), 2).await;
    assert_eq!((frozen.await.unwrap().unwrap().added, rig.log().await.len()), (1, 2));
}

#[tokio::test]
async fn an_owner_keeps_its_lease_when_the_server_drops_every_connection() {
    let Some(rig) = Rig::postgres().await else { return };
    let other = rig.place.open().await.unwrap();
    let lease = rig.store.lease("work", Time(10), Time(0)).await.unwrap().unwrap();
    assert!(other.lease("work", Time(10), Time(1)).await.unwrap().is_none());
    let sql = "SELECT count(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'";
    assert!(rig.place.number(sql).await >= 4);
    assert!(other.lease("work", Time(10), Time(2)).await.unwrap().is_none());
    rig.store.renew(&lease.fence, Time(20)).await.unwrap();
}
