//! `ssl.principal.mapping.rules`: from a certificate's subject to a user's name.

use std::sync::LazyLock;

use regex::Regex;

/// The first rule that fits decides. Without a rule, nobody has a name.
#[derive(Debug, Default)]
pub struct PrincipalMapping(Vec<Mapping>);

#[derive(Debug)]
enum Mapping {
    Unchanged,
    Rewritten { pattern: Regex, replacement: String, recase: fn(&str) -> String },
}

impl PrincipalMapping {
    pub(crate) fn parse(mut text: &str) -> Option<Self> {
        static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            let part = r"((?:\\.|[^\\/])*)";
            let rule = format!(r"^\s*(?:DEFAULT|RULE:{part}/{part}/([LU]?))\s*(?:,|$)");
            [&rule, r"\$(\d)|\\(.)"].map(|it| Regex::new(it).expect("the patterns are valid"))
        });
        // Spares most brokers the patterns.
        if text == "DEFAULT" {
            return Some(Self(vec![Mapping::Unchanged]));
        }
        let ([rule, special], mut rules) = (&*PATTERNS, Vec::new());
        while rules.is_empty() || !text.trim().is_empty() {
            let found = rule.captures(text)?;
            text = &text[found[0].len()..];
            let Some(pattern) = found.get(1) else {
                rules.push(Mapping::Unchanged);
                continue;
            };
            let replacement =
                special.replace_all(&found[2], |it: &regex::Captures| match it.get(1) {
                    Some(group) => format!("${{{}}}", group.as_str()),
                    None => it[2].replace('$', "$$"),
                });
            rules.push(Mapping::Rewritten {
                pattern: Regex::new(&format!("^(?:{})$", pattern.as_str())).ok()?,
                replacement: replacement.into_owned(),
                recase: match &found[3] {
                    "L" => str::to_lowercase,
                    "U" => str::to_uppercase,
                    _ => str::to_owned,
                },
            });
        }
        Some(Self(rules))
    }

    pub fn user(&self, subject: &str) -> Option<String> {
        self.0.iter().find_map(|rule| match rule {
            Mapping::Unchanged => Some(subject.to_owned()),
            Mapping::Rewritten { pattern, replacement, recase } => {
                pattern.is_match(subject).then(|| recase(&pattern.replace(subject, replacement)))
            }
        })
    }
}
