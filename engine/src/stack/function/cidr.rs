//! `Fn::Cidr`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use stepclock_resources::resource::Value;

use super::argument::{Argument, Stop};
use crate::stack::budget::Budget;
use crate::stack::limits::SUBNETS;

/// A range of addresses, as in `10.0.0.0/16`.
struct Block {
    first: u128,
    /// The bits of an address: 32 or 128.
    width: u32,
    host_bits: u32,
}

impl Block {
    fn parse(text: &str) -> Option<Self> {
        let (address, prefix) = text.split_once('/')?;
        let (address, width) = match address.parse().ok()? {
            IpAddr::V4(address) => (address.to_bits().into(), Ipv4Addr::BITS),
            IpAddr::V6(address) => (address.to_bits(), Ipv6Addr::BITS),
        };
        let host_bits = width.checked_sub(prefix.parse().ok()?)?;
        Some(Self {
            first: address & u128::MAX.unbounded_shl(host_bits),
            width,
            host_bits,
        })
    }

    fn subnet(&self, number: u128, host_bits: u32) -> String {
        let first = self.first + number.unbounded_shl(host_bits);
        let address = match u32::try_from(first) {
            Ok(bits) if self.width == Ipv4Addr::BITS => IpAddr::V4(bits.into()),
            _ => IpAddr::V6(first.into()),
        };
        format!("{address}/{}", self.width - host_bits)
    }
}

/// A null block gives null, since a network that is mapped to `OS::Heat::None` has no other.
pub(super) fn cidr(all: Argument<'_>, budget: &mut Budget) -> Result<Value, Stop> {
    let ([whole, count, bits], _) = all.positional(0)?;
    let subnets = u128::try_from(count.index()?)
        .ok()
        .filter(|subnets| (1..=SUBNETS).contains(subnets))
        .ok_or_else(|| count.expected(&format!("a count from 1 to {SUBNETS}")))?;
    if whole.value.is_null() {
        return Ok(Value::NULL);
    }
    let block = Block::parse(&whole.text()?)
        .ok_or_else(|| whole.expected("a block of addresses, such as 10.0.0.0/16"))?;
    let host_bits = u32::try_from(bits.index()?)
        .ok()
        .filter(|&host_bits| host_bits <= block.host_bits)
        .ok_or_else(|| bits.expected(&format!("from 0 to {} bits", block.host_bits)))?;
    let room = 2_u128.saturating_pow(block.host_bits - host_bits);
    if subnets > room {
        return Err(count.bad(format!(
            "the block has room for {room} subnets of that size"
        )));
    }
    let subnets: Value = (0..subnets)
        .map(|number| block.subnet(number, host_bits).into())
        .collect();
    budget.take(&subnets, 0)?;
    Ok(subnets)
}
