//! Slows down password guessing, one device at a time.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::time::{Duration, Instant};

use yardarm_events::limits::{FREE_WRONG_PASSWORDS, LOCKOUT, LOCKOUT_WRONG_PASSWORDS, WRONG_PASSWORD_MAX_DELAY};

/// The times of each device's recent wrong passwords.
#[derive(Default)]
pub struct Throttle(HashMap<IpAddr, Vec<Instant>>);

impl Throttle {
    /// Whether the password was right, or how long the device must wait before it is even looked at.
    pub fn attempt(&mut self, from: IpAddr, now: Instant, is_right: impl FnOnce() -> bool) -> Result<bool, Duration> {
        self.0.retain(|_, wrong| wrong.last().is_some_and(|last| now - *last < LOCKOUT));
        let wrong = self.0.entry(device(from)).or_default();
        let delay = match wrong.len() {
            count if count >= LOCKOUT_WRONG_PASSWORDS => LOCKOUT,
            count if count >= FREE_WRONG_PASSWORDS => {
                Duration::from_secs(1 << (count - FREE_WRONG_PASSWORDS)).min(WRONG_PASSWORD_MAX_DELAY)
            }
            _ => Duration::ZERO,
        };
        if let Some(allowed) = wrong.last().map(|last| *last + delay).filter(|allowed| *allowed > now) {
            return Err(allowed - now);
        }
        let is_right = is_right();
        wrong.retain(|time| !is_right && now - *time < LOCKOUT);
        wrong.extend((!is_right).then_some(now));
        Ok(is_right)
    }
}

/// An IPv6 host can use any address in its /64.
fn device(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_and_end_in_a_lockout_of_that_device_alone() {
        let (mut throttle, mut now, mut waits) = (Throttle::default(), Instant::now(), Vec::new());
        let (guesser, owner) = ("192.0.2.1".parse().unwrap(), "192.0.2.2".parse().unwrap());
        for _ in 0..10 {
            assert_eq!(throttle.attempt(guesser, now, || false), Ok(false));
            let wait = Throttle(throttle.0.clone()).attempt(guesser, now, || true).err().unwrap_or_default();
            assert_eq!(throttle.attempt(owner, now, || true), Ok(true));
            waits.push(wait.as_secs());
            now += wait;
        }
        assert_eq!(waits, [0, 0, 1, 2, 4, 8, 16, 30, 30, 900]);
        assert_eq!(throttle.attempt(guesser, now, || true), Ok(true));
    }
}
