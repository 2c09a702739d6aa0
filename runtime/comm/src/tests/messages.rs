//! Matching, against lists that are searched from the front.

use std::collections::HashSet;

use fastrand::Rng;
use spmd_abi::Site;
use spmd_value::descriptors::int;

use super::on_many_worlds;
use crate::mailbox::Mailbox;
use crate::{ANY, ContextId, Envelope, Message, MessageLane, SendMode, WorldRank};

#[test]
fn a_mailbox_matches_the_oldest() {
    let mut rng = Rng::with_seed(1);
    let (mut mailbox, mut held, mut posted) = (Mailbox::default(), Vec::new(), Vec::new());
    for step in 0..20_000 {
        let (sender, tag) = (WorldRank(rng.u32(..12)), rng.u16(..12));
        let (context, site, lane) = (ContextId::WORLD, Site(0), MessageLane::Program);
        let envelope =
            Envelope { context, sender, source: 0, site, tag, lane, synchronous: false, charge: 0 };
        let accepts = |pattern: &crate::message::MatchPattern, envelope: &Envelope| {
            envelope.pattern(pattern.kind()) == *pattern
        };
        // Phases of mostly sending and mostly receiving make each queue long in turn.
        if rng.u8(..10) < if step / 500 % 2 == 0 { 8 } else { 2 } {
            let expected = posted
                .iter()
                .position(|(pattern, _)| accepts(pattern, &envelope))
                .map(|at| posted.remove(at).1);
            assert_eq!(mailbox.take_posted(&envelope), expected);
            if expected.is_none() {
                mailbox.keep(Message { envelope, value: step.into() });
                held.push((envelope, step));
            }
        } else if !posted.is_empty() && rng.u8(..8) == 0 {
            let (pattern, request) = posted.remove(rng.usize(..posted.len()));
            mailbox.cancel(&pattern, request);
        } else {
            let pattern = envelope.pattern(rng.usize(..12).saturating_sub(8));
            if pattern.sender.is_none() {
                let mut senders = HashSet::new();
                let is_free = |(envelope, _): &&(Envelope, i64)| {
                    accepts(&pattern, envelope) && senders.insert(envelope.sender)
                };
                let oldest: Vec<_> = held.iter().filter(is_free).map(|&(_, step)| Some(step)).collect();
                let found =
                    mailbox.candidates(&pattern).into_iter().map(|ticket| mailbox.get(ticket).value.get());
                assert_eq!(found.collect::<Vec<_>>(), oldest);
            }
            let expected =
                held.iter().position(|(envelope, _)| accepts(&pattern, envelope)).map(|at| held.remove(at).1);
            assert_eq!(
                mailbox.find(&pattern).and_then(|ticket| mailbox.take(ticket).value.get::<i64>()),
                expected
            );
            if expected.is_none() {
                let request = slotmap::KeyData::from_ffi(step as u64).into();
                mailbox.post(pattern, request);
                posted.push((pattern, request));
            }
        }
    }
}

#[test]
fn a_flood_keeps_each_senders_order() {
    on_many_worlds(|caller, world, _| {
        for number in 0..200 {
            caller.send(world, number.into(), Some(0), 0, SendMode::Standard)?;
        }
        let mut next = vec![0; world.size()];
        for _ in 0..if world.rank() == 0 { 200 * world.size() } else { 0 } {
            let (value, status) = caller.recv(world, ANY, ANY, int())?;
            assert_eq!(value.get::<i64>(), Some(next[status.source]));
            next[status.source] += 1;
        }
        Ok(())
    });
}

#[test]
fn a_posted_receive_matches_while_its_rank_waits_for_something_else() {
    on_many_worlds(|caller, world, _| {
        let (me, size) = (world.rank() as i64, world.size() as i64);
        let request = caller.irecv(world, ANY, 3, int())?;
        caller.send(world, me.into(), Some((me + 1) % size), 3, SendMode::Synchronous)?;
        caller.run(world, world.barrier(), spmd_value::descriptors::unit())?;
        assert!(!caller.cancel(&request)?);
        assert_eq!(caller.wait_for(&request, int())?.get(), Some((me + size - 1) % size));
        Ok(())
    });
}
