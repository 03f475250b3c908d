//! Sentences for people. The terminal shows the English one, and the console either.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Say {
    pub text: String,
    pub text_zh: String,
}

/// Two format strings, English and Chinese, that take their values by name. After a count, `{}` is its plural's "s".
macro_rules! say {
    ($english:literal, $chinese:literal, $count:expr) => {
        $crate::sight::Say {
            text: format!($english, $crate::context::plural($count)),
            text_zh: format!($chinese),
        }
    };
    ($english:literal, $chinese:literal) => {
        $crate::sight::Say { text: format!($english), text_zh: format!($chinese) }
    };
}
pub(crate) use say;

impl Say {
    pub fn and(self, next: impl Into<Option<Say>>) -> Say {
        match next.into() {
            Some(next) => {
                Say { text: format!("{} {}", self.text, next.text), text_zh: self.text_zh + &next.text_zh }
            }
            None => self,
        }
    }
}
