//! A second process that looks at an order while its holder is at work on it.

use jiff::Timestamp;
use lastword_gate::units::Price;
use lastword_perps::position::{Authority, Observation, OrderState, Pass, Step, Wishes};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::{
    lives::order,
    venue::{Habits, Venue},
};

/// The state as it is stored when the pass rests, or just before it sends a close.
fn pass_until_close(venue: &mut Venue, state: OrderState, wishes: &Wishes, authority: Authority) -> OrderState {
    let order = order();
    let mut pass = Pass::new(&order, state, wishes, authority);
    let mut observation = Observation::Nothing;
    loop {
        match pass.advance(observation, venue.now) {
            Step::Rest | Step::Close { .. } => return pass.state().clone(),
            step => observation = venue.perform(&step, &mut ChaCha8Rng::seed_from_u64(0)),
        }
    }
}

fn confirmed_stop(state: &OrderState) -> Option<Price> {
    state.life.position().unwrap().protection.confirmed_stop()
}

#[test]
fn a_bystander_confirms_no_stop_that_the_holders_close_is_about_to_cancel() {
    let habits = Habits { cancels_stop_to_close: true, has_sized_stops: false };
    let mut venue = Venue::new(order(), habits, Timestamp::constant(1_800_000_000, 0));
    venue.fill_entry(i64::MAX);
    let mut wishes = Wishes::default();
    let open = pass_until_close(&mut venue, OrderState::default(), &wishes, Authority::Bystander);
    assert_eq!(confirmed_stop(&open), Some(order().bracket.stop_loss));

    wishes.close(lastword_perps::position::CloseReason::REQUESTED);
    let closing = pass_until_close(&mut venue, open, &wishes, Authority::Holder);
    let looked_at = pass_until_close(&mut venue, closing, &wishes, Authority::Bystander);
    assert_eq!(confirmed_stop(&looked_at), None);
}
