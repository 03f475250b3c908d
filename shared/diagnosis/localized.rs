//! Sentences for people, in English and Chinese. The terminal shows the English, and the console either.

use std::fmt;

use duemq_model::admin::SharedId;
use serde::{Deserialize, Serialize};

/// One or more sentences in both languages. The fields' names are part of `--json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LocalizedText {
    #[serde(rename = "text")]
    pub english: String,
    #[serde(rename = "text_zh")]
    pub chinese: String,
}

/// Makes a `LocalizedText` from two format strings, English and Chinese, that take their values by name.
///
/// With a count as the third argument, `{}` in the English is the "s" of its plural.
#[macro_export]
macro_rules! localized_text {
    ($english:literal, $chinese:literal, $count:expr) => {
        $crate::localized::LocalizedText {
            english: format!($english, duemq_admin::text::plural_suffix($count)),
            chinese: format!($chinese),
        }
    };
    ($english:literal, $chinese:literal) => {
        $crate::localized::LocalizedText { english: format!($english), chinese: format!($chinese) }
    };
}
pub use localized_text as localized;

/// As an error, the text reads as its English. The console finds the Chinese by a downcast.
impl fmt::Display for LocalizedText {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.english)
    }
}

impl std::error::Error for LocalizedText {}

impl LocalizedText {
    /// Says that several consumers of `group` have one client id, and what to do about it.
    pub fn of_shared_id(group: &str, shared: &SharedId) -> LocalizedText {
        LocalizedText {
            english: format!("{} {}", shared.describe(group), SharedId::REMEDY),
            chinese: format!(
                "消费组 {group} 有 {} 个消费者使用同一个客户端 ID {:?}，来自 {}。它们分到相同的队列，\
                 消息会被重复消费。请为每个消费者设置不同的实例名（Java 用 setInstanceName，\
                 Go 用 WithInstance）。",
                shared.addresses.len(),
                shared.client_id,
                shared.listed_addresses()
            ),
        }
    }

    /// Appends the `next` sentence, if there is one.
    pub fn and(self, next: impl Into<Option<LocalizedText>>) -> LocalizedText {
        let Some(next) = next.into() else { return self };
        LocalizedText {
            english: format!("{} {}", self.english, next.english),
            chinese: self.chinese + &next.chinese,
        }
    }
}

/// Something that is wrong, and the command that fixes it or shows more.
pub(crate) struct Problem {
    pub text: LocalizedText,
    pub command: String,
}

impl Problem {
    pub fn new(text: LocalizedText, command: impl Into<String>) -> Problem {
        Problem { text, command: command.into() }
    }
}
