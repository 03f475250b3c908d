//! A story for the terminal.

use duemq_host::process::printable;

use super::story::Story;
use crate::context::local_time;

pub fn story(Story { message, timeline, notes, verdicts }: &Story) -> String {
    let mut lines = Vec::new();
    if let Some(message) = message {
        lines.push(format!("Message {} in {}", message.msg_id, message.topic));
        lines.extend(message.tag.iter().map(|tag| format!("  tag   {tag}")));
        lines.extend((!message.keys.is_empty()).then(|| format!("  keys  {}", message.keys.join(" "))));
        lines.extend([format!("  body  {}", message.body), String::new()]);
        lines.extend(timeline.iter().map(|event| format!("{}  {}", local_time(event.time), event.say.text)));
        lines.push(String::new());
    }
    lines.extend(notes.iter().map(|note| format!("Note: {}", note.say.text)));
    for verdict in verdicts {
        let whom = verdict.group.as_ref().map_or("Verdict".into(), |group| format!("Group {group}"));
        lines.push(format!("{whom}: {}", verdict.say.text));
        lines.extend(verdict.command.iter().map(|command| format!("  $ {command}")));
    }
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}
