use yardarm_actors::conversation::TurnEffect;
use yardarm_actors::{Cause, Effect};
use yardarm_events::limits::{CHAIN_HOPS, QUEUED_MESSAGES, QUEUED_UPDATES};
use yardarm_events::*;

use crate::world::*;

fn task(number: u64) -> ChatId {
    ChatId::Task(TaskId::from_bits(number))
}

fn captain() -> ChatId {
    ChatId::Captain(ProjectId::from_bits(1))
}

fn with_running_task() -> World {
    let mut world = World::with_slots(1);
    world.run(create(new_task(1, 1, Agent::Claude, Priority::Normal))).unwrap();
    world
}

fn next_turn(world: &mut World) -> Option<TurnEffect> {
    world.held.pop_front().map(|effect| if let Effect::Turn(turn) = effect { *turn } else { panic!("{effect:?}") })
}

fn received(world: &World, chat: ChatId) -> Vec<Message> {
    let own = world.envelopes().filter(|envelope| envelope.stream == Stream::Chat(chat));
    own.filter_map(
        |it| if let Event::MessageReceived { message, .. } = &it.event { Some(message.clone()) } else { None },
    )
    .collect()
}

#[test]
fn a_late_report_does_not_end_the_next_attempt() {
    let mut world = with_running_task();
    world.run(record(task(1), [ended(1, 1, Outcome::Interrupted)])).unwrap();
    let appends = world.log.len();
    world.run(record(task(1), [ended(1, 2, Outcome::Completed), ended(2, 1, Outcome::Completed)])).unwrap();
    assert_eq!(world.log.len(), appends);
}

#[test]
fn everything_that_a_request_sets_off_has_its_root() {
    let mut world = with_running_task();
    world.run(create(new_task(2, 1, Agent::Claude, Priority::Normal))).unwrap();
    world.run(record(task(1), [ended(1, 1, Outcome::Completed)])).unwrap();
    world.run(record(captain(), [ended(1, 1, Outcome::Completed)])).unwrap();

    let of = |chat| Vec::from_iter(world.envelopes().filter(|envelope| envelope.stream == Stream::Chat(chat)));
    let roots = |chat| std::collections::BTreeSet::from_iter(of(chat).iter().map(|envelope| envelope.trace.root));
    let (first, second) = (of(task(1))[0].position, of(task(2))[0].position);
    // The second task got the first one's slot, and still has a chain of its own.
    assert_eq!(
        [task(1), captain(), ChatId::Coordinator, task(2)].map(roots),
        [first, first, first, second].map(|it| [it].into())
    );
}

#[test]
fn what_the_owner_tells_a_captain_does_not_wake_the_coordinator() {
    let mut world = World::with_slots(1);
    world.run(receive(captain(), message(1, Who::Owner, 0), false)).unwrap();
    world.run(record(captain(), [ended(1, 1, Outcome::Completed)])).unwrap();
    assert_eq!(received(&world, ChatId::Coordinator), []);
}

#[test]
fn agents_that_always_answer_each_other_are_stopped_with_one_alert() {
    let mut world = World::with_slots(1);
    world.run(receive(ChatId::Coordinator, message(1, Who::Owner, 0), false)).unwrap();
    let mut turns = 0;
    while let Some(turn) = next_turn(&mut world) {
        turns += 1;
        if turn.chat == ChatId::Coordinator {
            world.run(receive(captain(), message(100 + turns, Who::Agent(turn.chat), turn.hops), false)).unwrap();
        }
        world.run(record(turn.chat, [ended(turns, turn.attempt, Outcome::Completed)])).unwrap();
    }
    assert_eq!(turns, u64::from(CHAIN_HOPS));
    assert_eq!(received(&world, ChatId::Coordinator).iter().filter(|message| message.from == Who::Yard).count(), 1);

    world.run(receive(ChatId::Coordinator, message(2, Who::Owner, 0), false)).unwrap();
    assert_eq!(next_turn(&mut world).unwrap().hops, 1);
}

#[test]
fn a_full_inbox_refuses_messages_and_makes_room_for_updates() {
    let mut world = World::with_slots(1);
    let mut send =
        |number, news| world.run(receive(captain(), Message { news, ..message(number, Who::Owner, 0) }, false));
    (0..=QUEUED_MESSAGES as u64).for_each(|number| send(number, None).unwrap());
    assert_eq!(send(1000, None).unwrap_err().cause, Cause::Busy);
    (2000..4000).for_each(|number| send(number, Some(News::Finished)).unwrap());

    world.run(record(captain(), [ended(1, 1, Outcome::Completed)])).unwrap();
    let Some(Event::TurnStarted { messages, .. }) =
        world.envelopes().map(|it| &it.event).rfind(|it| matches!(it, Event::TurnStarted { .. }))
    else {
        panic!()
    };
    assert!(messages.len() <= QUEUED_UPDATES && messages.last() == Some(&MessageId::from_bits(3999)));
    assert_eq!(messages[..QUEUED_MESSAGES], Vec::from_iter((1..=QUEUED_MESSAGES as u64).map(MessageId::from_bits)));
}

#[test]
fn a_captains_follow_up_does_not_answer_a_question_that_it_has_not_heard() {
    let mut world = with_running_task();
    let ask = yardarm_actors::task::Command::Ask { question: "Which?".into(), options: Vec::new() };
    world.run(yardarm_actors::Command::Task(TaskId::from_bits(1), ask)).unwrap();
    world.run(receive(task(1), message(2, Who::Agent(captain()), 1), false)).unwrap();
    world.run(record(task(1), [ended(1, 1, Outcome::Completed)])).unwrap();
    assert_eq!(received(&world, captain())[0].news, Some(News::Asked));
}
