//! Failures as the page shows them: in English and Chinese, and with "failed" told from "not known yet".

use anyhow::Error;
use duemq_client::ClientError;
use duemq_diagnosis::localized::{LocalizedText, localized};
use duemq_diagnosis::view::{ProcessState, ProcessStatus};
use duemq_remoting::codes::result;
use hyper::StatusCode;
use serde_json::json;

use crate::response::{HttpResponse, json_response};

/// Marks the error of a change that ingest may have received, and has not responded to.
#[derive(Debug, thiserror::Error)]
#[error("ingest has not answered, so the change may still take effect")]
pub struct OutcomeUnknown;

/// The response for an error. It has `status`, unless the outcome of a change is not known.
///
/// `error` is the whole cause in English. Where the Chinese in `error_zh` says less, as for the operating
/// system's words, `is_abridged` is true.
pub fn failure_response(status: StatusCode, error: &Error) -> HttpResponse {
    let is_unknown = error.is::<OutcomeUnknown>();
    let localized = error.downcast_ref::<LocalizedText>();
    let chinese = match localized {
        _ if is_unknown => "ingest 没有应答，该操作仍可能生效。",
        Some(text) => &text.chinese,
        None => chinese_cause(error),
    };
    let body = json!({
        "error": format!("{error:#}"),
        "error_zh": chinese,
        "is_abridged": localized.is_none() || error.chain().count() > 1,
        "is_outcome_unknown": is_unknown,
    });
    json_response(if is_unknown { StatusCode::GATEWAY_TIMEOUT } else { status }, &body)
}

/// The Chinese for an error that comes only in English, by its kind.
fn chinese_cause(error: &Error) -> &'static str {
    match refusal_code(error) {
        Some(result::BUSY) => "Broker 正忙，请稍后重试。",
        Some(result::UNAVAILABLE) => "Broker 暂时无法写入：磁盘已满、正在等待副本，或正在停止。",
        Some(result::NO_PERMISSION) => "没有执行该操作的权限。",
        Some(result::NO_SUCH_TOPIC) => "该主题不存在。",
        Some(result::NO_SUCH_GROUP) => "该消费组不存在。",
        Some(result::ILLEGAL_MESSAGE) => "该时间超出了 Broker 允许的最长延时。",
        Some(result::OVER_LIMIT) => "该请求超出了 Broker 的限制。",
        Some(result::ILLEGAL_OPERATION) => "消息当前的状态不允许该操作。",
        Some(_) => "Broker 拒绝了该请求。",
        None if is_unanswered(error) => "ingest 没有应答。",
        None => "控制台无法读取 Broker 的数据。",
    }
}

/// The result code, if the error is the broker's refusal.
fn refusal_code(error: &Error) -> Option<i32> {
    let bare = || error.downcast_ref::<duemq_remoting::Refusal>().map(|refusal| refusal.code);
    error.downcast_ref::<ClientError>().and_then(ClientError::refusal_code).or_else(bare)
}

fn is_unanswered(error: &Error) -> bool {
    let is_timeout = |error: &std::io::Error| error.kind() == std::io::ErrorKind::TimedOut;
    error.is::<ClientError>() || error.downcast_ref().is_some_and(is_timeout)
}

/// For the error of a change that was sent: only the broker's refusal proves that nothing has changed.
pub fn unless_refused(error: impl Into<Error>) -> Error {
    let error = error.into();
    if refusal_code(&error).is_some() { error } else { error.context(OutcomeUnknown) }
}

/// Says that a process which a request needs is not doing its job.
pub fn not_up(process: &ProcessStatus) -> LocalizedText {
    let name = &process.name;
    let state = process.state.name();
    let state_zh = match process.state {
        ProcessState::Up => "正常",
        ProcessState::Recovering => "正在重放日志",
        ProcessState::Waiting => "正在等待 ingest",
        ProcessState::Stuck => "卡住了",
        ProcessState::Down => "已停止",
    };
    localized!("{name} is {state}", "进程 {name} {state_zh}。")
}
