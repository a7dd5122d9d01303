//! The processes that share the database, and what goes wrong with them and with it.

use std::sync::Arc;

use futures::FutureExt;
use jiff::{SignedDuration, Timestamp};
use lastword_engine::{
    leases::HeldLeases,
    service::Service,
    workers::{Duties, keep},
};
use lastword_fakes::{PASSPHRASE, SECRET};
use lastword_gate::ids::NodeId;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::{database::Refusal, line::Call, process::Process, world::World};

#[derive(Default)]
pub struct Nodes {
    pub alive: Vec<Node>,
    /// When each `serve` that is yet to start will.
    pub starts: Vec<Timestamp>,
    /// When the last crash, pause, clock step or refusal of writes ends.
    pub troubled_until: Option<Timestamp>,
    /// When a `serve` last started, resumed or ended.
    pub changed_at: Timestamp,
    /// When each `serve` that has crashed last ran.
    pub crashes: Vec<Timestamp>,
    pub has_stepped_a_clock: bool,
    /// What the clock of the next process is off by.
    clock_error: SignedDuration,
    started: u64,
}

pub struct Node {
    pub number: u64,
    pub service: Arc<Service>,
    /// Stops a `serve`. A command has none.
    stop: Option<CancellationToken>,
    pub paused_until: Option<Timestamp>,
    /// It exits when all of these have ended.
    tasks: Vec<JoinHandle<()>>,
    pub process: Process,
}

impl Node {
    pub fn is_serve(&self) -> bool {
        self.stop.is_some()
    }

    pub fn is_serving(&self) -> bool {
        self.paused_until.is_none() && self.stop.as_ref().is_some_and(|stop| !stop.is_cancelled())
    }
}

impl Nodes {
    pub fn get(&self, number: u64) -> Option<&Node> {
        self.alive.iter().find(|node| node.number == number)
    }

    fn get_mut(&mut self, number: u64) -> Option<&mut Node> {
        self.alive.iter_mut().find(|node| node.number == number)
    }

    pub fn serving(&self) -> Vec<u64> {
        self.alive.iter().filter(|node| node.is_serving()).map(|node| node.number).collect()
    }

    /// While nothing runs: when something next will.
    pub fn all_asleep_until(&self) -> Option<Timestamp> {
        let pauses: Option<Vec<_>> = self.alive.iter().map(|node| node.paused_until).collect();
        pauses?.into_iter().chain(self.starts.iter().copied()).min()
    }

    fn trouble_until(&mut self, until: Timestamp) {
        self.troubled_until = self.troubled_until.max(Some(until));
    }
}

fn read_env(name: &str) -> Option<String> {
    let value = match name {
        "SECRET" => SECRET,
        "PASSPHRASE" => PASSPHRASE,
        key => key,
    };
    Some(value.into())
}

impl World<'_> {
    pub fn service_in(&self, process: &Process, name: String) -> Service {
        let build = async {
            let store = self.database.store.clone();
            let mut service = Service::new(store, self.settings.clone(), process.clock.clone(), read_env);
            service.leases = HeldLeases::of(NodeId::new(name));
            service.with_network(process.network())
        };
        process.at_once(build).unwrap()
    }

    /// A process with nothing to do yet, as a command's is.
    pub fn start_process(&mut self) -> u64 {
        self.nodes.started += 1;
        let number = self.nodes.started;
        let process = Process::new(number, &self.story.true_time, &self.database.store);
        process.clock.set_error(self.nodes.clock_error);
        let service = self.service_in(&process, format!("n{number}")).played_by(self.cast.models.agents(&self.dice));
        let node = Node { number, service: service.into(), stop: None, paused_until: None, tasks: Vec::new(), process };
        self.nodes.alive.push(node);
        number
    }

    fn start_serve(&mut self) {
        let number = self.start_process();
        self.story.tell("start", format_args!("n{number}"));
        self.nodes.changed_at = self.now();
        let stop = CancellationToken::new();
        self.nodes.get_mut(number).unwrap().stop = Some(stop.clone());
        self.give_task(number, |service| keep(service, Duties::Serve(Vec::new()), stop));
    }

    pub fn give_task<Task>(&mut self, number: u64, task: impl FnOnce(Arc<Service>) -> Task)
    where
        Task: Future<Output = ()> + Send + 'static,
    {
        let node = self.nodes.get_mut(number).unwrap();
        node.tasks.push(node.process.spawn(task(node.service.clone())));
        self.run_node(number, None);
    }

    /// Until it waits. `cause` is the call whose reply it has just been given.
    pub fn run_node(&mut self, number: u64, cause: Option<&Call>) {
        let Some(node) = self.nodes.get_mut(number).filter(|node| node.paused_until.is_none()) else { return };
        node.process.run();
        for ended in node.tasks.extract_if(.., |task| task.is_finished()) {
            ended.now_or_never().unwrap().unwrap();
        }
        let has_exited = node.tasks.is_empty();
        let was_serve = node.is_serve();
        self.collect_requests(number, cause);
        if has_exited {
            self.nodes.alive.retain(|node| node.number != number);
        }
        if has_exited && was_serve {
            self.nodes.changed_at = self.now();
            self.nodes.trouble_until(self.now());
        }
    }

    /// Ends the pauses and outages that are over, and runs every process up to the present.
    pub fn run_nodes(&mut self) {
        let now = self.now();
        if self.database.refusal.is_some_and(|refusal| refusal.until <= now) {
            self.database.take_writes_again(now);
        }
        for node in &mut self.nodes.alive {
            if node.paused_until.take_if(|until| *until <= now).is_some() {
                self.nodes.changed_at = now;
            }
        }
        let mut numbers = Vec::from_iter(self.nodes.alive.iter().map(|node| node.number));
        if self.dice.chance(50) {
            numbers.reverse();
        }
        numbers.into_iter().for_each(|number| self.run_node(number, None));
        for _ in 0..self.nodes.starts.extract_if(.., |at| *at <= now).count() {
            self.start_serve();
        }
    }

    pub fn crash(&mut self) {
        let Some(number) = self.dice.any(self.nodes.alive.iter().map(|node| node.number)) else { return };
        self.story.tell("crash", format_args!("n{number}"));
        let node = self.nodes.alive.extract_if(.., |node| node.number == number).last().unwrap();
        self.nodes.trouble_until(self.now());
        if node.is_serve() {
            self.nodes.crashes.push(node.process.ran_at);
            self.restart_soon();
        }
    }

    pub fn shut_down_until(&mut self, start: Timestamp) {
        while !self.nodes.alive.is_empty() {
            self.crash();
        }
        self.nodes.starts = vec![start];
        self.nodes.trouble_until(start);
    }

    pub fn stop_cleanly(&mut self) {
        let Some(number) = self.dice.any(self.nodes.serving()) else { return };
        self.story.tell("clean stop", format_args!("n{number}"));
        self.nodes.get(number).unwrap().stop.as_ref().unwrap().cancel();
        self.run_node(number, None);
        self.restart_soon();
    }

    fn restart_soon(&mut self) {
        let at = self.now() + self.dice.seconds(0..if self.dice.chance(70) { 4 } else { 40 });
        self.nodes.starts.push(at);
        self.nodes.changed_at = self.now();
        self.nodes.trouble_until(at);
    }

    /// For less than a lease, for longer, or for longer than any request can still arrive.
    pub fn pause(&mut self) {
        let Some(number) = self.dice.any(self.nodes.serving()) else { return };
        let until = self.now() + SignedDuration::from_secs(self.dice.pick(&[5, 16, 16, 50, 130]));
        self.story.tell("pause", format_args!("n{number} until {}", until.strftime("%T")));
        self.nodes.get_mut(number).unwrap().paused_until = Some(until);
        self.nodes.trouble_until(until);
    }

    /// Of one process, and of those that start later.
    pub fn step_clock(&mut self) {
        let Some(number) = self.dice.any(self.nodes.serving()) else { return };
        let error = SignedDuration::from_secs(self.dice.pick(&[0, 0, 3, -3, 3_600, -3_600, 48 * 3_600]));
        self.story.tell("clock step", format_args!("n{number} is off by {error:#}"));
        self.nodes.get(number).unwrap().process.clock.set_error(error);
        self.nodes.clock_error = if self.dice.chance(50) { error } else { SignedDuration::ZERO };
        self.nodes.has_stepped_a_clock = true;
        // A wrong clock is trouble until it is put right, which may not be before the calm.
        self.nodes.trouble_until(Timestamp::MAX);
    }

    pub fn refuse_writes(&mut self) {
        if self.database.refusal.is_none() {
            let refusal = Refusal { since: self.now(), until: self.now() + self.dice.seconds(1..30) };
            let allowed = self.dice.roll(0..4);
            self.story.tell("refused writes", format_args!("after {allowed}, until {}", refusal.until.strftime("%T")));
            self.database.refuse_writes(allowed, refusal);
            self.nodes.trouble_until(refusal.until);
        }
    }

    /// Puts everything right, and leaves at least one `serve` running.
    pub fn heal_nodes(&mut self) {
        let now = self.now();
        self.database.take_writes_again(now);
        let nodes = &mut self.nodes;
        nodes.clock_error = SignedDuration::ZERO;
        for node in &mut nodes.alive {
            node.process.clock.set_error(SignedDuration::ZERO);
            node.paused_until = node.paused_until.map(|until| until.min(now));
        }
        nodes.troubled_until = nodes.troubled_until.map(|until| until.min(now));
        let will_serve = |node: &Node| node.stop.as_ref().is_some_and(|stop| !stop.is_cancelled());
        nodes.starts = if nodes.alive.iter().any(will_serve) { Vec::new() } else { vec![now] };
        self.run_nodes();
    }
}
