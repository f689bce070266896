//! Follows every partition of one topic. Offsets are the caller's to store, so it joins no group and writes nothing.
//!
//! It reads committed messages only, and never moves past an offset that the broker no longer has.

pub mod address;
pub mod batch;
mod broker;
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
use protocol::{Api, FETCH, Fetched, LIST_OFFSETS, METADATA, METADATA_WITH_ID, Metadata};

pub const SCHEME: &str = "kafka://";

/// How long a broker with nothing new holds a fetch. A message on another broker waits at most this long.
const WAIT_MS: i32 = 200;
const IDLE: Duration = Duration::from_secs(1);
/// How soon a new partition is noticed.
const SURVEY: Duration = Duration::from_secs(10);
const STALL: Duration = Duration::from_secs(60);
const OUT_OF_RANGE: i16 = 1;

#[derive(Default, Deserialize, Serialize)]
struct Position {
    topic: String,
    id: Option<String>,
    /// Each partition's next offset.
    offsets: BTreeMap<i32, i64>,
}

struct Leader {
    broker: Broker,
    partitions: Vec<i32>,
}

pub struct Topic {
    address: Address,
    position: Position,
    leaders: Vec<Leader>,
    metadata: Metadata,
    surveyed: Instant,
    /// Fetched but not yet delivered: a partition, the offset to resume at after this, and a message or only a gap.
    queue: VecDeque<(i32, i64, Option<Message>)>,
    /// When we asked, and where each partition ended then.
    mark: Option<(Time, BTreeMap<i32, i64>)>,
    behind: bool,
    pub(super) keeps_all: bool,
    advanced: Instant,
}

impl Topic {
    pub async fn open(url: &str, position: Option<&str>) -> Result<Topic, Error> {
        let address = Address::parse(url).map_err(Error::Setup)?;
        let position = position.and_then(|text| serde_json::from_str::<Position>(text).ok());
        let position = position.filter(|position| position.topic == address.topic).unwrap_or_default();
        let mut metadata = Err(Error::Setup("the URL names no broker".into()));
        for (host, port) in &address.brokers {
            metadata =
                async { describe(&mut Broker::connect(&address, host, *port).await?, &address.topic).await }.await;
            if !matches!(metadata, Err(Error::Outage(_))) {
                break;
            }
        }
        let (leaders, queue, surveyed) = (Vec::new(), VecDeque::new(), Instant::now());
        let (metadata, advanced) = (metadata?, surveyed);
        let mut topic = Topic {
            address,
            position,
            leaders,
            metadata,
            surveyed,
            queue,
            mark: None,
            behind: true,
            keeps_all: false,
            advanced,
        };
        topic.meet_leaders().await?;
        Ok(topic)
    }

    pub async fn next(&mut self) -> Result<Batch, Error> {
        let (mut changes, start) = (Changes::default(), Instant::now());
        changes.keeps_all = self.keeps_all;
        while self.queue.is_empty() {
            let was_behind = self.behind;
            self.fetch().await?;
            if was_behind || start.elapsed() >= IDLE {
                break;
            }
        }
        while !changes.is_full()
            && let Some((partition, next, message)) = self.queue.pop_front()
        {
            self.position.offsets.insert(partition, next);
            if let Some(message) = message
                && let Some(change) = message::change(partition, &message)
            {
                changes.push(change, message.value.iter().flatten().map(Vec::len).sum());
            }
        }
        let offsets = &self.position.offsets;
        let reached = self.mark.take_if(|(_, ends)| ends.iter().all(|(it, end)| offsets.get(it) >= Some(end)));
        let position = serde_json::to_string(&self.position).ok();
        Ok(Batch { changes: changes.into_vec(), position, caught_up: reached.map(|it| it.0), ..Batch::default() })
    }

    async fn meet_leaders(&mut self) -> Result<(), Error> {
        let (Metadata { id, brokers, partitions, .. }, topic) = (&self.metadata, &self.address.topic);
        if self.position.id.as_ref().zip(id.as_ref()).is_some_and(|(old, new)| old != new) {
            return Err(Error::Expired(format!("the topic {topic} was deleted and made again")));
        }
        if let Some((partition, _)) = partitions.iter().find(|(_, leader)| brokers.iter().all(|it| it.0 != *leader)) {
            return Err(Error::Outage(format!("partition {partition} of {topic} has no leader")));
        }
        let is_new = self.position.offsets.is_empty();
        self.leaders.clear();
        for (leader, host, port) in brokers {
            let partitions: Vec<i32> = partitions.iter().filter(|it| it.1 == *leader).map(|it| it.0).collect();
            if partitions.is_empty() {
                continue;
            }
            let mut broker = Broker::connect(&self.address, host, *port).await?;
            for partition in &partitions {
                // A partition that was added later is owed from its very first message.
                let start = if is_new { earliest(&mut broker, topic, *partition).await? } else { 0 };
                self.position.offsets.entry(*partition).or_insert(start);
            }
            self.leaders.push(Leader { broker, partitions });
        }
        (self.position.topic, self.position.id) = (topic.clone(), id.clone());
        Ok(())
    }

    async fn survey(&mut self) -> Result<(), Error> {
        let Some(leader) = self.leaders.first_mut() else { return Ok(()) };
        let metadata = describe(&mut leader.broker, &self.address.topic).await?;
        let old = std::mem::replace(&mut self.metadata, metadata);
        self.surveyed = Instant::now();
        if (&old.id, &old.partitions) != (&self.metadata.id, &self.metadata.partitions) {
            self.meet_leaders().await?;
        }
        Ok(())
    }

    /// Asks every leader at once, and queues what they send.
    async fn fetch(&mut self) -> Result<(), Error> {
        if self.surveyed.elapsed() >= SURVEY {
            self.survey().await?;
        }
        let (asked, topic, offsets) = (now(), &self.address.topic, &self.position.offsets);
        let wait = if self.behind { 0 } else { WAIT_MS };
        let replies = try_join_all(self.leaders.iter_mut().map(|Leader { broker, partitions }| async move {
            // A broker fills its reply in the order asked, so each partition gets its turn in front.
            partitions.rotate_left(1);
            let from: Vec<_> = partitions.iter().map(|it| (*it, offsets.get(it).copied().unwrap_or(0))).collect();
            let version = broker.version(Api::Fetch, FETCH)?;
            let reply = broker.call(Api::Fetch, version, Fetched::request(version, topic, &from, wait)).await?;
            Ok::<_, Error>((version, reply))
        }));
        let (mut ends, mut behind) = (BTreeMap::new(), false);
        for (version, reply) in replies.await? {
            for fetched in Fetched::read(version, &reply)? {
                let partition = fetched.partition;
                let Some(from) = self.position.offsets.get(&partition).copied() else { continue };
                if fetched.error == OUT_OF_RANGE {
                    return Err(self.explain_gap(partition, from).await?);
                }
                check(fetched.error, &self.address.topic)?;
                let (messages, next) = batch::unpack(&fetched, from)?;
                self.queue.extend(messages.into_iter().map(|it| (partition, it.offset + 1, Some(it))));
                self.queue.extend((next > from).then_some((partition, next, None)));
                behind |= next < fetched.end;
                ends.insert(partition, fetched.end);
            }
        }
        let answered = ends.len() == self.metadata.partitions.len();
        if !self.queue.is_empty() || (answered && !behind) {
            self.advanced = Instant::now();
        } else if self.advanced.elapsed() > STALL {
            return Err(Error::Outage("the brokers have more messages, but have sent none for a minute".into()));
        } else {
            tokio::time::sleep(Duration::from_millis(WAIT_MS as u64)).await;
        }
        self.behind = behind;
        if answered {
            self.mark.get_or_insert((asked, ends));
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

fn check(code: i16, topic: &str) -> Result<(), Error> {
    Err(match code {
        0 => return Ok(()),
        3 => Error::Outage(format!("the broker has no topic {topic}; check its name in the URL")),
        5 | 6 | 74 | 75 | 78 => Error::Outage(format!("a partition of {topic} is changing its leader")),
        29 => Error::Setup(format!("the user may not read {topic}; grant it Read and Describe on the topic")),
        _ => Error::Outage(format!("the broker refused to serve {topic}, with Kafka's error code {code}")),
    })
}
