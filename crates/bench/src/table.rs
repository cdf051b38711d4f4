//! The Markdown table of one suite.

use crate::measure::{Row, Standings};

/// One row for each command, and a column for each peer: how many times faster than that peer the command was.
pub fn render(cases: &[(&str, Standings)]) -> String {
    let mut peers: Vec<&str> = Vec::new();
    for row in cases.iter().flat_map(|(_, standings)| &standings.rows) {
        if row.is_peer && row.usage.is_ok() && !peers.contains(&&*row.label) {
            peers.push(&row.label);
        }
    }
    let mut header = ["Case", "Command", "Wall", "CPU", "Peak memory"].map(String::from).to_vec();
    header.extend(peers.iter().map(|peer| format!("Speed vs `{peer}`")));
    let mut table = format!("| {} |\n|---|---|{}\n", header.join(" | "), "--:|".repeat(header.len() - 2));
    for (name, standings) in cases {
        let mut title = format!("**{name}** ({})", standings.input);
        for row in &standings.rows {
            let mut cells = vec![std::mem::take(&mut title), format!("`{}`", row.label)];
            match &row.usage {
                Ok(usage) => {
                    cells.extend([seconds(usage.wall_seconds), seconds(usage.cpu_seconds), bytes(usage.peak_bytes)]);
                    let speedup = |peer| Some(wall_seconds(&standings.rows, peer)? / usage.wall_seconds);
                    cells.extend(
                        peers.iter().map(|peer| speedup(peer).map(|times| format!("{times:.2}×")).unwrap_or_default()),
                    );
                }
                Err(reason) => cells.push(reason.clone()),
            }
            cells.resize(header.len(), String::new());
            table += &format!("| {} |\n", cells.join(" | "));
        }
    }
    table
}

fn wall_seconds(rows: &[Row], label: &str) -> Option<f64> {
    Some(rows.iter().find(|row| row.label == label)?.usage.as_ref().ok()?.wall_seconds)
}

pub fn seconds(seconds: f64) -> String {
    if seconds < 0.1 { format!("{:.1} ms", seconds * 1e3) } else { format!("{seconds:.3} s") }
}

pub fn bytes(bytes: f64) -> String {
    if bytes < 1e6 { format!("{:.0} kB", bytes / 1e3) } else { format!("{:.1} MB", bytes / 1e6) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::Usage;

    #[test]
    fn ratios_are_against_the_peers_that_ran() {
        let took = |wall_seconds| Ok(Usage { wall_seconds, cpu_seconds: 0.05, peak_bytes: 8e6 });
        let rows = [("old", true, took(2.0)), ("gone", true, Err("not installed".into())), ("new", false, took(0.25))];
        let rows = rows.map(|(label, is_peer, usage)| Row { label: label.into(), is_peer, usage }).into();
        assert_eq!(
            render(&[("shop", Standings { input: "9 kB".into(), rows })]),
            "| Case | Command | Wall | CPU | Peak memory | Speed vs `old` |\n\
             |---|---|--:|--:|--:|--:|\n\
             | **shop** (9 kB) | `old` | 2.000 s | 50.0 ms | 8.0 MB | 1.00× |\n\
             |  | `gone` | not installed |  |  |  |\n\
             |  | `new` | 0.250 s | 50.0 ms | 8.0 MB | 8.00× |\n"
        );
    }
}
