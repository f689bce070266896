//! Follows every partition of one topic. Offsets are the caller's to store, so it joins no group and writes nothing.
//!
//! It reads committed messages only, and never moves past an offset that the broker no longer has.

pub mod address;
pub mod batch;
mod broker;
mod connect;
pub mod message;
pub mod protocol;
mod sasl;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use unstale_core::Time;

use super::changes::Changes;
use super::{Batch, Error, now};
use address::Address;
use batch::Message;
use broker::Broker;
use protocol::{
    Api, FETCH, Fetched, LIST_OFFSETS, METADATA, METADATA_WITH_ID, Metadata, NO_EPOCH, OFFSET_FOR_LEADER_EPOCH,
};

pub const SCHEME: &str = "kafka://";

/// How long a broker with nothing new holds a fetch. A message on another broker waits at most this long.
const WAIT_MS: i32 = 200;
const IDLE: Duration = Duration::from_secs(1);
/// How soon a new partition is noticed.
const REFRESH_EVERY: Duration = Duration::from_secs(10);
/// How long messages that are known to exist may fail to arrive before that is an outage. It equals Kafka's default
/// transaction timeout.
const STALL: Duration = Duration::from_secs(60);
/// How long to retry while a new leader is elected. After a broker's crash, the election starts when its session
/// expires, which by default takes 9 s.
const ELECTION: Duration = Duration::from_secs(15);
const RETRY_PAUSE: Duration = Duration::from_millis(250);
const OUT_OF_RANGE: i16 = 1;

#[derive(Default, Deserialize, Serialize)]
struct Position {
    topic: String,
    id: Option<String>,
    /// Each partition's next offset.
    offsets: BTreeMap<i32, i64>,
    /// For each partition, a leader epoch and the offset up to which that leader's messages were read.
    #[serde(default)]
    epochs: BTreeMap<i32, (i32, i64)>,
}

/// What was fetched from a partition, and not yet delivered.
enum Pending {
    Message(Message),
    /// The end of a reply: the offset to resume at, and the leader epoch of the last batch.
    End {
        next: i64,
        epoch: Option<i32>,
    },
}

struct Leader {
    broker: Broker,
    partitions: Vec<i32>,
}

/// Where the reading of a topic began.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    /// At a stored position.
    Resumed,
    /// At the topic's first offsets. Compaction keeps the last message of each key, so every record will come.
    Whole,
    /// At the oldest offsets that retention has left. A record whose messages have all expired will not come.
    Trimmed,
}

pub struct Topic {
    address: Address,
    position: Position,
    leaders: Vec<Leader>,
    metadata: Metadata,
    refreshed: Instant,
    start: Start,
    /// What was fetched and not yet delivered, each with its partition.
    queue: VecDeque<(i32, Pending)>,
    /// The time of a fetch, and each partition's end offset then. Once all are reached, the stream is caught up to that
    /// time.
    mark: Option<(Time, BTreeMap<i32, i64>)>,
    behind: bool,
    pub(super) keeps_all: bool,
    /// When a partition last made progress toward its offset in `mark`. It is used to detect a stall.
    advanced: Instant,
}

impl Topic {
    pub async fn open(url: &str, position: Option<&str>) -> Result<Topic, Error> {
        let address = Address::parse(url).map_err(Error::Setup)?;
        let position = position.and_then(|text| serde_json::from_str::<Position>(text).ok());
        let position = position.filter(|position| position.topic == address.topic).unwrap_or_default();
        let is_new = position.topic.is_empty();
        let mut topic = Topic {
            metadata: bootstrap(&address).await?,
            address,
            position,
            leaders: Vec::new(),
            refreshed: Instant::now(),
            start: Start::Resumed,
            queue: VecDeque::new(),
            mark: None,
            behind: true,
            keeps_all: false,
            advanced: Instant::now(),
        };
        if let Err(error) = topic.connect_to_leaders().await {
            topic.reconnect(error, Instant::now() + ELECTION).await?;
        }
        if is_new {
            let is_whole = topic.position.offsets.values().all(|offset| *offset == 0);
            topic.start = if is_whole { Start::Whole } else { Start::Trimmed };
        }
        Ok(topic)
    }

    pub fn start(&self) -> Start {
        self.start
    }

    pub async fn next(&mut self) -> Result<Batch, Error> {
        let (mut changes, start) = (Changes::default(), Instant::now());
        changes.keeps_all = self.keeps_all;
        while self.queue.is_empty() {
            let was_behind = self.behind;
            let mut deadline = None;
            while let Err(error) = self.fetch().await {
                self.queue.clear();
                self.reconnect(error, *deadline.get_or_insert(Instant::now() + ELECTION)).await?;
            }
            if self.advanced.elapsed() > STALL {
                let cause = "the brokers have more messages, but have sent none of them for a minute; \
                    a producer may have left a transaction open";
                return Err(Error::Outage(cause.into()));
            }
            if was_behind || start.elapsed() >= IDLE {
                break;
            }
        }
        let read = if self.keeps_all { message::event } else { message::change };
        while !changes.is_full()
            && let Some((partition, pending)) = self.queue.pop_front()
        {
            match pending {
                Pending::Message(message) => {
                    self.position.offsets.insert(partition, message.offset + 1);
                    if let Some(change) = read(partition, &message) {
                        changes.push(change, message.value.iter().flatten().map(Vec::len).sum());
                    }
                }
                Pending::End { next, epoch } => {
                    self.position.offsets.insert(partition, next);
                    self.position.epochs.extend(epoch.map(|epoch| (partition, (epoch, next))));
                }
            }
        }
        let offsets = &self.position.offsets;
        let reached = self.mark.take_if(|(_, ends)| ends.iter().all(|(it, end)| offsets.get(it) >= Some(end)));
        let position = serde_json::to_string(&self.position).ok();
        Ok(Batch { changes: changes.into_vec(), position, caught_up: reached.map(|it| it.0), ..Batch::default() })
    }

    /// After an outage, finds the partitions' leaders anew until `deadline`. Returns any other error at once.
    async fn reconnect(&mut self, mut error: Error, deadline: Instant) -> Result<(), Error> {
        while matches!(error, Error::Outage(_)) && Instant::now() < deadline {
            tokio::time::sleep(RETRY_PAUSE).await;
            let attempt = async {
                self.metadata = bootstrap(&self.address).await?;
                self.connect_to_leaders().await
            };
            match attempt.await {
                Ok(()) => return Ok(()),
                Err(next) => error = next,
            }
        }
        Err(error)
    }

    async fn connect_to_leaders(&mut self) -> Result<(), Error> {
        let (Metadata { id, brokers, partitions, epochs, .. }, topic) = (&self.metadata, &self.address.topic);
        if self.position.id.as_ref().zip(id.as_ref()).is_some_and(|(old, new)| old != new) {
            return Err(Error::Expired(format!("the topic {topic} was deleted and made again")));
        }
        if let Some((partition, _)) = partitions.iter().find(|(_, leader)| brokers.iter().all(|it| it.0 != *leader)) {
            return Err(Error::Outage(format!("partition {partition} of {topic} has no leader")));
        }
        let is_new = self.position.topic.is_empty();
        self.leaders.clear();
        for (leader, host, port) in brokers {
            let partitions: Vec<i32> = partitions.iter().filter(|it| it.1 == *leader).map(|it| it.0).collect();
            if partitions.is_empty() {
                continue;
            }
            let mut broker = Broker::connect(&self.address, host, *port).await?;
            for partition in &partitions {
                // A partition that was added after reading began must be read from offset 0, or messages would be
                // missed.
                let start = if is_new { earliest(&mut broker, topic, *partition).await? } else { 0 };
                self.position.offsets.entry(*partition).or_insert(start);
                if let (Some(current), Some(read)) = (epochs.get(partition), self.position.epochs.get(partition)) {
                    check_log_is_uncut(&mut broker, topic, *partition, *current, *read).await?;
                }
            }
            self.leaders.push(Leader { broker, partitions });
        }
        (self.position.topic, self.position.id) = (topic.clone(), id.clone());
        Ok(())
    }

    async fn refresh_metadata(&mut self) -> Result<(), Error> {
        let Some(leader) = self.leaders.first_mut() else { return Ok(()) };
        let metadata = describe(&mut leader.broker, &self.address.topic).await?;
        let old = std::mem::replace(&mut self.metadata, metadata);
        self.refreshed = Instant::now();
        if old.id != self.metadata.id
            || old.partitions != self.metadata.partitions
            || old.epochs != self.metadata.epochs
        {
            self.connect_to_leaders().await?;
        }
        Ok(())
    }

    /// Asks every leader at once, and queues what they send.
    async fn fetch(&mut self) -> Result<(), Error> {
        for leader in &mut self.leaders {
            leader.broker.renew_session(&self.address).await?;
        }
        if self.refreshed.elapsed() >= REFRESH_EVERY {
            self.refresh_metadata().await?;
        }
        let (asked, topic, offsets) = (now(), &self.address.topic, &self.position.offsets);
        let epochs = &self.metadata.epochs;
        let wait = if self.behind { 0 } else { WAIT_MS };
        let replies = try_join_all(self.leaders.iter_mut().map(|Leader { broker, partitions }| async move {
            // A broker fills its reply in the order asked, so the order rotates and no partition is starved.
            partitions.rotate_left(1);
            // A broker refuses an old leader epoch. Sending it reveals each election, after which the log is checked.
            let epoch = |partition| epochs.get(partition).copied().unwrap_or(NO_EPOCH);
            let offset = |partition| offsets.get(partition).copied().unwrap_or(0);
            let from: Vec<_> = partitions.iter().map(|it| (*it, epoch(it), offset(it))).collect();
            let version = broker.version(Api::Fetch, FETCH)?;
            let reply = broker.call(Api::Fetch, version, Fetched::request(version, topic, &from, wait)).await?;
            Ok::<_, Error>((version, reply))
        }));
        let mut ends = BTreeMap::new();
        let mut behind = false;
        let mut nears_mark = false;
        for (version, reply) in replies.await? {
            for fetched in Fetched::read(version, &reply)? {
                let partition = fetched.partition;
                let Some(from) = self.position.offsets.get(&partition).copied() else { continue };
                if fetched.error == OUT_OF_RANGE {
                    return Err(self.explain_gap(partition, from).await?);
                }
                check(fetched.error, &self.address.topic)?;
                let (messages, next) = batch::unpack(&fetched, from)?;
                self.queue.extend(messages.into_iter().map(|message| (partition, Pending::Message(message))));
                if next > from {
                    self.queue.push_back((partition, Pending::End { next, epoch: batch::last_epoch(&fetched, next) }));
                }
                behind |= next < fetched.end;
                let marked = self.mark.as_ref().and_then(|(_, ends)| ends.get(&partition));
                nears_mark |= next > from && marked.is_none_or(|end| from < *end);
                ends.insert(partition, fetched.end);
            }
        }
        let answered = ends.len() == self.metadata.partitions.len();
        let is_level = answered && !behind;
        if nears_mark || is_level {
            self.advanced = Instant::now();
        }
        if self.queue.is_empty() && !is_level {
            tokio::time::sleep(Duration::from_millis(WAIT_MS as u64)).await;
        }
        self.behind = behind;
        if answered && self.mark.is_none() {
            self.mark = Some((asked, ends));
            self.advanced = Instant::now();
        }
        Ok(())
    }

    async fn explain_gap(&mut self, partition: i32, wanted: i64) -> Result<Error, Error> {
        let topic = &self.address.topic;
        let leader = self.leaders.iter_mut().find(|it| it.partitions.contains(&partition));
        let oldest = earliest(&mut leader.ok_or(super::reader::Malformed)?.broker, topic, partition).await?;
        Ok(Error::Expired(if wanted < oldest {
            format!("offsets {wanted} to {} of {topic}, partition {partition}, expired unread", oldest - 1)
        } else {
            format!("partition {partition} of {topic} now ends before offset {wanted}: it was cut or made again")
        }))
    }
}

/// Describes the topic by the first of the URL's brokers that answers.
async fn bootstrap(address: &Address) -> Result<Metadata, Error> {
    let mut metadata = Err(Error::Setup("the URL names no broker".into()));
    for (host, port) in &address.brokers {
        metadata = async { describe(&mut Broker::connect(address, host, *port).await?, &address.topic).await }.await;
        if !matches!(metadata, Err(Error::Outage(_))) {
            break;
        }
    }
    metadata
}

async fn describe(broker: &mut Broker, topic: &str) -> Result<Metadata, Error> {
    let with_id = broker.version(Api::Metadata, METADATA_WITH_ID..=METADATA_WITH_ID);
    let version = with_id.or_else(|_| broker.version(Api::Metadata, METADATA..=METADATA))?;
    let reply = broker.call(Api::Metadata, version, Metadata::request(version, topic)).await?;
    let mut metadata = Metadata::read(version, &reply)?;
    metadata.partitions.sort_unstable();
    check(metadata.error, topic).map(|()| metadata)
}

async fn earliest(broker: &mut Broker, topic: &str, partition: i32) -> Result<i64, Error> {
    let version = broker.version(Api::ListOffsets, LIST_OFFSETS..=LIST_OFFSETS)?;
    let reply = broker.call(Api::ListOffsets, version, protocol::earliest_request(topic, partition)).await?;
    let (error, offset) = protocol::read_earliest(&reply)?;
    check(error, topic).map(|()| offset)
}

/// Fails if an election has cut from the log messages that were read, even if it has grown again since (KIP-320).
async fn check_log_is_uncut(
    broker: &mut Broker,
    topic: &str,
    partition: i32,
    current_epoch: i32,
    (epoch, read_to): (i32, i64),
) -> Result<(), Error> {
    if epoch >= current_epoch {
        return Ok(());
    }
    let Ok(version) = broker.version(Api::OffsetForLeaderEpoch, OFFSET_FOR_LEADER_EPOCH..=OFFSET_FOR_LEADER_EPOCH)
    else {
        return Ok(());
    };
    let request = protocol::epoch_end_request(topic, partition, current_epoch, epoch);
    let (error, end) = protocol::read_epoch_end(&broker.call(Api::OffsetForLeaderEpoch, version, request).await?)?;
    check(error, topic)?;
    if (0..read_to).contains(&end) {
        let last = read_to - 1;
        return Err(Error::Expired(format!(
            "offsets {end} to {last} of {topic}, partition {partition}, were read and then cut from its log"
        )));
    }
    Ok(())
}

fn check(code: i16, topic: &str) -> Result<(), Error> {
    Err(match code {
        0 => return Ok(()),
        3 => Error::Outage(format!("the broker has no topic {topic}; check its name in the URL")),
        5 | 6 | 74 | 75 | 78 => Error::Outage(format!("a partition of {topic} is changing its leader")),
        29 => Error::Setup(format!("the user may not read {topic}; grant it Read and Describe on the topic")),
        _ => Error::Outage(format!("the broker refused to serve {topic}, with Kafka's error code {code}")),
    })
}
