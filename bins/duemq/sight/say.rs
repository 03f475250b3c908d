//! Sentences for people. The terminal shows the English one, and the console either.

use duemq_model::admin::SharedId;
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
    /// The fault and its remedy.
    pub fn of_shared_id(group: &str, shared: &SharedId) -> Say {
        Say {
            text: format!("{} {}", shared.describe(group), SharedId::REMEDY),
            text_zh: format!(
                "消费组 {group} 有 {} 个消费者使用同一个客户端 ID {:?}，来自 {}。它们分到相同的队列，消息会被重复消费。请为每个消费者设置不同的实例名（Java 用 setInstanceName，Go 用 WithInstance）。",
                shared.addresses.len(),
                shared.client_id,
                shared.listed_addresses()
            ),
        }
    }

    pub fn and(self, next: impl Into<Option<Say>>) -> Say {
        match next.into() {
            Some(next) => {
                Say { text: format!("{} {}", self.text, next.text), text_zh: self.text_zh + &next.text_zh }
            }
            None => self,
        }
    }
}
