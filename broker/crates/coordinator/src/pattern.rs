//! Regular expressions from clients. Kafka's dialect is RE2's, and a pattern must match a
//! whole name. Matching takes linear time, and compiling is bounded.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use klamm_wire::{ApiError, ErrorCode};
use regex::bytes::{Regex, RegexBuilder};

use crate::Cluster;

const MAX_COMPILED_BYTES: usize = 1 << 20;
/// A group that sets the flag u, or x, under which spaces could hide it.
static UNICODE_FLAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\(\?[imsUR]*[ux]").expect("a valid pattern"));

pub(crate) fn compile(pattern: &str) -> Result<Regex, ApiError> {
    let build = |text: &str| {
        let mut builder = RegexBuilder::new(text);
        builder.size_limit(MAX_COMPILED_BYTES).dfa_size_limit(MAX_COMPILED_BYTES);
        // Topic names are ASCII, and so is RE2's `\w`. Unicode's is a thousand times the size.
        builder.unicode(false).build()
    };
    let refuse = |cause: &str| {
        let message = format!("`{pattern:.255}` is not a valid regular expression: {cause:.255}");
        ApiError::new(ErrorCode::INVALID_REGULAR_EXPRESSION, message)
    };
    let text = expand_quotes(pattern);
    // No size limit bounds the work of folding the case of Unicode's classes. RE2 lacks these flags.
    if UNICODE_FLAG.is_match(text.as_bytes()) {
        return Err(refuse("the flags u and x are not supported"));
    }
    // By itself first, or `a)|(b` would break out of the anchors.
    build(&text).and_then(|_| build(&format!("^(?:{text})$"))).map_err(|error| {
        let error = error.to_string();
        refuse(error.lines().last().unwrap_or_default().trim_start_matches("error: "))
    })
}

/// The names of the topics that a pattern matches.
pub(crate) fn matching(pattern: &str, cluster: &dyn Cluster) -> BTreeSet<String> {
    let Ok(regex) = compile(pattern) else { return BTreeSet::new() };
    let names = cluster.topics().map(|topic| topic.name);
    names.filter(|name| regex.is_match(name.as_bytes())).map(str::to_owned).collect()
}

/// Escapes what stands between `\Q` and `\E`. RE2 knows these, and Java's `Pattern.quote` writes them.
fn expand_quotes(pattern: &str) -> String {
    let (mut expanded, mut rest) = (String::new(), pattern);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        expanded.push_str(plain);
        if let Some(quoted) = escaped.strip_prefix('Q') {
            let (literal, after) = quoted.split_once("\\E").unwrap_or((quoted, ""));
            expanded.push_str(&regex::escape(literal));
            rest = after;
        } else {
            let (first, after) = escaped.split_at(escaped.ceil_char_boundary(1));
            expanded.extend(["\\", first]);
            rest = after;
        }
    }
    expanded + rest
}

#[cfg(test)]
mod tests {
    use super::compile;

    #[test]
    fn a_pattern_matches_whole_names_as_re2_reads_it() {
        for (pattern, matched, missed) in [
            ("orders", "orders", "orders-eu"),
            ("a|ab", "ab", "abc"),
            ("(^eu-.*)|(^us-.*)", "us-east", "bonus-east"),
            (r"\w{1,249}", "a_1", "a-1"),
            ("(?i)[[:alpha:]]+-?us", "Abc-US", "ab1-us"),
            (r"\Qa.b\E\..", "a.b.c", "axb.c"),
            (r"\\Q|\Qa.", "a.", "ab"),
        ] {
            let regex = compile(pattern).unwrap();
            assert!(regex.is_match(matched.as_bytes()), "{pattern} misses {matched}");
            assert!(!regex.is_match(missed.as_bytes()), "{pattern} matches {missed}");
        }
    }

    #[test]
    fn broken_and_huge_patterns_are_refused() {
        let broken = ["[", "a)|(b", "a\\", "(?=a)", r"(a)\1", "((a{1000}){1000}){1000}"];
        let unicode = [r"(?i)\p{Any}", r"(?iu)\p{Any}", r"(?i)(?u:\w)", r"(?x)( ?iu)\w"];
        for pattern in broken.into_iter().chain(unicode) {
            assert!(compile(pattern).is_err(), "{pattern}");
        }
    }
}
