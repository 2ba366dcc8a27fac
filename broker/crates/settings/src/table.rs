//! A row of a settings table, and the macro that turns rows into a table and a typed struct.

use crate::SettingsError;
use crate::rule::Rule;

/// What a string holds in the older versions of DescribeConfigs.
const MAX_VALUE_BYTES: usize = i16::MAX as usize;

pub(crate) struct Setting {
    pub name: &'static str,
    pub rule: Rule,
    pub default: Option<&'static str>,
    /// The broker settings that a topic setting falls back on, strongest first.
    /// The first changes live.
    pub behind: &'static [&'static str],
    /// Whether a broker setting that stands behind no other changes live.
    pub live: bool,
    pub help: &'static str,
}

impl Setting {
    pub fn find(table: &'static [Setting], name: &str) -> Option<&'static Setting> {
        table.iter().find(|setting| setting.name == name)
    }

    /// The canonical spelling of a value that a user asks for.
    pub fn check(&self, text: &str) -> Result<String, SettingsError> {
        self.check_as(self.name, text)
    }

    /// The same, for a value that was given under a longer key.
    pub fn check_as(&self, key: &str, text: &str) -> Result<String, SettingsError> {
        let expected = match self.rule.normalise(text) {
            Some(value) if value.len() <= MAX_VALUE_BYTES => return Ok(value),
            Some(_) => format!("at most {MAX_VALUE_BYTES} bytes"),
            None => self.rule.allowed(),
        };
        Err(SettingsError::invalid(key, text, format!("expected {expected}")))
    }
}

/// Each row is its help, then `"name": Rule = "default", behind ["broker.setting"] => field: Type;`
/// where all but the name and the rule may be left out. `[live]` may follow the name.
macro_rules! settings {
    (
        $(#[$attribute:meta])*
        pub struct $struct:ident { $($(#[$extra_doc:meta])* $visibility:vis $extra:ident: $extra_type:ty),* }
        static $table:ident;
        $(
            $(#[doc = $help:literal])+
            $name:literal $([$live:ident])?: $rule:ident $(($($argument:expr),+))? $(= $default:literal)? $(, behind $behind:tt)? $(=> $field:ident: $type:ty)?;
        )*
    ) => {
        pub(crate) static $table: &[$crate::table::Setting] = &[$($crate::table::Setting {
            name: $name,
            rule: $crate::rule::Rule::$rule $(($($argument),+))?,
            default: settings!(@or None $(, Some($default))?),
            behind: settings!(@or &[] $(, &$behind)?),
            live: settings!(@or false $(, settings!(@$live))?),
            help: concat!($($help),+).trim_ascii(),
        }),*];

        $(#[$attribute])*
        pub struct $struct {
            $($(
                #[doc = concat!("`", $name, "`")]
                pub $field: $type,
            )?)*
            $($(#[$extra_doc])* $visibility $extra: $extra_type,)*
        }

        impl $struct {
            /// Builds the struct from canonical text, which its rule has already accepted.
            pub(crate) fn read(text_of: impl Fn(&str) -> Option<String> $(, $extra: $extra_type)*) -> Self {
                Self {
                    $($($field: <$type as $crate::value::Value>::read($name, &text_of($name).unwrap_or_default())
                        .expect(concat!("the rule for ", $name, " fits its field")),)?)*
                    $($extra,)*
                }
            }
        }
    };
    (@live) => { true };
    (@or $fallback:expr) => { $fallback };
    (@or $fallback:expr, $given:expr) => { $given };
}

pub(crate) use settings;
