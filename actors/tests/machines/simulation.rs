//! Drives the real machines from a seed, through crashes that keep any prefix of what was not yet
//! durable, and runners that repeat themselves, report late and die.
//!
//! `YARDARM_SEEDS=FROM..TO` runs other seeds than the quick set.

use std::collections::{BTreeMap, BTreeSet};

use rand::prelude::*;
use yardarm_actors::conversation::{self, Report, Reported, TurnEffect, TurnOrder};
use yardarm_actors::{Command, Effect, Request, boxes, captain, scheduler, task};
use yardarm_events::*;

use crate::world::*;

const SLOTS: u32 = 3;
const STEPS: usize = 600;

/// Outlives crashes, as a real runner does.
#[derive(Default)]
struct Runner {
    journal: Vec<Reported>,
    attempt: Attempt,
    is_running: bool,
    is_stopping: bool,
    /// Whether this life of the server has asked it for anything, and so reads its journal.
    is_attached: bool,
    /// How much of the journal the server has been sent in this life.
    sent: usize,
    heard: BTreeSet<MessageId>,
}

impl Runner {
    fn note(&mut self, report: Report) {
        self.is_running &= !matches!(report, Report::Ended { .. });
        self.journal.push(Reported { number: self.journal.len() as u64 + 1, attempt: self.attempt, report });
    }

    fn end(&mut self, outcome: Outcome) {
        self.note(Report::Ended { outcome, text: Text::default() });
    }
}

struct Simulation {
    random: StdRng,
    world: World,
    /// How many appends are on disk.
    durable: usize,
    runners: BTreeMap<ChatId, Runner>,
    tasks: Vec<TaskId>,
    last_id: u64,
    /// The owner's requests that have had no reply. Each is sent again after a crash.
    unanswered: BTreeMap<CommandId, Request>,
    /// Replies that wait for the commit, and whether they say yes.
    replies: Vec<(CommandId, bool)>,
    accepted: Vec<MessageId>,
    watched: BTreeSet<Agent>,
}

#[test]
fn no_seed_overbooks_repeats_loses_or_hangs() {
    let seeds = std::env::var("YARDARM_SEEDS").unwrap_or("0..400".into());
    let (from, to) = seeds.split_once("..").expect("YARDARM_SEEDS is FROM..TO");
    for seed in from.parse().unwrap()..to.parse().unwrap() {
        let outcome = std::panic::catch_unwind(|| Simulation::new(seed).run());
        assert!(outcome.is_ok(), "repeat it with YARDARM_SEEDS={seed}..{}", seed + 1);
    }
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let world = World::with_slots(SLOTS);
        let (runners, tasks, unanswered, replies, accepted, watched) = Default::default();
        let (random, durable) = (StdRng::seed_from_u64(seed), world.log.len());
        Self { random, world, durable, runners, tasks, last_id: 0, unanswered, replies, accepted, watched }
    }

    fn run(mut self) {
        for _ in 0..STEPS {
            match self.random.random_range(0..100) {
                0..2 => self.crash(),
                2..4 => self.world.unload_resting(),
                4..14 => self.owner_acts(),
                14..26 => self.commit(),
                26..42 => self.runner_acts(false),
                _ => self.actor_acts(),
            }
        }
        // The trouble ends, and everything must come to rest by itself.
        for round in 0.. {
            assert!(round < 1000, "still unfinished: {:?}", self.world.unfinished());
            let appends = self.world.log.len();
            self.world.post(Command::Scheduler(scheduler::Command::Resume).by(Who::Owner));
            for agent in std::mem::take(&mut self.watched) {
                self.world.post(Command::LocalBox(boxes::Command::Unblock { agent }).by(Who::Yard));
            }
            self.runner_acts(true);
            while !self.world.mailboxes.is_empty() {
                self.actor_acts();
            }
            self.commit();
            if self.world.log.len() == appends && self.world.unfinished().is_empty() {
                break;
            }
        }
        self.check_log();
    }

    fn fresh(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn some_task(&mut self) -> NewTask {
        let agent = *[Agent::Claude, Agent::Shell].choose(&mut self.random).unwrap();
        let priority = *[Priority::High, Priority::Normal].choose(&mut self.random).unwrap();
        let task = new_task(self.fresh(), self.random.random_range(0..2), agent, priority);
        self.tasks.push(task.id);
        task
    }

    fn owner_acts(&mut self) {
        let task = self.tasks.choose(&mut self.random).copied().unwrap_or(TaskId::from_bits(0));
        let chats =
            [ChatId::Coordinator, ChatId::Captain(ProjectId::from_bits(0)), ChatId::Task(task), ChatId::Task(task)];
        let chat = *chats.choose(&mut self.random).unwrap();
        let command = match self.random.random_range(0..20) {
            0..5 => create(self.some_task()),
            5 => Command::Captain(
                ProjectId::from_bits(0),
                captain::Command::Order(vec![self.some_task(), self.some_task()]),
            ),
            6..11 => receive(chat, message(self.fresh(), Who::Owner, 0), self.random.random()),
            11..13 => Command::Chat(chat, conversation::Command::Stop),
            13 => Command::Chat(chat, conversation::Command::Retry),
            14 => Command::Task(
                task,
                task::Command::Reroute { priority: Some(Priority::High), model: None, effort: None },
            ),
            15 => Command::Task(task, task::Command::MarkDone),
            16 => Command::Scheduler(scheduler::Command::Pause { stop_turns: self.random.random() }),
            17 => Command::LocalBox(boxes::Command::Unblock { agent: Agent::Claude }),
            _ => Command::Scheduler(scheduler::Command::Resume),
        };
        let id = CommandId::from_bits(self.fresh());
        let request = command.by(Who::Owner).once(id);
        self.unanswered.insert(id, request.clone());
        self.world.post(request);
    }

    fn actor_acts(&mut self) {
        if let Some(&stream) = self.world.mailboxes.keys().choose(&mut self.random)
            && let (Some(id), outcome) = self.world.step(stream)
        {
            self.replies.push((id, outcome.is_ok()));
        }
    }

    fn commit(&mut self) {
        self.durable = self.world.log.len();
        for (id, is_accepted) in std::mem::take(&mut self.replies) {
            self.accepted.extend(
                match self.unanswered.remove(&id).filter(|_| is_accepted).map(|request| request.command) {
                    Some(Command::Chat(_, conversation::Command::Receive { message, .. })) => vec![message.id],
                    Some(Command::Task(_, task::Command::Create(_, prompt))) => vec![prompt.id],
                    Some(Command::Captain(_, captain::Command::Order(tasks))) => {
                        tasks.iter().map(|task| task.prompt.id).collect()
                    }
                    _ => Vec::new(),
                },
            );
        }
        for effect in std::mem::take(&mut self.world.held) {
            match effect {
                Effect::Turn(turn) => self.carry_out(*turn),
                Effect::WatchAgent { agent, .. } => drop(self.watched.insert(agent)),
            }
        }
    }

    fn crash(&mut self) {
        self.durable = self.random.random_range(self.durable..=self.world.log.len());
        self.world.crash(self.durable);
        (self.replies, self.watched) = Default::default();
        self.runners.values_mut().for_each(|runner| (runner.is_attached, runner.sent) = (false, 0));
        self.unanswered.values().for_each(|request| self.world.post(request.clone()));
    }

    fn carry_out(&mut self, TurnEffect { chat, attempt, order, .. }: TurnEffect) {
        let runner = self.runners.entry(chat).or_default();
        runner.is_attached = true;
        let is_new = attempt > runner.attempt;
        assert!(!(is_new && runner.is_running), "{chat} was given a second turn while its first ran");
        assert!(attempt >= runner.attempt, "{chat} was given an attempt from the past");
        runner.attempt = attempt;
        match order {
            TurnOrder::Run(run) if is_new => {
                assert!(!run.under_way && !run.messages.is_empty());
                (runner.is_running, runner.is_stopping) = (true, false);
                runner.heard.extend(run.messages.iter().map(|message| message.id));
                runner.note(Report::Started);
            }
            TurnOrder::Steer(message) if runner.is_running && self.random.random() => {
                runner.heard.insert(message.id);
                runner.note(Report::Steered(message.id));
            }
            TurnOrder::Stop if is_new => runner.end(Outcome::Stopped),
            TurnOrder::Stop => runner.is_stopping = true,
            TurnOrder::Run(_) | TurnOrder::Steer(_) => {}
        }
        let running = self.runners.iter().filter(|(chat, runner)| chat.is_task() && runner.is_running).count();
        assert!(running <= SLOTS as usize, "{running} tasks run at once");
    }

    fn runner_acts(&mut self, is_calm: bool) {
        for (&chat, runner) in &mut self.runners {
            if !is_calm && self.random.random_bool(0.6) {
                continue;
            }
            match self.random.random_range(0..12) {
                _ if !runner.is_running => {}
                _ if runner.is_stopping => runner.end(Outcome::Stopped),
                _ if is_calm => runner.end(Outcome::Completed),
                0..3 => runner.note(Report::Entry(Entry::new(EntryKind::Text, "line"))),
                3 => runner.note(Report::Usage(Usage { total: runner.journal.len() as u64, steps: None })),
                4..8 => runner.end(Outcome::Completed),
                8 => runner.end(Outcome::Failed(Failure::Exited)),
                9 => runner.end(Outcome::Interrupted),
                10 => runner.end(Outcome::SessionLost),
                _ => {
                    let block = Block { cause: BlockCause::SignedOut, reason: Text::default(), until: None };
                    self.world
                        .post(Command::LocalBox(boxes::Command::Block { agent: Agent::Claude, block }).by(Who::Yard));
                    runner.end(Outcome::Unavailable(Agent::Claude));
                }
            }
            if runner.is_attached && runner.sent < runner.journal.len() {
                // From somewhere before where it had got to, so that reports come twice and late.
                let from = self.random.random_range(0..=runner.sent);
                runner.sent = self.random.random_range(runner.sent + 1..=runner.journal.len());
                self.world.post(record(chat, &runner.journal[from..runner.sent]).by(Who::Agent(chat)));
            }
        }
    }

    fn check_log(&self) {
        let (mut received, mut read, mut attempts) = (BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
        let (mut entries, mut last_turn_of, mut updates_due) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new(), Vec::new());
        for envelope in self.world.envelopes() {
            let (Stream::Chat(chat) | Stream::Transcript(chat)) = envelope.stream else { continue };
            match &envelope.event {
                Event::MessageReceived { message, .. } => {
                    assert!(received.insert(message.id, message.wakes).is_none(), "{} arrived twice", message.id);
                }
                Event::TurnStarted { messages, .. } | Event::MessagesJoined { messages, .. } => {
                    if let Event::TurnStarted { attempt, .. } = envelope.event {
                        assert!(attempts.insert((chat, attempt)), "attempt {attempt} of {chat} began twice");
                    }
                    assert!(messages.iter().all(|id| read.insert(*id)), "{chat} read a message twice");
                    last_turn_of.entry(chat).or_insert_with(Vec::new).extend(messages);
                }
                Event::TurnEnded { outcome, .. } if !outcome.runs_again() => {
                    let messages: Vec<&MessageId> = last_turn_of.remove(&chat).unwrap_or_default();
                    let is_heard = |id: &&MessageId| self.runners[&chat].heard.contains(id);
                    assert!(
                        *outcome == Outcome::Stopped || messages.iter().all(is_heard),
                        "{chat} never heard a message"
                    );
                    updates_due.extend(chat.is_task().then(|| MessageId::of_update(envelope.position)));
                }
                Event::MessagesWithdrawn { messages } => read.extend(messages),
                Event::EntryAdded { report, .. } => entries.entry(chat).or_default().push(*report),
                _ => {}
            }
        }
        assert!(self.unanswered.is_empty() && last_turn_of.is_empty(), "a turn or a request never ended");
        assert!(self.accepted.iter().chain(&updates_due).all(|id| received.contains_key(id)), "a message was lost");
        assert!(received.iter().all(|(id, wakes)| !wakes || read.contains(id)), "a message was never read");
        for (chat, runner) in &self.runners {
            let written = runner.journal.iter().filter(|it| matches!(it.report, Report::Entry(_))).map(|it| it.number);
            assert_eq!(entries.remove(chat).unwrap_or_default(), Vec::from_iter(written), "the transcript of {chat}");
        }
    }
}
