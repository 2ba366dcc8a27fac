//! Runs scripts and writes their transcripts.
//!
//! A line is `<client> <request> [option=value]...`, or one of the commands in [`Script::run`].
//! Like a real client, each remembers the member id and generation that it was last told.

mod requests;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::mem;
use std::str::FromStr;
use std::time::Duration;

use klamm_coordinator::Token;
use klamm_coordinator::groups::Response;
use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_heartbeat::TopicPartitions;
use klamm_wire::messages::list_groups::ListGroupsRequest;

use crate::render::Renderer;
use crate::world::{Event, World};

/// Declares a test for each script, which compares its transcript with the one in `snapshots/`.
macro_rules! scenarios {
    ($($name:ident: $script:literal)*) => {$(
        #[test]
        fn $name() {
            insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
                insta::assert_snapshot!($crate::script::transcript($script));
            });
        }
    )*};
}

pub(crate) use scenarios;

struct Options<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Options<'a> {
    fn parse(words: &[&'a str]) -> Self {
        Self(words.iter().map(|word| word.split_once('=').expect("option=value")).collect())
    }

    fn find<T: FromStr<Err: Debug>>(&self, name: &str) -> Option<T> {
        self.0.get(name).map(|value| value.parse().unwrap())
    }

    fn text(&self, name: &str, default: &str) -> String {
        self.find(name).unwrap_or_else(|| default.to_owned())
    }

    fn list(&self, name: &str, default: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.get(name).unwrap_or(&default).split(',').filter(|entry| !entry.is_empty())
    }
}

#[derive(Clone, Default)]
struct Client {
    member_id: String,
    instance_id: Option<String>,
    /// Or its epoch.
    generation: Option<i32>,
    /// What the last ConsumerGroupHeartbeat told it to take.
    assignment: Vec<TopicPartitions>,
}

pub struct Script {
    pub world: World,
    /// The sender of each request that has no answer yet.
    pub unanswered: BTreeMap<Token, String>,
    pub transcript: Vec<String>,
    clients: BTreeMap<String, Client>,
    renderer: Renderer,
    requests: u64,
}

pub fn transcript(text: &str) -> String {
    let mut script = Script::new();
    text.trim().lines().for_each(|line| script.run(line.trim()));
    script.transcript.join("\n")
}

impl Script {
    pub fn new() -> Self {
        Self {
            world: World::new(),
            unanswered: BTreeMap::new(),
            transcript: Vec::new(),
            clients: BTreeMap::new(),
            renderer: Renderer::default(),
            requests: 0,
        }
    }

    pub fn run(&mut self, line: &str) {
        self.transcript.push(line.to_owned());
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["#", ..] => {}
            ["wait", seconds] => {
                self.world
                    .wait(Duration::from_secs(seconds.trim_end_matches('s').parse().unwrap()));
            }
            ["appends", how] => self.world.appends_fail = how == "fail",
            ["create" | "grow", topic, ref options @ ..] => {
                let partitions = Options::parse(options).find("partitions").unwrap_or(2);
                self.world.topics.create(topic, partitions);
            }
            ["delete", topic] => self.world.topics.delete(topic),
            ["clean"] => self.world.forget_deleted_topics(),
            ["failover", ref options @ ..] => {
                let (options, config) = (Options::parse(options), &mut self.world.config);
                config.max_size = options.find("max-size").unwrap_or(config.max_size);
                let policy = &mut config.consumer;
                policy.may_upgrade = options.find("upgrade").unwrap_or(policy.may_upgrade);
                policy.may_downgrade = options.find("downgrade").unwrap_or(policy.may_downgrade);
                self.world.fail_over();
                let tokens = self.unanswered.keys().copied();
                self.world.events.extend(tokens.map(Event::Failed));
            }
            ["describe", ref options @ ..] => {
                let options = Options::parse(options);
                let (group, version) = (options.text("group", "g"), options.find("v").unwrap_or(6));
                let described = self.world.coordinator.describe(&group, version);
                let text = self.renderer.described(&described);
                self.note(text);
            }
            ["inspect"] => {
                let World { coordinator, topics, .. } = &self.world;
                let text = match coordinator.describe_consumer_group("g", topics) {
                    Ok(group) => self.renderer.inspected(&group),
                    Err(error) => format!("{}: {}", error.code, error.message),
                };
                self.note(text);
            }
            ["list", ref options @ ..] => {
                let options = Options::parse(options);
                let filter = |name| options.list(name, "").map(str::to_owned).collect();
                let (states_filter, types_filter) = (filter("states"), filter("types"));
                let groups =
                    self.world.coordinator.list(&ListGroupsRequest { states_filter, types_filter });
                self.note(Renderer::listed(&groups));
            }
            [client, request, ref options @ ..] => {
                self.send(client, request, &Options::parse(options))
            }
            _ => panic!("cannot read {line:?}"),
        }
        for event in mem::take(&mut self.world.events) {
            let text = self.observe(event);
            self.note(text);
        }
    }

    fn note(&mut self, text: String) {
        self.transcript.push(format!("    {text}"));
    }

    fn observe(&mut self, event: Event) -> String {
        let mut sender = |token| self.unanswered.remove(&token).expect("one answer to a request");
        match event {
            Event::TimerFired(at) => format!("at {}s:", at.as_secs()),
            Event::Appended(record) => format!("log <- {}", self.renderer.record(&record)),
            Event::Failed(token) => format!("{} <- failed by the broker", sender(token)),
            Event::Answered(token, response) => {
                let name = sender(token);
                if let (Response::Join(joined), Some(client)) =
                    (&response, self.clients.get_mut(&name))
                {
                    match joined.error_code {
                        ErrorCode::NONE | ErrorCode::MEMBER_ID_REQUIRED => {
                            client.member_id = joined.member_id.clone();
                            client.generation = Some(joined.generation_id);
                        }
                        ErrorCode::UNKNOWN_MEMBER_ID => client.member_id.clear(),
                        _ => {}
                    }
                }
                if let (Response::ConsumerHeartbeat(beat), Some(client)) =
                    (&response, self.clients.get_mut(&name))
                    && let Some(member_id) = &beat.member_id
                {
                    client.member_id.clone_from(member_id);
                    client.generation = Some(beat.member_epoch);
                    if let Some(assignment) = &beat.assignment {
                        client.assignment.clone_from(&assignment.topic_partitions);
                    }
                }
                format!("{name} <- {}", self.renderer.response(&response))
            }
        }
    }
}
