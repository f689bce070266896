//! Reads libpq's password file, whose lines are `host:port:database:user:password`.

use std::path::Path;

/// The password on the first line that matches `login`, which is the first four fields.
pub fn find(path: &Path, login: [&str; 4]) -> Result<Option<String>, String> {
    let ignored = |cause: String| format!("the password file {} was ignored: {cause}", path.display());
    check_private(path).map_err(ignored)?;
    let bytes = std::fs::read(path).map_err(|error| ignored(error.to_string()))?;
    Ok(String::from_utf8_lossy(&bytes).lines().find_map(|line| password_in(line, login)))
}

/// Fails for a secret that other users can read, as libpq does. Root may share one with a group.
pub fn check_private(path: &Path) -> Result<(), String> {
    let metadata = std::fs::metadata(path).map_err(|error| error.to_string())?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let barred = if metadata.uid() == 0 { 0o037 } else { 0o077 };
        if metadata.mode() & barred != 0 {
            return Err("other users have access to it; run chmod 600 on it".into());
        }
    }
    if metadata.is_file() { Ok(()) } else { Err("it is not a file".into()) }
}

fn password_in(line: &str, login: [&str; 4]) -> Option<String> {
    let mut rest = line;
    for wanted in login {
        match rest.strip_prefix("*:") {
            Some(after) => rest = after,
            None => {
                let (field, after) = split_field(rest);
                if field != wanted {
                    return None;
                }
                rest = after?;
            }
        }
    }
    Some(split_field(rest).0)
}

/// The text up to the first colon that no backslash escapes, and what follows that colon.
fn split_field(text: &str) -> (String, Option<&str>) {
    let mut field = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => return (field, Some(characters.as_str())),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            _ => field.push(character),
        }
    }
    (field, None)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_matches_by_each_field_or_a_star_and_its_escapes_are_read() {
        for (line, password) in [
            (r"\:\:1:5432:shop:app:secret", Some("secret")),
            (r"*:*:*:*:a\:b\\c:ignored", Some(r"a:b\c")),
            ("*:5433:shop:app:secret", None),
            ("*:*:*:apple:secret", None),
            (r"\*:*:*:*:secret", None),
            ("#*:*:*:*:secret", None),
            ("*:*:*:app", None),
        ] {
            assert_eq!(super::password_in(line, ["::1", "5432", "shop", "app"]).as_deref(), password, "{line}");
        }
    }
}
