//! What text a setting accepts, and the one spelling in which it is kept.

use crate::PrincipalMapping;
use crate::listeners::{self, Endpoint};

/// A setting's type, numbered as DescribeConfigs numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub enum Kind {
    Boolean = 1,
    String = 2,
    Int = 3,
    Short = 4,
    Long = 5,
    Double = 6,
    List = 7,
    Password = 9,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Rule {
    Boolean,
    /// An integer from this minimum up to what its width holds.
    Short(i64),
    Int(i64),
    Long(i64),
    /// The same, or -1.
    IntOrNone(i64),
    LongOrNone(i64),
    Threads,
    /// Described as an `Int`, as in Kafka, but held to what a topic can have.
    Replicas,
    /// A number that may have a fraction, within these bounds.
    Double(f64, f64),
    ThrottledReplicas,
    OneOf(&'static [&'static str]),
    AnyOf(&'static [&'static str]),
    Text,
    /// Text that is never shown.
    Secret,
    MappingRules,
    Principals,
    Names,
    BrokerIds,
    Paths,
    Listeners,
    ListenerName,
    ProtocolMap,
    Address,
    Store,
    DnsLabel,
}

/// Far above any useful pool, and low enough that a slip of the finger cannot exhaust the host.
const MAX_THREADS: i64 = 1024;

impl Rule {
    pub fn kind(self) -> Kind {
        match self {
            Self::Boolean => Kind::Boolean,
            Self::Short(_) => Kind::Short,
            Self::Int(_) | Self::IntOrNone(_) | Self::Threads | Self::Replicas => Kind::Int,
            Self::Double(..) => Kind::Double,
            Self::Secret => Kind::Password,
            Self::ThrottledReplicas => Kind::List,
            // A list only so that it may be empty.
            Self::AnyOf(["https"]) => Kind::String,
            Self::Long(_) | Self::LongOrNone(_) => Kind::Long,
            Self::AnyOf(_) | Self::Names | Self::BrokerIds | Self::Paths | Self::Listeners => {
                Kind::List
            }
            _ => Kind::String,
        }
    }

    /// The least and greatest number accepted, -1 aside.
    pub fn bounds(self) -> Option<(i64, i64)> {
        match self {
            Self::Short(min) => Some((min, i16::MAX.into())),
            Self::Int(min) | Self::IntOrNone(min) => Some((min, i32::MAX.into())),
            Self::Long(min) | Self::LongOrNone(min) => Some((min, i64::MAX)),
            Self::Threads => Some((1, MAX_THREADS)),
            Self::Replicas => Some((1, i16::MAX.into())),
            _ => None,
        }
    }

    fn accepts_minus_one(self) -> bool {
        matches!(self, Self::IntOrNone(_) | Self::LongOrNone(_))
    }

    /// The canonical spelling of `text`, or `None` if it is not allowed.
    pub fn normalise(self, text: &str) -> Option<String> {
        let bare = unquote(text);
        match self {
            Self::Boolean => choose(&["true", "false"], bare).map(str::to_owned),
            Self::Short(_)
            | Self::Int(_)
            | Self::Long(_)
            | Self::IntOrNone(_)
            | Self::LongOrNone(_)
            | Self::Threads
            | Self::Replicas => {
                let (min, max) = self.bounds()?;
                let number: i64 = bare.parse().ok()?;
                let allowed =
                    (min..=max).contains(&number) || (number == -1 && self.accepts_minus_one());
                allowed.then(|| number.to_string())
            }
            Self::Double(min, max) => {
                bare.parse().ok().filter(|number| (min..=max).contains(number)).map(spell_as_java)
            }
            Self::ThrottledReplicas if bare == "*" => Some(bare.to_owned()),
            Self::ThrottledReplicas => join(bare, |item| {
                let (partition, broker) = replica(item)?;
                Some(format!("{partition}:{broker}"))
            }),
            Self::OneOf(choices) => choose(choices, bare).map(str::to_owned),
            Self::AnyOf(choices) => {
                let mut chosen = Vec::new();
                for item in items(bare) {
                    let choice = choose(choices, item)?;
                    if !chosen.contains(&choice) {
                        chosen.push(choice);
                    }
                }
                (bare.is_empty() || !chosen.is_empty()).then(|| chosen.join(","))
            }
            Self::Text | Self::Secret => Some(text.trim().to_owned()),
            Self::MappingRules => PrincipalMapping::parse(bare).map(|_| bare.to_owned()),
            Self::Principals => {
                let all = bare.split(';').map(str::trim).filter(|it| !it.is_empty());
                all.clone().all(|it| it.contains(':')).then(|| Vec::from_iter(all).join(";"))
            }
            Self::Names => join(bare, |name| Some(name.to_owned())),
            Self::BrokerIds => join(bare, |id| {
                id.parse().ok().filter(|id: &i32| *id >= 0).map(|id| id.to_string())
            }),
            Self::Paths => join(bare, |path| Some(path.to_owned())).filter(|list| !list.is_empty()),
            Self::Listeners => join(bare, |item| Some(Endpoint::parse(item)?.to_string()))
                .filter(|list| !list.is_empty()),
            Self::ListenerName => listeners::name(bare),
            Self::ProtocolMap => join(bare, |item| {
                let (name, protocol) = item.split_once(':')?;
                Some(format!(
                    "{}:{}",
                    listeners::name(name)?,
                    choose(listeners::PROTOCOLS, protocol.trim())?
                ))
            }),
            Self::Address => {
                let (host, port) = listeners::split_address(bare)?;
                Some(listeners::join_address(if host.is_empty() { "0.0.0.0" } else { host }, port))
            }
            Self::Store => match bare.split_once(':') {
                Some((scheme, path)) => {
                    let path = path.trim();
                    (scheme.eq_ignore_ascii_case("dir") && !path.is_empty())
                        .then(|| format!("dir:{path}"))
                }
                None => choose(&["embedded", "kubernetes"], bare).map(str::to_owned),
            },
            Self::DnsLabel => {
                let plain =
                    bare.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
                let shaped = (1..=63).contains(&bare.len()) && bare.trim_matches('-') == bare;
                (plain && shaped).then(|| bare.to_owned())
            }
        }
    }

    /// What is accepted, in words that can follow "expected".
    pub fn allowed(self) -> String {
        if let Some((min, max)) = self.bounds() {
            let sentinel = if self.accepts_minus_one() { "-1 or " } else { "" };
            return match max {
                i64::MAX if min == i64::MIN => "a 64-bit integer".into(),
                i64::MAX => format!("{sentinel}a 64-bit integer of at least {min}"),
                _ => format!("{sentinel}an integer from {min} to {max}"),
            };
        }
        match self {
            Self::Boolean => "true or false".into(),
            Self::OneOf(choices) => format!("one of {}", choices.join(", ")),
            Self::AnyOf(choices) => format!("a comma-separated list of {}", choices.join(", ")),
            Self::Double(min, f64::MAX) => format!("a number of at least {min}"),
            Self::Double(min, max) => format!("a number from {min} to {max}"),
            Self::ThrottledReplicas => "*, or a comma-separated list of PARTITION:BROKER".into(),
            Self::MappingRules => {
                "a comma-separated list of DEFAULT and RULE:pattern/replacement/[LU]".into()
            }
            Self::Principals => "a semicolon-separated list of User:NAME".into(),
            Self::Names => "a comma-separated list of names".into(),
            Self::BrokerIds => "a comma-separated list of broker ids".into(),
            Self::Paths => "a comma-separated list of directories".into(),
            Self::Listeners => "a comma-separated list of NAME://host:port".into(),
            Self::ListenerName => "a listener's name".into(),
            Self::ProtocolMap => format!(
                "a comma-separated list of NAME:PROTOCOL, with protocols {}",
                listeners::PROTOCOLS.join(", ")
            ),
            Self::Address => "host:port".into(),
            Self::Store => "embedded, kubernetes or dir:PATH".into(),
            Self::DnsLabel => "up to 63 lower-case letters, digits and inner hyphens".into(),
            _ => "any text".into(),
        }
    }
}

/// Tools compare the text that they set with what is described, and expect Kafka's spelling.
fn spell_as_java(number: f64) -> String {
    if number == 0.0 || (1e-3..1e7).contains(&number) {
        return format!("{number:?}");
    }
    let text = format!("{number:E}");
    if text.contains('.') { text } else { text.replace('E', ".0E") }
}

/// Strips spaces and one pair of quotes, which shells and YAML templates tend to leave behind.
pub(crate) fn unquote(text: &str) -> &str {
    let text = text.trim();
    let inside = |quote| {
        text.strip_prefix(quote)?.strip_suffix(quote).filter(|inner: &&str| !inner.contains(quote))
    };
    inside('"').or_else(|| inside('\'')).map_or(text, str::trim)
}

/// The non-empty items of a comma-separated list.
pub(crate) fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(unquote).filter(|item| !item.is_empty())
}

/// A `PARTITION:BROKER` pair.
pub(crate) fn replica(item: &str) -> Option<(i32, i32)> {
    let number = |text: &str| text.trim().parse().ok().filter(|number| *number >= 0);
    let (partition, broker) = item.split_once(':')?;
    number(partition).zip(number(broker))
}

fn join(list: &str, normalise: impl Fn(&str) -> Option<String>) -> Option<String> {
    Some(items(list).map(normalise).collect::<Option<Vec<_>>>()?.join(","))
}

fn choose(choices: &[&'static str], text: &str) -> Option<&'static str> {
    choices.iter().copied().find(|choice| choice.eq_ignore_ascii_case(text))
}
