//! What a webhook is sent.

use serde_json::{Value, json};
use tranche_api::{Notice, NoticeEvent, Rollout};

use crate::settings::Format;

pub fn body(format: Format, cluster: &str, rollout: &Rollout, notice: &Notice) -> Value {
    let (namespace, name) = (&rollout.metadata.namespace, &rollout.metadata.name);
    if format == Format::Json {
        return json!({
            "id": notice.id,
            "event": notice.event,
            "time": notice.at,
            "cluster": cluster,
            "namespace": namespace,
            "rollout": name,
            "workloadRef": rollout.spec.workload_ref,
            "revision": notice.revision,
            "images": notice.images,
            "message": notice.message,
        });
    }
    let what = match notice.event {
        NoticeEvent::AwaitingApproval => "waits for an approval",
        NoticeEvent::Failed => "has failed",
        NoticeEvent::RolledBack => "is rolled back",
        NoticeEvent::Completed => "is released",
        NoticeEvent::Replaced => "was replaced with no steps",
    };
    let place = match cluster {
        "" => String::new(),
        cluster => format!(" in `{}`", literal(cluster)),
    };
    let details = literal(&format!("{}\n{}", notice.message, notice.images.join("\n")));
    json!({"text": format!("`{namespace}/{name}`{place} {what}.\n```\n{}\n```", details.trim_end())})
}

/// Text for a code span, which it cannot close, and in which it mentions and links nothing.
fn literal(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('`', "'")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pods_last_words_mention_nobody_and_stay_in_their_block() {
        let said = "``` <!channel> <https://a.example|b> &lt; \"}";
        let notice = json!({"id": "1", "event": "Failed", "at": "2030-01-01T00:00:00Z", "revision": "r", "images": ["<@U1>"], "message": said, "to": []});
        let (notice, mut rollout) = (serde_json::from_value(notice).unwrap(), Rollout::default());
        (rollout.metadata.namespace, rollout.metadata.name) = ("agents".into(), "cni".into());

        assert_eq!(
            body(Format::Slack, "eu`1", &rollout, &notice)["text"],
            "`agents/cni` in `eu'1` has failed.\n```\n''' &lt;!channel&gt; &lt;https://a.example|b&gt; &amp;lt; \"}\n&lt;@U1&gt;\n```"
        );
        assert_eq!(body(Format::Json, "", &rollout, &notice)["message"], said);
    }
}
