//! Steps 2 and 3 of a move, between which a key is under neither name. `staging.rs` has all the steps.
//!
//! Keys go in *waves*. As soon as a wave is held it is sent on to step 3, and the next wave follows in its places.

use std::collections::{BTreeMap, VecDeque};

use keyward_client::{Error as Fault, Value};

use super::nameless::{Link, MAX_NAMELESS, Places};
use super::staging_name::Moves;
use super::write::string_payload;
use super::{Guarded, Instance};
use crate::report::Reason;
use crate::task::{Task, TaskState, Tasks, pick};
use crate::{DbKey, Error, Record, Result};

/// The waves that set out together. With several, the servers work on one while the others are on the wire.
const FIRST_WAVES: usize = 8;

/// The commands of a wave whose replies are awaited.
enum Step {
    Hold,
    Publish,
    GiveBack,
}

/// The keys that have yet to be held, by the link of their sources.
type Waiting<'t> = BTreeMap<Link, Vec<&'t mut Task>>;

impl Instance {
    /// For pending tasks whose copies exist. Those that become [`TaskState::Done`] have their new names. After an error
    /// reply or Ctrl-C, no more keys are held, and they stay pending.
    pub(super) fn swap_names(&mut self, tasks: Vec<&mut Task>, moves: Moves) -> Result<()> {
        let mut waiting = Waiting::new();
        for task in tasks.into_iter().rev() {
            waiting.entry(self.link(&task.record.key)?).or_default().push(task);
        }
        loop {
            self.swap_for_a_burst(&mut waiting, moves)?;
            if waiting.values().all(Vec::is_empty) || self.is_stopping() {
                return Ok(());
            }
            // Every key has a name now.
            match self.rest() {
                Err(Error::Server(Fault::Interrupted)) => return Ok(()),
                other => other?,
            }
        }
    }

    /// Sends waves until a rest is due, and sees them through.
    fn swap_for_a_burst(&mut self, waiting: &mut Waiting<'_>, moves: Moves) -> Result<()> {
        let (mut places, mut in_flight) = (Places::new(self.topology.is_cluster()), VecDeque::new());
        let (mut new_waves, mut wave_size) = (FIRST_WAVES, MAX_NAMELESS.div_ceil(FIRST_WAVES));
        loop {
            for _ in 0..new_waves {
                let size = if self.is_stopping() { 0 } else { wave_size };
                let mut wave = next_wave(waiting, &mut places, size, self.batch_bytes);
                if !wave.is_empty() {
                    self.send_guarded(&mut wave, Guarded::Rename(&|task| moves.names.held(task).name))?;
                    in_flight.push_back((Step::Hold, wave));
                }
            }
            let Some((step, mut wave)) = in_flight.pop_front() else { return Ok(()) };
            let follows_hold = matches!(step, Step::Hold);
            let next = match step {
                Step::Hold => {
                    self.receive_guarded(&mut wave)?;
                    // Only so many keys go in a round trip, which leaves a distant server idle for most of it.
                    let round_trips = wave.len() as f64 / MAX_NAMELESS as f64;
                    self.pacers_mut().for_each(|pacer| pacer.waited_on_link(round_trips));
                    wave.extract_if(.., |task| task.state != TaskState::Done).for_each(|_| places.release());
                    self.send_publish(&wave, moves)?;
                    wave.iter().try_for_each(|task| self.link(task.target()).map(|link| places.naming_sent(link)))?;
                    Step::Publish
                }
                Step::Publish => {
                    for task in &mut wave {
                        task.state = self.publish_reply()?.unwrap_or(TaskState::Pending);
                        if task.state == UNPROVEN {
                            task.state = TaskState::Left(Reason::TargetExists);
                        }
                        places.naming_answered(self.link(task.target())?, task.state == TaskState::Done);
                    }
                    wave.retain(|task| task.state != TaskState::Done);
                    self.send_give_back(&wave, moves)?;
                    Step::GiveBack
                }
                Step::GiveBack => {
                    self.receive_give_back(&mut wave, moves)?;
                    wave.drain(..).for_each(|_| places.release());
                    Step::GiveBack
                }
            };
            in_flight.extend((!wave.is_empty()).then_some((next, wave)));
            // Other places wait for the next wave that is held, so that waves don't crumble into single keys.
            let is_last_chance = !in_flight.iter().any(|(step, _)| matches!(step, Step::Hold));
            (new_waves, wave_size) =
                (usize::from((follows_hold || is_last_chance) && !self.wants_rest()), MAX_NAMELESS);
        }
    }

    /// Step 3 for keys that a stopped run has left held, or else back to their old names. A task stays
    /// [`TaskState::Done`] only if the target is shown to have come from its copy.
    pub(super) fn name_held_keys(&mut self, tasks: &mut Tasks<'_>, moves: Moves) -> Result<()> {
        self.send_publish(tasks, moves)?;
        let mut unproven = Vec::new();
        for task in tasks.iter_mut() {
            // If the script did not run, an earlier one may have.
            task.state = self.publish_reply()?.unwrap_or(TaskState::Sent);
            if task.state == UNPROVEN {
                task.state = TaskState::Left(Reason::TargetExists);
                unproven.extend(task.record.value().is_some().then_some(task));
            }
        }
        // With neither copy nor receipt, a target that has the very value is as good as ours.
        let as_target = |task: &&mut &mut Task| Task::new(Record { key: task.target().clone(), ..task.record.clone() });
        let mut targets: Vec<_> = unproven.iter().map(as_target).collect();
        self.compare(&mut targets.iter_mut().collect::<Vec<_>>())?;
        for (task, _) in unproven.into_iter().zip(targets).filter(|(_, target)| target.state == TaskState::Done) {
            task.state = TaskState::Done;
        }
        let mut failed = pick(tasks, |task| !matches!(task.state, TaskState::Done | TaskState::Sent));
        self.send_give_back(&failed, moves)?;
        self.receive_give_back(&mut failed, moves)
    }

    fn link(&self, key: &DbKey) -> Result<Link> {
        Ok((self.shard_of(&key.name)?, key.db))
    }

    fn send_publish(&mut self, tasks: &Tasks<'_>, Moves { names, .. }: Moves) -> Result<()> {
        let empty = string_payload(b"");
        tasks.iter().try_for_each(|task| {
            let keys = [&names.copy(task).name[..], &task.target().name, &names.receipt(task).name];
            self.send_script(task.target(), "publish", &keys, &[&empty])
        })
    }

    /// `None` if the script did not run.
    fn publish_reply(&mut self) -> Result<Option<TaskState>> {
        let reply = self.script_reply()?;
        Ok(reply.as_deref().and_then(<[Value]>::first).and_then(Value::text).map(|letter| match letter {
            "+" => TaskState::Done,
            "e" => TaskState::Left(Reason::TargetExists),
            // The copy expired or was evicted.
            "g" => TaskState::Changed,
            _ => UNPROVEN,
        }))
    }

    fn send_give_back(&mut self, tasks: &Tasks<'_>, moves: Moves) -> Result<()> {
        tasks.iter().try_for_each(|task| self.send_rename(&moves.names.held(task), &task.record.key))
    }

    fn receive_give_back(&mut self, tasks: &mut Tasks<'_>, moves: Moves) -> Result<()> {
        for task in tasks {
            task.state = match self.rename_reply()? {
                TaskState::Left(Reason::TargetExists) if moves.are_journaled => TaskState::Left(Reason::OnlyInJournal),
                TaskState::Left(Reason::TargetExists) | TaskState::Pending => TaskState::Sent,
                _ => task.state,
            };
        }
        Ok(())
    }
}

/// The copy is gone, and nothing shows that the target came from it.
const UNPROVEN: TaskState = TaskState::Left(Reason::Unconfirmed);

/// Takes a key from each link in turn, while there are places. Their values are sent along to be compared, so a wave
/// ends once it has `most_bytes` of them.
fn next_wave<'t>(
    waiting: &mut Waiting<'t>,
    places: &mut Places,
    most_keys: usize,
    most_bytes: u64,
) -> Vec<&'t mut Task> {
    let (mut wave, mut bytes) = (Vec::new(), 0);
    loop {
        let before = wave.len();
        for (&link, tasks) in waiting.iter_mut() {
            if let Some(task) = tasks.pop_if(|_| wave.len() < most_keys && bytes < most_bytes && places.take(link)) {
                bytes += task.record.weight();
                wave.push((link, task));
            }
        }
        if wave.len() == before {
            // Keys of one slot are neighbours again, and can share a command.
            wave.sort_by_key(|(link, _)| *link);
            return wave.into_iter().map(|(_, task)| task).collect();
        }
    }
}
