//! Regular expressions that users write for topic names.

use regex::bytes::{Regex, RegexBuilder};

/// In bytes. The resource's schema allows no more.
const MAX_LENGTH: usize = 4096;

/// The memory that a compiled pattern, and each of its caches, may take.
const MAX_SIZE: usize = 256 << 10;

/// The result matches whole names only, as in Java's `subscribe(Pattern)`. The error is the cause
/// alone, on one line.
pub fn compile(pattern: &str) -> Result<Regex, String> {
    if pattern.len() > MAX_LENGTH {
        return Err(format!("it is longer than the limit of {MAX_LENGTH} bytes"));
    }
    // Topic names are ASCII, and Unicode makes `\w` a thousand times larger. Only `\p` needs it.
    let unicode = pattern.contains(r"\p") || pattern.contains(r"\P") || !pattern.is_ascii();
    let build = |pattern: &str| {
        RegexBuilder::new(pattern).unicode(unicode).size_limit(MAX_SIZE).dfa_size_limit(MAX_SIZE).build()
    };
    // Alone first: `a)|(b` is no pattern, but would pass for one inside the group.
    build(pattern).and_then(|_| build(&format!("^(?:{pattern})$"))).map_err(|error| match error {
        regex::Error::CompiledTooBig(_) => {
            format!("it compiles to more than the limit of {} KiB; use fewer repetitions", MAX_SIZE >> 10)
        }
        // The library's error draws the pattern over several lines, and ends with the cause.
        error => error.to_string().lines().last().unwrap_or_default().replace("error: ", ""),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_as_users_write_them_fit_and_vast_ones_are_refused() {
        let names: Vec<_> = (0..200).map(|index| format!(r"shop\.orders-{index}")).collect();
        for pattern in [r"\w{1,200}-7", r"(?i)[^.]+\.\d+", r"\p{Alpha}+-\p{Lower}+", &names.join("|")] {
            assert!(compile(pattern).is_ok(), "{pattern}");
        }
        for pattern in [r"(\w{1,200}){1,200}", r"\p{L}{1,200}", &"a".repeat(5000)] {
            assert!(compile(pattern).unwrap_err().contains("the limit of"), "{pattern}");
        }
    }
}
