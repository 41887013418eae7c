//! Ids: a prefix that names the kind, then 60 bits in twelve base-32 digits.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Timestamp;

const DIGITS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
const LENGTH: usize = 12;
const MASK: u64 = (1 << (5 * LENGTH)) - 1;

#[derive(Debug, thiserror::Error)]
#[error("not a valid {0}")]
pub struct BadId(pub &'static str);

/// Fresh ids ascend with time, so that inserts touch the last page of an index and no other.
fn fresh_bits() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let floor = (Timestamp::now().0 as u64) << 18;
    let step = rand::random_range(1..1024);
    LAST.fetch_max(floor, Relaxed);
    (LAST.fetch_add(step, Relaxed) + step) & MASK
}

fn derived_bits(parts: &[&[u8]]) -> u64 {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    let [a, b, c, d, e, f, g, h, ..] = *hasher.finalize().as_bytes();
    u64::from_le_bytes([a, b, c, d, e, f, g, h]) & MASK
}

fn write_bits(bits: u64, out: &mut fmt::Formatter) -> fmt::Result {
    let digits: [u8; LENGTH] = std::array::from_fn(|i| DIGITS[(bits >> (5 * (LENGTH - 1 - i))) as usize & 31]);
    out.write_str(std::str::from_utf8(&digits).expect("digits are ASCII"))
}

fn read_bits(digits: &str) -> Option<u64> {
    let value = |digit| DIGITS.iter().position(|known| *known == digit);
    let bits = digits.bytes().try_fold(0, |bits: u64, digit| Some(bits << 5 | value(digit)? as u64));
    bits.filter(|_| digits.len() == LENGTH)
}

/// Gives a type with `Display` and `FromStr` the same form in JSON and in schemas.
macro_rules! written_as_string {
    ($name:ident) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                String::json_schema(generator)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                fmt::Display::fmt(self, out)
            }
        }
    };
}
pub(crate) use written_as_string;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal, $noun:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u64);

        impl $name {
            pub fn fresh() -> Self {
                Self(fresh_bits())
            }

            /// The same parts always give the same id.
            pub fn derived(parts: &[&[u8]]) -> Self {
                Self(derived_bits(parts))
            }

            pub fn from_bits(bits: u64) -> Self {
                Self(bits & MASK)
            }

            pub fn bits(self) -> u64 {
                self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str($prefix)?;
                write_bits(self.0, out)
            }
        }

        impl FromStr for $name {
            type Err = BadId;

            fn from_str(text: &str) -> Result<Self, BadId> {
                text.strip_prefix($prefix).and_then(read_bits).map(Self).ok_or(BadId($noun))
            }
        }

        written_as_string!($name);
    };
}

id!(ProjectId, "p_", "project id");
id!(TaskId, "t_", "task id");
id!(MessageId, "m_", "message id");
id!(TokenId, "k_", "token id");
id!(SecretId, "s_", "secret id");
id!(
    /// A retry reuses it. What a command creates takes its bits, so that a retry names the same thing.
    CommandId,
    "c_",
    "command id"
);

impl MessageId {
    /// Of the update that tells a manager about the turn that ended at this position.
    pub fn of_update(ended: crate::Position) -> Self {
        Self::derived(&[b"update", &ended.to_le_bytes()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fresh_ids_ascend_and_read_back() {
        let ids: Vec<TaskId> = (0..10_000).map(|_| TaskId::fresh()).collect();
        assert!(ids.windows(2).all(|pair| pair[0] < pair[1] && pair[0].to_string() < pair[1].to_string()));
        assert!(ids.iter().all(|id| id.to_string().parse::<TaskId>().unwrap() == *id));
    }

    #[test]
    fn other_kinds_and_lengths_are_refused() {
        for text in ["", "t_", "p_000000000000", "t_00000000000", "t_0000000000000", "t_00000000000é"] {
            assert!(text.parse::<TaskId>().is_err(), "{text}");
        }
    }
}
