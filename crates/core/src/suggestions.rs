//! "Did you mean…?" for mistyped names.

/// Help for a mistyped word: the valid one that is nearest, or else the choices.
pub fn nearest<'c>(word: &str, choices: impl IntoIterator<Item = &'c str>) -> String {
    const SHOWN: usize = 20;
    let word = word.to_lowercase();
    let choices: Vec<&str> = choices.into_iter().collect();
    let distance = |choice: &str| {
        let choice = choice.to_lowercase();
        let is_stem = word.len().min(choice.len()) >= 3 && (word.starts_with(&choice) || choice.starts_with(&word));
        let edits = if word.len() > 200 { usize::MAX } else { strsim::osa_distance(&word, &choice) };
        (edits <= word.chars().count().div_ceil(3) || is_stem).then_some(edits)
    };
    match choices.iter().filter_map(|&choice| Some((distance(choice)?, choice))).min() {
        Some((_, choice)) => format!("did you mean `{choice}`?"),
        None if word.contains(|c| ('！'..='～').contains(&c)) => {
            "it has full-width characters; use plain ones".into()
        }
        None if choices.is_empty() => "there are none".into(),
        None if choices.len() > SHOWN => format!("the choices are {}, …", choices[..SHOWN].join(", ")),
        None => format!("the choices are {}", choices.join(", ")),
    }
}
