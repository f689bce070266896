//! Logs in to a broker with SASL: PLAIN, or SCRAM as RFC 5802 has it.

use std::num::NonZeroU32;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use ring::rand::{SecureRandom, SystemRandom};
use ring::{digest, hmac, pbkdf2};
use tokio::time::Instant;

use super::broker::Broker;
use super::protocol::{Api, Body, Fields};
use crate::stream::Error;
use crate::stream::reader::Malformed;

/// The SCRAM iteration counts that are accepted. Kafka allows 4,096 to 16,384. Fewer would make the password cheap to
/// guess, and far more would stall the login.
const ITERATIONS: std::ops::RangeInclusive<u32> = 4096..=1_000_000;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mechanism {
    #[default]
    Plain,
    Scram256,
    Scram512,
}

impl Mechanism {
    pub fn named(name: &str) -> Result<Mechanism, &'static str> {
        let known = [Mechanism::Plain, Mechanism::Scram256, Mechanism::Scram512];
        let found = known.into_iter().find(|it| it.name().eq_ignore_ascii_case(&name.replace('_', "-")));
        found.ok_or("`sasl` is plain, scram-sha-256 or scram-sha-512")
    }

    fn name(self) -> &'static str {
        match self {
            Mechanism::Plain => "PLAIN",
            Mechanism::Scram256 => "SCRAM-SHA-256",
            Mechanism::Scram512 => "SCRAM-SHA-512",
        }
    }
}

pub struct Login {
    pub user: String,
    pub password: String,
    pub mechanism: Mechanism,
}

impl Login {
    pub async fn perform(&self, broker: &mut Broker) -> Result<(), Error> {
        let reply = broker.call(Api::SaslHandshake, 1, Body::default().text(self.mechanism.name())).await?;
        let mut fields = Fields::new(&reply);
        if fields.i16()? != 0 {
            let offered = fields.list(Fields::text)?.join(", ").to_lowercase();
            let tried = self.mechanism.name().to_lowercase();
            return Err(Error::Setup(format!("the broker refuses sasl={tried} in the URL; it offers: {offered}")));
        }
        if self.mechanism == Mechanism::Plain {
            return exchange(broker, &format!("\0{}\0{}", self.user, self.password)).await.map(drop);
        }
        let mut random = [0; 24];
        SystemRandom::new().fill(&mut random).map_err(|_| Error::Outage("the system gave no random bytes".into()))?;
        let nonce = BASE64.encode(random);
        let first = format!("n={},r={nonce}", self.user.replace('=', "=3D").replace(',', "=2C"));
        let challenge = exchange(broker, &format!("n,,{first}")).await?;
        let (answer, proof) = self.answer(&first, &nonce, &challenge).ok_or(Malformed)?;
        if exchange(broker, &answer).await?.split(',').next() != Some(&proof) {
            return Err(Error::Setup("the broker did not prove that it knows the password".into()));
        }
        Ok(())
    }

    /// Returns the client's final SCRAM message, and the reply that is expected from a server that knows the password.
    fn answer(&self, first: &str, nonce: &str, challenge: &str) -> Option<(String, String)> {
        let (keyed, stretched) = match self.mechanism {
            Mechanism::Scram256 => (hmac::HMAC_SHA256, pbkdf2::PBKDF2_HMAC_SHA256),
            _ => (hmac::HMAC_SHA512, pbkdf2::PBKDF2_HMAC_SHA512),
        };
        let part = |name: &str| challenge.split(',').find_map(|part| part.strip_prefix(name));
        let sign = |key: &[u8], text: &str| hmac::sign(&hmac::Key::new(keyed, key), text.as_bytes());
        let nonce = part("r=").filter(|both| both.starts_with(nonce))?;
        let rounds = NonZeroU32::new(part("i=")?.parse().ok().filter(|rounds| ITERATIONS.contains(rounds))?)?;
        let mut salted = vec![0; keyed.digest_algorithm().output_len()];
        pbkdf2::derive(stretched, rounds, &BASE64.decode(part("s=")?).ok()?, self.password.as_bytes(), &mut salted);

        let last = format!("c=biws,r={nonce}");
        let transcript = format!("{first},{challenge},{last}");
        let key = sign(&salted, "Client Key");
        let signature = sign(digest::digest(keyed.digest_algorithm(), key.as_ref()).as_ref(), &transcript);
        let proof: Vec<u8> = key.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b).collect();
        let expected = sign(sign(&salted, "Server Key").as_ref(), &transcript);
        Some((format!("{last},p={}", BASE64.encode(proof)), format!("v={}", BASE64.encode(expected))))
    }
}

async fn exchange(broker: &mut Broker, message: &str) -> Result<String, Error> {
    let version = broker.version(Api::SaslAuthenticate, 0..=1)?;
    let reply = broker.call(Api::SaslAuthenticate, version, Body::default().sized(message.as_bytes())).await?;
    let mut fields = Fields::new(&reply);
    let (error, _message) = (fields.i16()?, fields.text()?);
    if error != 0 {
        return Err(Error::Setup("the broker refused the user or password in the URL".into()));
    }
    let answer = String::from_utf8_lossy(fields.sized()?.unwrap_or_default()).into();
    let lifetime_ms = if version >= 1 { fields.i64()? } else { 0 };
    let lifetime = u64::try_from(lifetime_ms).ok().filter(|ms| *ms > 0).map(Duration::from_millis);
    // Renewing at half of the session leaves room for a slow request.
    broker.renew_at = lifetime.and_then(|lifetime| Instant::now().checked_add(lifetime / 2));
    Ok(answer)
}
