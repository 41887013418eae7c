//! The password rule, after NIST SP 800-63B: long and not guessable, with no rules about kinds of character.

use rand::seq::IndexedRandom;
use yardarm_events::limits::PASSWORD_MIN_CHARS;
use zxcvbn::matching::patterns::MatchPattern;

use crate::Environment;

pub const VARIABLE: &str = "YARDARM_PASSWORD";

/// A password that is one known pattern, but for this many characters, is as weak as the pattern.
const DISGUISE_CHARS: usize = 8;

/// The configured password, if there is one, or the rule that it breaks.
pub fn configured(environment: &Environment) -> Result<Option<&str>, String> {
    let Some(password) = environment.get(VARIABLE) else { return Ok(None) };
    let user = environment.get("USER").or(environment.get("LOGNAME")).map_or("", String::as_str);
    check(password, user).map(|()| Some(&**password)).map_err(|rule| format!("{VARIABLE} {rule}"))
}

fn check(password: &str, user: &str) -> Result<(), String> {
    let length = password.chars().count();
    if length < PASSWORD_MIN_CHARS {
        return Err(format!("has {length} characters, and needs at least {PASSWORD_MIN_CHARS}"));
    }
    let lower = password.to_lowercase();
    let words = [("password", "\"password\""), ("yardarm", "\"yardarm\""), (&user.to_lowercase(), "your user name")];
    if let Some((_, named)) = words.iter().find(|(word, _)| word.len() >= 3 && lower.contains(word)) {
        return Err(format!("contains {named}"));
    }
    let estimate = zxcvbn::zxcvbn(password, &[]);
    let longest = estimate
        .sequence()
        .iter()
        .filter(|part| part.pattern != MatchPattern::BruteForce)
        .max_by_key(|part| part.j - part.i);
    let is_one_pattern = longest.is_some_and(|part| part.j - part.i + 1 + DISGUISE_CHARS >= length.min(100));
    if estimate.score() == zxcvbn::Score::Four && !(is_one_pattern && estimate.guesses_log10() < 14.0) {
        return Ok(());
    }
    Err(match longest.map(|part| &part.pattern) {
        Some(MatchPattern::Repeat(_)) => "is a character or a short pattern repeated",
        Some(MatchPattern::Sequence(_) | MatchPattern::Spatial(_)) => "is a simple sequence or a keyboard row",
        _ => "is a common or leaked password, or close to one",
    }
    .into())
}

/// 24 characters that are hard to confuse, and safe unquoted in a `.env` file.
pub fn generate(environment: &Environment) -> String {
    const LETTERS: &[u8] = b"abcdefghijkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789";
    let mut candidate = environment.clone();
    loop {
        let password: String =
            (0..24).filter_map(|_| LETTERS.choose(&mut rand::rng())).map(|byte| *byte as char).collect();
        candidate.insert(VARIABLE.into(), password.clone());
        if configured(&candidate).is_ok() {
            return password;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_refusal_names_its_rule() {
        for (password, rule) in [
            ("fourteen chars", "at least 15"),
            ("ééééé中文字😀", "has 9 characters"),
            ("!!football2024!!", "common or leaked"),
            ("f00tball2024!!xx", "common or leaked"),
            ("aaaaaaaaaaaaaaaaaaaa", "repeated"),
            ("x7!x7!x7!x7!x7!x7!", "repeated"),
            ("abcdefghijklmnopq", "sequence"),
            ("qwertyuiopasdfghjkl", "is a"),
            ("my PassWord is long 81", "\"password\""),
            ("tall YARDARM pickle 81", "\"yardarm\""),
            ("velvet morgan pickle 81", "user name"),
        ] {
            let refusal = check(password, "Morgan").expect_err(password);
            assert!(refusal.contains(rule), "{password}: {refusal}");
        }
    }

    #[test]
    fn passphrases_and_random_strings_pass() {
        let generated = generate(&Environment::new());
        for password in
            ["velvet otter pickle lantern", "k3Vq9zLmw8Rt2Xb", "雪の朝に赤い傘と古い時計を買った日", &generated]
        {
            assert_eq!(check(password, "morgan"), Ok(()), "{password}");
        }
    }
}
